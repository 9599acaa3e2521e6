//! Whatever becomes of its workers, a task ends once, with one branch and no sandbox left.

use std::fs::{self, File};

use nix::sys::signal::{Signal, kill};
use serde_json::Value;

use crate::support::{Shop, Underway, is_running, program, unique_sleep, wait_until};
use crate::task_support::{EVIDENCE, FATAL_GIT, FIX, text, told};

const WORK: &str = "SANDBOX_PROVIDER=local cofferdam worker --until-idle";

/// A queued task that takes every step. Its agent and its evidence stall if the worker's variables say so.
struct Trial {
    task: Value,
    _forge: Underway,
    shop: Shop,
}

impl Trial {
    fn new() -> Self {
        let mut shop = Shop::new();
        shop.write("cofferdam.toml", EVIDENCE);
        shop.write("check.sh", "$IN_EVIDENCE\n");
        shop.commit_all();
        let _forge = shop.start_forge();
        shop.write("../fatal/git", FATAL_GIT);
        shop.host("chmod +x ../fatal/git");
        let task = shop.fix("echo fixed >> notes.txt; $IN_AGENT", &["--detach", "--pull-request"]).json();
        Self { task, _forge, shop }
    }

    fn worker(&self, variables: &[(&str, &str)]) -> Underway {
        let mut command = self.shop.command(program());
        Underway::start(command.arg("worker").env("SANDBOX_PROVIDER", "local").envs(variables.iter().copied()))
    }

    /// Returns once the worker is stuck there, with the command that it is stuck in.
    fn stalled(&self, variable: &str) -> (Underway, String) {
        let sleep = unique_sleep();
        let worker = self.worker(&[(variable, &sleep)]);
        wait_until("the worker has got there", || is_running(&sleep));
        (worker, sleep)
    }

    fn lose_a_worker_after(&self, git_command: &str) {
        let done = self.shop.shell(&format!("DIE_AFTER={git_command} PATH=~/fatal:$PATH {WORK} || echo $?"));
        assert_eq!(done.ok(), "137\n");
    }

    fn now(&self) -> Value {
        self.shop.task("show", &self.task).json()
    }

    #[track_caller]
    fn assert_recovers_from(&self, step: &str) {
        let shop = &self.shop;
        // A child of the dead worker shares its lease for the instant before it becomes another program.
        wait_until("the task has ended", || shop.host(WORK).is_empty() && self.now()["step"].is_null());
        let task = self.now();
        assert_eq!(told(shop, &task, "retry"), [format!("worker: a worker died in the step {step}")]);
        assert_eq!((told(shop, &task, "succeeded").len(), shop.pull_requests().len()), (1, 1));
        shop.assert_only_branch(&task);
        assert_eq!(shop.host(&format!("git diff --numstat main {}", text(&task["branch"]))), "1\t0\tnotes.txt\n");
        shop.assert_no_sandbox_is_left();
    }
}

#[test]
fn a_worker_is_killed_amid_gits_work() {
    let moments = [("clone", "prepare"), ("commit-tree", "commit"), ("update-ref", "commit"), ("push", "publish")];
    for (git_command, step) in moments {
        let trial = Trial::new();
        trial.lose_a_worker_after(git_command);
        trial.assert_recovers_from(step);
    }
}

#[test]
fn a_worker_is_killed_while_the_agent_or_the_evidence_runs() {
    for (variable, step) in [("IN_AGENT", "agent"), ("IN_EVIDENCE", "judge")] {
        let trial = Trial::new();
        let (worker, sleep) = trial.stalled(variable);
        drop(worker);
        trial.assert_recovers_from(step);
        assert!(!is_running(&sleep));
    }
}

#[test]
fn a_worker_is_killed_before_the_forge_answers_or_in_the_clean_up() {
    for step in ["publish", "clean-up"] {
        let trial = Trial::new();
        trial.shop.write("../forge/hold", "");
        let worker = trial.worker(&[]);
        wait_until("the forge has made the pull request", || !trial.shop.pull_requests().is_empty());
        // Removing a sandbox takes the workspace's lock.
        let state = File::open(trial.shop.host("echo ~/.local/state/cofferdam/workspaces/*").trim()).unwrap();
        state.lock().unwrap();
        if step == "clean-up" {
            fs::remove_file(trial.shop.path("../forge/hold")).unwrap();
            wait_until("the worker cleans up", || trial.now()["step"] == step);
        }
        drop(worker);
        state.unlock().unwrap();
        trial.assert_recovers_from(step);
    }
}

