//! A small repository, and ways to run things in it.
#![allow(dead_code, reason = "shared by test targets that each use a part of it")]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const BLOCKED: i32 = 121;
pub const HELD: i32 = 122;
pub const TIMED_OUT: i32 = 124;
pub const OWN_ERROR: i32 = 125;

pub const CART: &str = "def total(items):\n    return sum(items)\n";
pub const BREAK_CART: &str = "sed -i 's/def total(items):/def total(items:/' src/cart.py";

/// The program under test. The variable lets the suite run as a user who can't read the build folder.
pub fn program() -> PathBuf {
    std::env::var_os("COFFERDAM_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_cofferdam").into()).into()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A fresh home folder with the repository `shop` in it, on branch main, clean.
pub struct Shop {
    pub home: PathBuf,
    pub repo: PathBuf,
    pub env: BTreeMap<String, OsString>,
}

impl Shop {
    pub fn new() -> Self {
        let home = tempfile::TempDir::with_prefix("cofferdam-test-").unwrap().keep().canonicalize().unwrap();
        fs::create_dir(home.join("bin")).unwrap();
        // A hard link is visible in a sandbox wherever the build folder is.
        let link = home.join("bin/cofferdam");
        fs::hard_link(program(), &link).or_else(|_| std::os::unix::fs::symlink(program(), &link)).unwrap();
        let path = format!("{}/bin:/usr/local/bin:/usr/bin:/bin", home.display());
        let env = [("HOME", home.clone().into()), ("PATH", path.into()), ("LANG", "C.UTF-8".into())];
        let shop =
            Self { repo: home.join("shop"), home, env: env.map(|(name, value)| (name.to_owned(), value)).into() };
        shop.write("../.gitconfig", "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n");
        shop.write(".gitignore", "dist/\nnode_modules/\ntarget/\n.venv/\n*.pyc\n*.log\n.env\n");
        shop.write("README.md", "# Shop\n");
        shop.write("notes.txt", (1..=40).map(|n| format!("line {n}\n")).collect::<String>());
        shop.write("src/cart.py", CART);
        shop.write("docs/guide/start.md", "# Start\n");
        shop.write("docs/guide/more.md", "# More\n");
        shop.host("git init -q && git add -A && git commit -qm start");
        shop
    }

    /// A path from the repository; `../` leads to the home folder.
    pub fn path(&self, path: &str) -> PathBuf {
        path.strip_prefix("../").map_or_else(|| self.repo.join(path), |rest| self.home.join(rest))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn user_policy(&self, text: &str) {
        self.write("../.config/cofferdam/policy.toml", text);
    }

    /// A command in the repository, with the test's environment and no terminal.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        // With no controlling terminal and no ignored signal, a test behaves the same in a shell and in CI.
        let mut command = Command::new("env");
        command.args(["--default-signal", "setsid", "--wait"]);
        command.arg(program).current_dir(&self.repo).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// What the user does, outside any sandbox. It must succeed.
    pub fn host(&self, script: &str) -> String {
        self.shell(script).ok()
    }

    pub fn shell(&self, script: &str) -> Done {
        Done::of(self.command("bash").args(["-ec", script]))
    }

    /// Runs a script as root of a throwaway user and mount namespace.
    pub fn in_namespace(&self, script: &str) -> Done {
        self.write("../script", format!("trap 'cofferdam sandbox stop >/dev/null' EXIT\n{script}"));
        self.shell("unshare -Urm bash -e ../script")
    }

    pub fn cofferdam(&self, args: &[&str]) -> Done {
        Done::of(self.command(program()).args(args))
    }

    /// `cofferdam run FLAGS -- bash -ec SCRIPT`
    pub fn run(&self, flags: &[&str], script: &str) -> Done {
        Done::of(&mut self.run_command(flags, script))
    }

    pub fn run_command(&self, flags: &[&str], script: &str) -> Command {
        let mut command = self.command(program());
        command.arg("run").args(flags).args(["--", "bash", "-ec", script]);
        command
    }

    pub fn stage(&self, script: &str) -> Done {
        self.run(&[], script)
    }

    pub fn transact(&self, script: &str) -> Done {
        self.run(&["--apply"], script)
    }

    /// Runs a transaction that must end with `status`, and returns its report.
    pub fn report(&self, flags: &[&str], script: &str, status: i32) -> Value {
        self.run(&[flags, &["--report", "../report.json"]].concat(), script).ends_with(status);
        serde_json::from_str(&self.read("../report.json")).unwrap()
    }

    /// Starts a script in the sandbox, and returns once it has printed `ready`. It can wait with `read`.
    pub fn begin(&self, flags: &[&str], script: &str) -> Underway {
        let mut underway = Underway::start(&mut self.run_command(flags, script));
        assert_eq!(underway.line(), "ready");
        underway
    }

    /// Every file, link and folder but `.git`, with modes and contents.
    pub fn tree(&self) -> BTreeMap<PathBuf, String> {
        tree_of(&self.repo)
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        // A keeper ends by itself once its folder is gone; stopping it first only saves waiting.
        let _ = self.command(program()).args(["sandbox", "stop"]).output();
        let _ = Command::new("chmod").args(["-R", "u+rwx"]).arg(&self.home).output();
        let _ = fs::remove_dir_all(&self.home);
    }
}

pub fn tree_of(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let content = match metadata.file_type() {
                kind if kind.is_dir() => b"folder".to_vec(),
                kind if kind.is_symlink() => {
                    [b"-> ".to_vec(), fs::read_link(&path).unwrap().into_os_string().into_vec()].concat()
                }
                _ => fs::read(&path).unwrap(),
            };
            let described = format!("{:o} {}", metadata.permissions().mode(), content.escape_ascii());
            found.insert(path.strip_prefix(root).unwrap().to_owned(), described);
            pending.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}

#[derive(Debug)]
pub struct Done {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Its standard output, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.ends_with(0).stdout
    }

