//! Tasks on a Temporal fleet. Whatever becomes of workers, server or API, each ends once and leaves no sandbox.

use std::fs::{self, File};
use std::thread::scope;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use crate::fleet_site::{AGENT, Fleet, Machine, Temporal, assert_completed};
use crate::servers::Server;
use crate::support::{free_port, is_running, wait_until};
use crate::task_support::{CHANGE_CI, FIX, text, told};

/// All that Temporal keeps of a task, with its payloads decoded.
fn history(temporal: &Temporal, task: &Value) -> String {
    let history = temporal.ask(&format!("workflow show --workflow-id cofferdam-{}", text(&task["id"]))).to_string();
    let decoded = history.split('"').filter_map(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
    decoded.chain([history.clone()]).collect()
}

#[test]
fn a_worker_with_no_checkout_makes_a_pull_request_under_the_apis_policy() {
    let temporal = Temporal::new();
    let fleet = Fleet::new(&temporal);
    let (shop, machine) = (&fleet.shop, fleet.machine());
    let names = "[[rule]]\nid = 'names'\nkind = 'naming'\nfiles = 'snake_case'\nexcept = ['README.md']\n";
    shop.user_policy(&format!("[sandbox]\npass_env = ['COFFERDAM_WORKER_TOKEN']\n{names}"));
    shop.host("git rev-parse HEAD > .git/shallow");
    let (before, _worker) = (shop.tree(), machine.worker(&[("TEMPORAL_API_KEY", "for-temporal")]));
    let agent = format!(
        "echo \"[$COFFERDAM_WORKER_TOKEN$TEMPORAL_API_KEY]\"
         if grep -q 'BadName.py'; then mv src/BadName.py src/name.py; else {FIX}; echo 'a = 1' > src/BadName.py; fi"
    );
    let flags = ["--pull-request", "--credential", "COFFERDAM_WORKER_TOKEN"];
    let task = fleet.assert_delivered(&temporal, &shop.fix(&agent, &flags).ends_with(0).says("[names]").json());
    assert_eq!((shop.changed_by(&task).as_str(), shop.tree()), ("M\tsrc/cart.py\nA\tsrc/name.py\n", before));
    let steps = ["prepare", "agent", "judge", "agent", "judge", "commit", "publish", "clean-up"];
    assert_eq!(told(shop, &task, "step"), steps);
    assert_eq!(shop.artefact(&task, "agent-2.log"), "[]\n");
    assert!(text(&shop.pull_requests()[0]["body"]).contains("- `sh check.sh`"));
    shop.cofferdam(&["log", "--verify"]).ok();
    let kept = history(&temporal, &task);
    assert!(kept.contains(r#""step":"publish""#), "{kept}");
    assert!(["crashes on None", "BadName", "filter("].iter().all(|content| !kept.contains(content)), "{kept}");
    machine.assert_comes_clean();

    // The machine gets the rest of the history, and then only the next commit.
    for (change, commits) in [("rm .git/shallow", 2), ("git commit -q --allow-empty -m later", 3)] {
        shop.host(change);
        let task = shop.fix("git fsck && git rev-list --count HEAD > count", &[]).ends_with(0).json();
        assert_eq!(shop.host(&format!("git show {}:count", text(&task["branch"]))), format!("{commits}\n"));
    }

    let task = shop.fix("echo said so; exit 9", &[]).ends_with(2).json();
    assert_eq!((&task["failure"]["domain"], told(shop, &task, "retry").len()), (&json!("agent"), 0));
    assert_eq!(shop.artefact(&task, "agent-1.log"), "said so\n");
    assert_completed(&temporal, &task);
    machine.assert_comes_clean();

    let api = fleet.api.as_ref().unwrap();
    assert_eq!(api.send("for-the-workers", "GET /v1/tasks", &Value::Null).status, 401);
    assert_eq!(api.send(&api.agent_token, "GET /fleet/version", &Value::Null).status, 401);
    machine.0.shell("COFFERDAM_WORKER_TOKEN=stale cofferdam worker").ends_with(2).says("the worker's token");
    machine.0.shell("COFFERDAM_API_URL= cofferdam worker").ends_with(2).says("COFFERDAM_API_URL");
}

#[test]
fn the_infrastructures_failure_is_retried_and_a_task_waits_for_its_provider() {
    let temporal = Temporal::new();
    let fleet = Fleet::new(&temporal);
    let (shop, machine) = (&fleet.shop, fleet.machine());
    let pinned = shop.fix(AGENT, &["--detach", "--provider", "microvm"]).json();
    shop.write("../forge/lose-answer", "");
    let (task, _worker) = (fleet.queue(AGENT), machine.worker(&[]));
    let task = fleet.assert_delivered(&temporal, &task);
    assert!(told(shop, &task, "retry").contains(&"worker: the forge answered 502: Server Error".to_owned()));

    machine.0.write(
        "../bin/git",
        "#!/bin/sh\ncase \"$*\" in *clone*) echo no room >&2; exit 1;; esac\nexec /usr/bin/git \"$@\"\n",
    );
    machine.0.host("chmod +x ../bin/git");
    let task = shop.fix(AGENT, &[]).ends_with(2).says("no room").json();
    assert!(task["failure"]["domain"] == "provider" && told(shop, &task, "retry").len() >= 4);
    machine.assert_comes_clean();

    shop.host("TEMPORAL_ADDRESS= SANDBOX_PROVIDER=microvm cofferdam worker --until-idle");
    assert_eq!(fleet.now(&pinned)["state"], "queued");
    assert_eq!(shop.task("cancel", &pinned).ends_with(0).json()["state"], "cancelled");
}

/// The first worker is lost in `step`, and another machine finishes the task before any worker returns to the first.
fn lose_a_worker(temporal: &Temporal, step: &str, lose: impl FnOnce(&Fleet, &Machine, &Value)) {
    let fleet = Fleet::new(temporal);
    let (task, first, second) = (fleet.queue(AGENT), fleet.machine(), fleet.machine());
    lose(&fleet, &first, &task);
    let _worker = second.worker(&[]);
    let task = fleet.assert_delivered(temporal, &task);
    assert!(
        told(&fleet.shop, &task, "retry").contains(&format!("worker: a worker died in the step {step}")),
        "{task:#}"
    );
    assert_eq!(fleet.shop.host(&format!("git diff --numstat main {}", text(&task["branch"]))), "1\t0\tnotes.txt\n");
    assert!(fleet.shop.artefact(&task, "receipt").contains("- `sh check.sh`"));
    let _returned = first.worker(&[]);
    [first, second].iter().for_each(Machine::assert_comes_clean);
}

#[test]
fn a_worker_is_killed_amid_gits_work() {
    let moments = [("index-pack", "prepare"), ("commit-tree", "commit"), ("push", "publish")];
    let temporal = &Temporal::new();
    scope(|threads| {
        for (git_command, step) in moments {
            let work = format!("DIE_AFTER={git_command} PATH=~/fatal:$PATH cofferdam worker || echo $?");
            threads.spawn(move || lose_a_worker(temporal, step, |_, it, _| assert_eq!(it.0.host(&work), "137\n")));
        }
    });
}

#[test]
fn a_worker_is_killed_while_the_agent_or_the_evidence_runs() {
    let temporal = &Temporal::new();
    scope(|threads| {
        for (variable, step) in [("IN_AGENT", "agent"), ("IN_EVIDENCE", "judge")] {
            threads.spawn(move || {
                let mut sleep = String::new();
                lose_a_worker(temporal, step, |_, machine, _| (_, sleep) = machine.stalled(variable));
                assert!(!is_running(&sleep));
            });
        }
    });
}

#[test]
fn a_worker_is_killed_before_the_forge_answers_or_in_the_clean_up() {
    let temporal = &Temporal::new();
    let lose = |step: &str, fleet: &Fleet, machine: &Machine, task: &Value| {
        fleet.shop.write("../forge/hold", "");
        let worker = machine.worker(&[]);
        wait_until("the forge has made the pull request", || !fleet.shop.pull_requests().is_empty());
        // Removing a sandbox takes the workspace's lock.
        let state = File::open(machine.0.host("echo ~/.local/state/cofferdam/workspaces/*").trim()).unwrap();
        state.lock().unwrap();
        let worker = (step == "clean-up").then_some(worker);
        fs::remove_file(fleet.shop.path("../forge/hold")).unwrap();
        wait_until("the worker has got there", || fleet.now(task)["step"] == step);
        drop(worker);
        state.unlock().unwrap();
    };
    scope(|threads| {
        for step in ["publish", "clean-up"] {
            threads.spawn(move || lose_a_worker(temporal, step, |fleet, it, task| lose(step, fleet, it, task)));
        }
    });
}

#[test]
fn a_worker_that_was_only_cut_off_changes_nothing_when_it_returns() {
    let temporal = Temporal::new();
    let fleet = Fleet::new(&temporal);
    let (task, first, second) = (fleet.queue(AGENT), fleet.machine(), fleet.machine());
    let (frozen, sleep) = first.stalled("IN_AGENT");
    kill(frozen.pid(), Signal::SIGSTOP).unwrap();
    let _worker = second.worker(&[]);
    let delivered = fleet.assert_delivered(&temporal, &task);
    kill(frozen.pid(), Signal::SIGCONT).unwrap();
    first.assert_comes_clean();
    assert!(!is_running(&sleep));
    assert_eq!(fleet.now(&task), delivered);
}

#[test]
fn a_task_outlasts_a_restart_of_temporal_of_the_api_and_of_its_worker() {
    let mut temporal = Temporal::new();
    let mut fleet = Fleet::new(&temporal);
    let machine = fleet.machine();
    temporal.kill();
    let task = fleet.queue(AGENT);
    temporal.start();
    let (worker, sleep) = machine.stalled("IN_AGENT");
    kill(worker.pid(), Signal::SIGTERM).unwrap();
    worker.finish().ends_with(0);
    assert!(fleet.now(&task)["state"] == "queued" && !is_running(&sleep));
    machine.assert_comes_clean();

    fleet.shop.write("../forge/hold", "");
    let _worker = machine.worker(&[]);
    wait_until("the forge has made the pull request", || !fleet.shop.pull_requests().is_empty());
    fleet.api = None;
    temporal.kill();
    fleet.shop.fix(AGENT, &[]).ends_with(2).says("cofferdam serve");
    fs::remove_file(fleet.shop.path("../forge/hold")).unwrap();
    temporal.start();
    fleet.serve();
    fleet.assert_delivered(&temporal, &task);
    machine.assert_comes_clean();
}

#[test]
fn an_escalation_waits_with_no_worker_and_goes_on_elsewhere() {
    let mut temporal = Temporal::new();
    let fleet = Fleet::new(&temporal);
    let (shop, first, second) = (&fleet.shop, fleet.machine(), fleet.machine());
    shop.user_policy("[notify]\ncommand = ['sh', '-c', 'echo $COFFERDAM_ID >> notified']\n");
    let agent = format!(
        "if grep -q 'leave CI alone'; then rm -r .github; else {CHANGE_CI}; {FIX}; rm -r docs; echo flat > docs; fi"
    );
    let worker = first.worker(&[]);
    let [approved, rejected, cancelled, withdrawn] = [(); 4].map(|()| shop.fix(&agent, &[]).ends_with(0).json());
    first.assert_comes_clean();
    drop(worker);
    wait_until("a person was told of each, once", || shop.host("cat ~/notified | wc -l") == "4\n");
    shop.cofferdam(&["review", text(&approved["escalation"])]).ends_with(0).says("+on: push");

    temporal.kill();
    shop.cofferdam(&["approve", text(&approved["escalation"])]).ok();
    temporal.start();
    shop.cofferdam(&["reject", text(&rejected["escalation"]), "--note", "leave CI alone"]).ok();
    assert_eq!(shop.task("cancel", &cancelled).ends_with(0).json()["state"], "cancelled");
    shop.cofferdam(&["approve", text(&cancelled["escalation"])]).ends_with(2);
    let signal = format!("workflow signal --name ruled --workflow-id cofferdam-{}", text(&withdrawn["id"]));
    assert!(temporal.command(&signal).output().unwrap().status.success());

    let _worker = second.worker(&[]);
    let [approved, rejected] = [approved, rejected].map(|task| fleet.until(&task, "succeeded"));
    let rest = "A\tdocs\nD\tdocs/guide/more.md\nD\tdocs/guide/start.md\nM\tsrc/cart.py\n";
    assert_eq!(shop.changed_by(&approved), format!("A\t.github/workflows/ci.yml\n{rest}"));
    let receipt = shop.artefact(&approved, "receipt");
    assert!(receipt.contains("approved by") && receipt.contains("- `sh check.sh`"), "{receipt}");
    assert_eq!(shop.changed_by(&rejected), rest);
    // A signal is no approval, and Temporal's own cancellation counts.
    assert_eq!(fleet.now(&withdrawn)["state"], "waiting");
    let cancel = format!("workflow cancel --workflow-id cofferdam-{}", text(&withdrawn["id"]));
    assert!(temporal.command(&cancel).output().unwrap().status.success());
    fleet.until(&withdrawn, "cancelled");
    [approved, rejected, cancelled, withdrawn].iter().for_each(|task| assert_completed(&temporal, task));
    second.assert_comes_clean();
}

#[test]
fn cancelling_ends_the_agent_or_the_evidence_on_its_worker() {
    let temporal = Temporal::new();
    let fleet = Fleet::new(&temporal);
    for variable in ["IN_AGENT", "IN_EVIDENCE"] {
        let (task, machine) = (fleet.queue(AGENT), fleet.machine());
        let (_worker, sleep) = machine.stalled(variable);
        let task = fleet.shop.task("cancel", &task).ends_with(0).json();
        assert_eq!((text(&task["state"]), &task["branch"]), ("cancelled", &Value::Null));
        assert!(!is_running(&sleep));
        assert_eq!(told(&fleet.shop, &task, "step").last().unwrap(), "clean-up");
        assert_completed(&temporal, &task);
        machine.assert_comes_clean();
    }
}

#[test]
fn temporal_is_reached_by_tls_with_a_certificate_on_each_side() {
    const PREPARE: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
        openssl req -x509 $key -subj /CN=own -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key \
          -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:temporal.test";
    const FRONT: &str = "const [fs, net, tls] = ['fs', 'net', 'tls'].map(require);
        const [ca, cert, key] = ['ca.pem', 'own.pem', 'own.key'].map((name) => fs.readFileSync(name));
        tls.createServer({ ca, cert, key, requestCert: true, ALPNProtocols: ['h2'] }, (near) => {
          const far = net.connect(process.argv[2], '127.0.0.1');
          near.on('error', () => far.destroy()).pipe(far).on('error', () => near.destroy()).pipe(near);
        }).listen(process.env.PORT, '127.0.0.1');";
    let temporal = Temporal::new();
    let front = Server::start(&[("front.js", FRONT)], PREPARE, &format!("exec node front.js {}", temporal.port));
    let fleet = Fleet::with(&temporal, |shop| {
        for (name, file) in [("SERVER_CA_CERT", "ca.pem"), ("CLIENT_CERT", "own.pem"), ("CLIENT_KEY", "own.key")] {
            shop.write(&format!("../{file}"), front.read(file));
            shop.env.insert(format!("TEMPORAL_TLS_{name}_PATH"), shop.home.join(file).into());
        }
        shop.env.insert("TEMPORAL_TLS_SERVER_NAME".into(), "temporal.test".into());
        shop.env.insert("TEMPORAL_ADDRESS".into(), format!("127.0.0.1:{}", front.port).into());
    });
    let machine = fleet.machine();
    machine.0.shell("TEMPORAL_TLS_SERVER_NAME=other.test cofferdam worker").ends_with(2).says("certificate");
    let nowhere = format!("TEMPORAL_ADDRESS=127.0.0.1:{} cofferdam worker", free_port());
    machine.0.shell(&nowhere).ends_with(2).says("cannot use Temporal");
    let _worker = machine.worker(&[]);
    fleet.assert_delivered(&temporal, &fleet.queue(AGENT));
}
