//! Starts servers as the test's own user, or as `nobody` if that is root, whom some of them refuse.

use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::{Done, Shop, fake_token, free_port, is_root, wait_until};

const NOBODY: u32 = 65534;

pub struct Server {
    pub port: u16,
    folder: TempDir,
    child: Option<Child>,
}

impl Server {
    /// Both scripts run in a folder of the server's own, with `$PORT` set, as a user named `git`.
    pub fn start(files: &[(&str, &str)], prepare: &str, serve: &str) -> Self {
        let folder = TempDir::with_prefix("cofferdam-server-").unwrap();
        let own = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let (user, group) = if is_root() { (NOBODY, NOBODY) } else { own };
        std::os::unix::fs::chown(&folder, Some(user), Some(group)).unwrap();
        let accounts = format!("git:x:{user}:{group}::{}:/bin/sh\n", folder.path().display());
        for (name, content) in
            files.iter().chain(&[("passwd", accounts.as_str()), ("group", &format!("git:x:{group}:\n"))])
        {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let mut server = Self { port: free_port(), folder, child: None };
        Done::of(&mut server.command(prepare)).ok();
        let log = File::create(server.folder.path().join("log")).unwrap();
        server.child = Some(server.command(serve).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        wait_until("the server listens", || {
            let ended = server.child.as_mut().unwrap().try_wait().unwrap();
            assert!(ended.is_none(), "{}", server.read("log"));
            TcpStream::connect(("127.0.0.1", server.port)).is_ok()
        });
        server
    }

    pub fn command(&self, script: &str) -> Command {
        use std::os::unix::process::CommandExt;
        let (mut command, folder) = (Command::new("bash"), self.folder.path());
        command.args(["-ec", script]).current_dir(folder).process_group(0).stdin(Stdio::null()).env_clear();
        command
            .env("PATH", "/usr/local/bin:/usr/bin:/bin:/usr/sbin")
            .env("HOME", folder)
            .env("PORT", self.port.to_string());
        command.env("LD_PRELOAD", "libnss_wrapper.so");
        command.env("NSS_WRAPPER_PASSWD", folder.join("passwd")).env("NSS_WRAPPER_GROUP", folder.join("group"));
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            // On SIGTERM alone PostgreSQL waits for its clients, and in a background job SIGINT is ignored.
            for signal in [Signal::SIGINT, Signal::SIGTERM] {
                let _ = killpg(Pid::from_raw(child.id() as i32), signal);
            }
            let _ = child.wait();
        }
    }
}

/// An HTTPS server for `api.test`, `other.test` and `localhost` that wants a token. Its authority is at `~/ca.pem`.
pub fn https(shop: &Shop) -> (Server, String) {
    const PREPARE: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
        openssl req -x509 $key -subj /CN=api -keyout api.key -out api.pem -CA ca.pem -CAkey ca.key \
          -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:api.test,DNS:other.test,DNS:localhost
        git init -q --bare -b main shop.git";
    let token = fake_token();
    let server =
        Server::start(&[("https.js", include_str!("https.js")), ("token", &token)], PREPARE, "exec node https.js");
    shop.write("../ca.pem", server.read("ca.pem"));
    (server, token)
}
