//! What a task costs beyond its agent, and whether a crowd of them all finish, on each driver.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::bench::{PROGRAM, Project, medians, report, time};

const FILES: &str =
    "for n in $(seq 1000); do mkdir -p src/$((n % 50)); seq $n $((n + 400)) > src/$((n % 50))/$n.txt; done
    echo 'It is wrong' > bug.md";
const FIX: &[&str] = &["fix", "bug.md", "--agent-command", "echo fixed >> src/1/1.txt"];
const TASKS: u32 = 200;
const WORKERS: usize = 4;
const TARGET: f64 = 10.0;
const INSTALL_TEMPORAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/install-temporal");

/// A process that is ended with the benchmark.
struct Service(Child);

/// Gives each command the driver's variables.
struct Site {
    project: Project,
    variables: Vec<(&'static str, String)>,
}

pub fn measure() {
    let (alone, peer) = Site::new(Vec::new()).one_at_a_time();
    report("`fix` among 1,000 files, against `git worktree add`", alone, peer, TARGET);
    let each = Site::new(Vec::new()).crowd();
    report(&format!("each of {TASKS} tasks over {WORKERS} workers"), each, peer, TARGET);
}

/// The server, the API and the workers share this machine's processors.
pub fn measure_fleet() {
    let program = Command::new(INSTALL_TEMPORAL).stderr(Stdio::inherit()).output().unwrap();
    assert!(program.status.success());
    let program = String::from_utf8(program.stdout).unwrap().trim().to_owned();
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [temporal, api] = listeners.map(|listener| listener.local_addr().unwrap());
    let site = Site::new(vec![
        ("TEMPORAL_ADDRESS", temporal.to_string()),
        ("COFFERDAM_API_URL", format!("http://{api}")),
        ("COFFERDAM_WORKER_TOKEN", "for-the-workers".to_owned()),
    ]);
    let words = |line: &str| site.command(&program, &line.split(' ').collect::<Vec<_>>());
    let start = format!("server start-dev --ip 127.0.0.1 --port {} --headless --db-filename ../db", temporal.port());
    let _server = Service(words(&start).spawn().unwrap());
    wait_until(|| words("operator namespace describe -n default").status().unwrap().success());
    let _api = Service(site.command(PROGRAM, &["serve", "--listen", &api.to_string()]).spawn().unwrap());
    wait_until(|| site.command("curl", &["-f", &format!("http://{api}/healthz")]).status().unwrap().success());

    let each = site.crowd();
    let _worker = site.worker(0);
    let (alone, peer) = site.one_at_a_time();
    let row = |measure: &str, own: Duration| {
        println!("| {measure} | {own:.2?} | {peer:.2?} | {:.2} | none |", own.as_secs_f64() / peer.as_secs_f64());
    };
    row("`fix` on Temporal, against `git worktree add`", alone);
    row(&format!("each of {TASKS} tasks over {WORKERS} workers on Temporal"), each);
}

impl Site {
    fn new(variables: Vec<(&'static str, String)>) -> Self {
        Self { project: Project::new(FILES), variables }
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.project.command(program, args);
        command.envs(self.variables.iter().cloned()).stderr(Stdio::null());
        command
    }

    /// A fleet's worker has a home of its own.
    fn worker(&self, number: usize) -> Service {
        let mut worker = self.command(PROGRAM, &["worker"]);
        if !self.variables.is_empty() {
            let home = self.project.home.path().join(format!("worker-{number}"));
            std::fs::create_dir_all(&home).unwrap();
            worker.env("HOME", &home).current_dir(home);
        }
        Service(worker.env("SANDBOX_PROVIDER", "local").spawn().unwrap())
    }

    /// One `fix`, and its peer.
    fn one_at_a_time(&self) -> (Duration, Duration) {
        let mut worktrees = 0;
        let mut peer = || {
            worktrees += 1;
            time(&mut self.command("git", &["worktree", "add", "-q", "--detach", &format!("../{worktrees}")]))
        };
        medians(20, [&mut || time(&mut self.command(PROGRAM, FIX)), &mut peer]).into()
    }

    /// The time from the workers' start until all have succeeded, for each task.
    fn crowd(&self) -> Duration {
        for _ in 0..TASKS {
            time(self.command(PROGRAM, FIX).arg("--detach"));
        }
        let (start, _workers) = (Instant::now(), Vec::from_iter((0..WORKERS).map(|number| self.worker(number))));
        wait_until(|| {
            let list = self.command(PROGRAM, &["task", "list", "--json"]).stdout(Stdio::piped()).output().unwrap();
            let list: Vec<serde_json::Value> = serde_json::from_slice(&list.stdout).unwrap();
            assert!(list.iter().all(|task| task["failure"].is_null()), "{list:#?}");
            list.iter().all(|task| task["state"] == "succeeded")
        });
        let each = start.elapsed() / TASKS;
        self.project.shell(&format!("test $(git branch --list 'cofferdam/*' | wc -l) = {TASKS}"));
        each
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30 * 60), "gave up waiting");
        sleep(Duration::from_millis(500));
    }
}
