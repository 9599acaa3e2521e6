//! What a task costs beyond its agent, and whether a crowd of them all finish.

use std::process::Stdio;
use std::time::Instant;

use crate::bench::{PROGRAM, Project, medians, report, time};

const FILES: &str =
    "for n in $(seq 1000); do mkdir -p src/$((n % 50)); seq $n $((n + 400)) > src/$((n % 50))/$n.txt; done
    echo 'It is wrong' > bug.md";
const FIX: &[&str] = &["fix", "bug.md", "--agent-command", "echo fixed >> src/1/1.txt"];
const TASKS: u32 = 200;
const WORKERS: usize = 4;
const TARGET: f64 = 10.0;

pub fn measure() {
    let (project, mut worktrees) = (Project::new(FILES), 0);
    let [peer, alone] = medians(
        20,
        [
            &mut || {
                worktrees += 1;
                time(&mut project.command("git", &["worktree", "add", "-q", "--detach", &format!("../{worktrees}")]))
            },
            &mut || time(project.command(PROGRAM, FIX).stderr(Stdio::null())),
        ],
    );
    report("`fix` among 1,000 files, against `git worktree add`", alone, peer, TARGET);

    let project = Project::new(FILES);
    for _ in 0..TASKS {
        project.cofferdam(&[FIX, &["--detach"]].concat());
    }
    let (start, mut worker) = (Instant::now(), project.command(PROGRAM, &["worker", "--until-idle"]));
    worker.env("SANDBOX_PROVIDER", "local").stderr(Stdio::null());
    for mut worker in [(); WORKERS].map(|()| worker.spawn().unwrap()) {
        assert!(worker.wait().unwrap().success());
    }
    let each = start.elapsed() / TASKS;
    project.shell(&format!("test $('{PROGRAM}' task list | grep -c succeeded) = {TASKS}"));
    project.shell(&format!("test $(git branch --list 'cofferdam/*' | wc -l) = {TASKS}"));
    report(&format!("each of {TASKS} tasks over {WORKERS} workers"), each, peer, TARGET);
}