#[test]
fn a_sandbox_that_is_removed_under_a_task_is_made_again() {
    for (variable, step) in [("IN_AGENT", "agent"), ("IN_EVIDENCE", "judge")] {
        let trial = Trial::new();
        drop(trial.stalled(variable));
        trial.shop.host(&format!("cofferdam sandbox remove --sandbox task-{}", text(&trial.task["id"])));
        trial.shop.write("notes.txt", "the user's own edit\n");
        trial.assert_recovers_from(step);
    }
}

#[test]
fn a_sandbox_from_before_the_machine_went_down_is_not_believed() {
    let trial = Trial::new();
    drop(trial.stalled("IN_EVIDENCE"));
    trial.shop.host(&format!(
        "cofferdam sandbox stop --sandbox task-{}; cd ~/.local/state/cofferdam/workspaces/*/sandboxes/task-*
         sed -i s/$(cat /proc/sys/kernel/random/boot_id)/earlier/ task.json; truncate -cs 9 $(find stage -name notes.txt)",
        text(&trial.task["id"])
    ));
    trial.assert_recovers_from("judge");
}

#[test]
fn a_task_that_kills_every_worker_fails_in_the_end() {
    let trial = Trial::new();
    (0..4).for_each(|_| trial.lose_a_worker_after("clone"));
    trial.shop.host(WORK);
    assert_eq!(trial.now()["failure"]["domain"], "worker");
    trial.shop.assert_no_sandbox_is_left();
}

#[test]
fn cancelling_ends_the_agent_or_the_evidence_with_or_without_a_worker() {
    for (variable, has_worker) in [("IN_AGENT", true), ("IN_EVIDENCE", true), ("IN_AGENT", false)] {
        let trial = Trial::new();
        let (worker, sleep) = trial.stalled(variable);
        let _worker = has_worker.then_some(worker);
        let task = trial.shop.task("cancel", &trial.task).ends_with(0).json();
        assert_eq!((text(&task["state"]), &task["branch"]), ("cancelled", &Value::Null));
        assert!(!is_running(&sleep));
        trial.shop.assert_no_sandbox_is_left();
    }
}

#[test]
fn a_signal_makes_a_worker_hand_its_task_back_and_fix_cancel_its_own() {
    let trial = Trial::new();
    let (worker, sleep) = trial.stalled("IN_AGENT");
    kill(worker.pid(), Signal::SIGTERM).unwrap();
    worker.finish().ends_with(0);
    assert!(trial.now()["state"] == "queued" && !is_running(&sleep));
    trial.shop.task("resume", &trial.task).ends_with(0).says("succeeded");

    let words = ["fix", "../bug.md", "--agent-command", "$IN_AGENT"];
    let fix = Underway::start(trial.shop.command(program()).args(words).env("IN_AGENT", &sleep));
    wait_until("the agent runs", || is_running(&sleep));
    kill(fix.pid(), Signal::SIGINT).unwrap();
    fix.finish().ends_with(2).says("cancelled");
    trial.shop.assert_no_sandbox_is_left();
}

#[test]
fn four_workers_do_each_task_once() {
    let shop = Shop::new();
    let tasks = [(); 12].map(|()| shop.fix(FIX, &["--detach"]).json());
    shop.host(&format!("for n in 1 2 3 4; do {WORK} & all=\"$all $!\"; done; for one in $all; do wait $one; done"));
    for task in &tasks {
        assert_eq!(told(&shop, task, "step"), ["prepare", "agent", "judge", "commit", "clean-up"]);
        assert_eq!(told(&shop, task, "succeeded").len(), 1);
    }
    assert_eq!(shop.host("git branch --list 'cofferdam/*' | wc -l"), "12\n");
    shop.assert_no_sandbox_is_left();
}
