//! The HTTP API under load: the rate of verdicts from `wrk`, and the memory of many sandboxes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::bench::{PROGRAM, Project, time};

const TOKEN: &str = "the-agents-token";
const ACTION: &str = r#"{"kind": "shell", "command": "cd src && npm test -- --run 2>&1 | tail -20"}"#;
const SANDBOXES: usize = 100;
const MEGABYTE: f64 = 1e6;

struct Server {
    process: Child,
    url: String,
    project: Project,
}

pub fn measure() {
    let server = Server::start(Project::new("mkdir src; echo 'x = 1' > src/cart.py"));
    server.rate("/v1/decide", "POST", 3);
    let before = server.memory();
    let (own, peer) = (server.rate("/v1/decide", "POST", 10), server.rate("/healthz", "GET", 3));
    let after = server.memory();
    let missed = |is_met: bool| if is_met { "" } else { ", missed" };
    println!(
        "| `/v1/decide` from wrk, against `/healthz` | {own:.0}/s | {peer:.0}/s | {:.2} | 2,000/s{} |",
        own / peer,
        missed(own >= 2000.0)
    );
    println!(
        "| the server's memory after that, against before | {after:.0} MB | {before:.0} MB | {:.2} | 1.25{} |",
        after / before,
        missed(after <= 1.25 * before)
    );
    for number in 0..SANDBOXES {
        server.post("/v1/sandboxes", &format!(r#"{{"name": "s{number}"}}"#));
        server.post(&format!("/v1/sandboxes/s{number}/processes"), r#"{"command": "touch new; exec sleep 600"}"#);
    }
    server.post("/v1/sandboxes/s0/exec", r#"{"command": "sleep 2"}"#);
    let all = server.memory();
    println!(
        "| memory of {SANDBOXES} sandboxes, each running a command | {all:.0} MB | | | 1,000 MB{} |",
        missed(all < 1000.0)
    );
}

impl Server {
    fn start(project: Project) -> Self {
        let mut command = project.command(PROGRAM, &["serve", "--listen", "127.0.0.1:0"]);
        let mut process = command.env("COFFERDAM_AGENT_TOKEN", TOKEN).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim_start_matches("review at ").trim_end_matches(['/', '\n']).to_owned();
        Self { process, url, project }
    }

    /// Answers a second, all of which must be successes.
    fn rate(&self, path: &str, method: &str, seconds: u32) -> f64 {
        let script = self.project.home.path().join("wrk.lua");
        let headers = format!(
            "wrk.headers['Authorization'] = 'Bearer {TOKEN}'\nwrk.headers['Content-Type'] = 'application/json'"
        );
        let body = if method == "POST" { format!("wrk.body = '{ACTION}'") } else { String::new() };
        fs::write(&script, format!("wrk.method = '{method}'\n{headers}\n{body}\n")).unwrap();
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", "-c8", &format!("-d{seconds}s"), "-s"]).arg(script).arg(format!("{}{path}", self.url));
        let report = String::from_utf8(wrk.output().expect("wrk must be installed").stdout).unwrap();
        assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
        report.lines().find_map(|line| line.strip_prefix("Requests/sec:")).unwrap().trim().parse().unwrap()
    }

    fn post(&self, path: &str, body: &str) {
        let (url, bearer) = (format!("{}{path}", self.url), format!("Authorization: Bearer {TOKEN}"));
        time(&mut self.project.command("curl", &["-fsS", "-H", &bearer, "--json", body, &url]));
    }

    /// In megabytes, of every process that has this home folder. Shared pages count once; the kernel's own don't.
    fn memory(&self) -> f64 {
        let home = [b"HOME=", self.project.home.path().as_os_str().as_bytes()].concat();
        let size = |process: fs::DirEntry| {
            fs::read(process.path().join("environ")).ok()?.split(|&byte| byte == 0).find(|pair| *pair == home)?;
            let sizes = fs::read_to_string(process.path().join("smaps_rollup")).ok()?;
            sizes.lines().find_map(|line| line.strip_prefix("Pss:"))?.trim_end_matches("kB").trim().parse::<f64>().ok()
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(size).sum::<f64>() * 1024.0 / MEGABYTE
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.process.id() as i32), Signal::SIGTERM);
        let _ = self.process.wait();
    }
}