    #[track_caller]
    pub fn ends_with(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl From<Output> for Done {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { status: status.code().unwrap_or(-1), stdout: text(stdout), stderr: text(stderr) }
    }
}

/// A process that runs beside the test, and is ended with it.
pub struct Underway {
    child: Option<Child>,
    output: BufReader<ChildStdout>,
}

impl Underway {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child: Some(child) }
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    pub fn pid(&self) -> nix::unistd::Pid {
        nix::unistd::Pid::from_raw(self.child.as_ref().unwrap().id() as i32)
    }

    /// Answers the script's `read`.
    pub fn proceed(&mut self) {
        let _ = self.child.as_mut().unwrap().stdin.as_mut().unwrap().write_all(b"\n");
    }

    /// Answers the script's last `read`, and waits for the end.
    pub fn finish(mut self) -> Done {
        self.proceed();
        let stdout = std::io::read_to_string(&mut self.output).unwrap();
        Done { stdout, ..self.child.take().unwrap().wait_with_output().unwrap().into() }
    }
}

impl Drop for Underway {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and(child.wait());
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let (deadline, mut tries) = (Instant::now() + Duration::from_secs(90), 0);
    while !condition() {
        // On a machine that stalls, the time can run out before anything had a chance.
        tries += 1;
        assert!(Instant::now() < deadline || tries < 100, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether some process on the machine has this in its command line.
pub fn is_running(mark: &str) -> bool {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.into_iter().any(|line| String::from_utf8_lossy(&line).replace('\0', " ").contains(mark))
}

/// A `sleep` command that no other test runs.
pub fn unique_sleep() -> String {
    format!("sleep 600.{}", fastrand::u32(1_000_000..))
}

/// A token of GitHub's shape that belongs to nobody.
pub fn fake_token() -> String {
    format!("ghp_{}", std::iter::repeat_with(fastrand::alphanumeric).take(36).collect::<String>())
}

/// A port of the loopback on which nothing listens, below those that the kernel hands out meanwhile.
///
/// No other test gets it, in this process or another. The probe never listens, because a process that another test is
/// just starting holds a copy of it, and would keep the port's server out and take its clients.
pub fn free_port() -> u16 {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};

    use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with, sockopt};
    let claim = |port: &u16| {
        let name = SocketAddr::from_abstract_name(format!("cofferdam-test-port-{port}")).unwrap();
        let probe = socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None).unwrap();
        sockopt::set_socket_reuseaddr(&probe, true).unwrap();
        UnixDatagram::bind_addr(&name).map(std::mem::forget).is_ok()
            && bind(&probe, &std::net::SocketAddrV4::new(std::net::Ipv4Addr::LOCALHOST, *port)).is_ok()
    };
    std::iter::repeat_with(|| fastrand::u16(10_000..30_000)).find(claim).unwrap()
}
