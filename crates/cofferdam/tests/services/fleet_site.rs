//! A real Temporal server, an API, and workers that each have a machine of their own: a home folder with no repository.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::served::Served;
use crate::support::{Done, Shop, Underway, free_port, is_running, program, unique_sleep, wait_until};
use crate::task_support::{EVIDENCE, FATAL_GIT, text, told};

const TOKEN: &str = "for-the-workers";
/// It stalls if the worker's variables say so.
pub const AGENT: &str = "echo fixed >> notes.txt; $IN_AGENT";

pub struct Temporal {
    server: Option<Underway>,
    pub port: u16,
    folder: TempDir,
}

impl Temporal {
    pub fn new() -> Self {
        let mut temporal = Self { server: None, port: free_port(), folder: TempDir::new().unwrap() };
        temporal.start();
        temporal
    }

    pub fn start(&mut self) {
        let words = "server start-dev --ip 127.0.0.1 --headless --db-filename history.db --log-level never --port";
        self.server = Some(Underway::start(self.command(words).arg(self.port.to_string())));
        let is_ready = || self.command("operator namespace describe -n default").output().unwrap().status.success();
        wait_until("Temporal is ready", is_ready);
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    pub fn ask(&self, words: &str) -> Value {
        Done::of(self.command(words).args(["--output", "json"])).ends_with(0).json()
    }

    pub fn command(&self, words: &str) -> Command {
        let program = std::env::var("COFFERDAM_TEMPORAL").expect("set it to what scripts/install-temporal prints");
        let mut command = Command::new(program);
        command.args(words.split(' ')).current_dir(&self.folder).env_clear().env("HOME", self.folder.path());
        command.env("TEMPORAL_ADDRESS", format!("127.0.0.1:{}", self.port));
        command
    }
}

/// The API's machine. Its tasks have a queue of their own.
pub struct Fleet {
    pub api: Option<Served>,
    address: String,
    _forge: Underway,
    pub shop: Shop,
}

impl Fleet {
    pub fn new(temporal: &Temporal) -> Self {
        Self::with(temporal, |_| {})
    }

    pub fn with(temporal: &Temporal, adapt: impl FnOnce(&mut Shop)) -> Self {
        let (mut shop, address) = (Shop::new(), format!("127.0.0.1:{}", free_port()));
        shop.write("cofferdam.toml", EVIDENCE);
        shop.write("check.sh", "$IN_EVIDENCE\n");
        shop.commit_all();
        let _forge = shop.start_forge();
        let settings = [
            ("TEMPORAL_ADDRESS", format!("127.0.0.1:{}", temporal.port)),
            ("TEMPORAL_TASK_QUEUE", format!("shop-{}", fastrand::u64(..))),
            ("COFFERDAM_API_URL", format!("http://{address}")),
            ("COFFERDAM_WORKER_TOKEN", TOKEN.to_owned()),
            ("COFFERDAM_HEARTBEAT_TIMEOUT", "6s".to_owned()),
        ];
        shop.env.extend(settings.map(|(name, value)| (name.to_owned(), value.into())));
        adapt(&mut shop);
        let mut fleet = Self { api: None, address, _forge, shop };
        fleet.serve();
        fleet
    }

    pub fn serve(&mut self) {
        self.api = Some(self.shop.serve_on(&self.address, &program(), &[]));
    }

    /// One that can reach the forge's repository, as it would over the network.
    pub fn machine(&self) -> Machine {
        let mut shop = Shop::new();
        let origin = self.shop.path("../forge/origin.git");
        shop.host(&format!("git config --global url.{}.insteadOf {}.git", origin.display(), crate::forge::PAGES));
        shop.write("../fatal/git", FATAL_GIT);
        shop.host("chmod +x ../fatal/git; find . -mindepth 1 -delete");
        let settings = self.shop.env.iter().filter(|(name, _)| !["HOME", "PATH"].contains(&name.as_str()));
        shop.env.extend(settings.map(|(name, value)| (name.clone(), value.clone())));
        shop.env.insert("SANDBOX_PROVIDER".into(), "local".into());
        Machine(shop)
    }

    pub fn queue(&self, agent: &str) -> Value {
        self.shop.fix(agent, &["--detach", "--pull-request"]).ends_with(0).json()
    }

    pub fn now(&self, task: &Value) -> Value {
        self.shop.task("show", task).json()
    }

    #[track_caller]
    pub fn until(&self, task: &Value, state: &str) -> Value {
        wait_until(&format!("the task is {state}"), || {
            let now = self.now(task);
            assert!(now["state"] == state || !now["step"].is_null(), "{now:#}");
            now["state"] == state
        });
        self.now(task)
    }

    /// It has ended once, with one branch and one pull request, and with one workflow that has completed.
    #[track_caller]
    pub fn assert_delivered(&self, temporal: &Temporal, task: &Value) -> Value {
        let (shop, task) = (&self.shop, self.until(task, "succeeded"));
        assert_eq!((told(shop, &task, "succeeded").len(), shop.pull_requests().len()), (1, 1));
        shop.assert_only_branch(&task);
        assert_completed(temporal, &task);
        shop.assert_no_sandbox_is_left();
        task
    }
}

#[track_caller]
pub fn assert_completed(temporal: &Temporal, task: &Value) {
    let describe = format!("workflow describe --workflow-id cofferdam-{}", text(&task["id"]));
    let status = || temporal.ask(&describe)["workflowExecutionInfo"].take();
    wait_until("the workflow has completed", || status()["status"] == "WORKFLOW_EXECUTION_STATUS_COMPLETED");
    assert_eq!(status()["firstRunId"], status()["execution"]["runId"]);
}

pub struct Machine(pub Shop);

impl Machine {
    pub fn worker(&self, variables: &[(&str, &str)]) -> Underway {
        Underway::start(self.0.command(program()).arg("worker").envs(variables.iter().copied()))
    }

    /// Returns once the worker is stuck there, with the command that it is stuck in.
    pub fn stalled(&self, variable: &str) -> (Underway, String) {
        let sleep = unique_sleep();
        let worker = self.worker(&[(variable, &sleep)]);
        wait_until("the worker has got there", || is_running(&sleep));
        (worker, sleep)
    }

    /// No process, sandbox, ledger, store or branch of a task is left on it.
    #[track_caller]
    pub fn assert_comes_clean(&self) {
        let files = "mkdir -p ~/.local/state/cofferdam; find ~/.local/state -path '*/cofferdam/*/*' -print -prune \
            -o -path '*/refs/heads/cofferdam/*' -print 2>&1 || true";
        let keeper = format!("__keeper {}", self.0.home.display());
        wait_until("the machine is clean", || self.0.host(files).is_empty() && !is_running(&keeper));
    }
}
