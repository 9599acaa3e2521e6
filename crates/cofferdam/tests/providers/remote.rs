//! What only the e2b provider does, or can have go wrong. The service is `cofferdam serve --e2b`.

use std::fs;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};

use crate::faults::{Fault, Proxy};
use crate::site::Site;
use crate::support::{Done, OWN_ERROR, fake_token, free_port, is_running, unique_sleep, wait_until};

const CREATE: &str = "POST /v2/sandboxes ";
const ALWAYS: usize = usize::MAX;

fn behind_a_proxy() -> (Site, Proxy) {
    let mut site = Site::new("e2b");
    let proxy = Proxy::before(&mut site);
    (site, proxy)
}

#[track_caller]
fn fails_cleanly(site: &Site, script: &str, reason: &str) -> Done {
    let before = site.shop.tree();
    let done = site.transact(script).ends_with(OWN_ERROR).says("the provider failed").says(reason);
    assert!(site.remote_states().is_empty() && site.shop.tree() == before);
    done
}

#[test]
fn nothing_ignored_hidden_or_secret_leaves_this_machine() {
    let (mut site, proxy) = behind_a_proxy();
    let (token, key) = (fake_token(), site.shop.env["E2B_API_KEY"].to_str().unwrap().to_owned());
    for path in [".env", "dist/built.js", "private/hidden.txt", "denied.txt"] {
        site.shop.write(path, &token);
    }
    site.shop.host(&format!("git remote add origin https://dev:{token}@git.test/shop; echo {token} >.git/credentials"));
    let hide = format!("hide = ['{}']\npass_env = ['E2B_API_KEY', 'COPY']", site.shop.path("private").display());
    site.shop.user_policy(&format!("[sandbox]\n{hide}\n[permissions]\ndeny = ['Read(denied.txt)']"));
    site.shop.env.insert("COPY".into(), format!("Bearer {key}").into());
    site.shop.env.insert("GITHUB_TOKEN".into(), token.clone().into());

    let listing = "ls -A | xargs; git log --format=%s; env; find /var/tmp/cofferdam -type f -exec cat {} +";
    let seen = site.stage(listing).says(".git .gitignore README.md docs notes.txt src\nstart\n").ok();
    assert!(!seen.contains(&token) && !seen.contains(&key));
    assert!(proxy.requests(&key).iter().all(|(_, request)| request.lines().next().unwrap().contains("/sandboxes")));
    site.shop.host(&format!("! grep -rqs {key} ~/.local/state"));
    let waiting = site.begin(&[], "echo ready; read -r");
    let (stand_in, _) = site.processes().into_iter().find(|(_, line)| line.contains("__e2b stand-in")).unwrap();
    assert!(!String::from_utf8_lossy(&fs::read(format!("/proc/{stand_in}/environ")).unwrap()).contains(&key));
    waiting.finish().ok();

    site.stage("git config core.pager less").says("git's settings are not taken back").ok();
    site.shop.cofferdam(&["apply"]).ok();
    assert!(site.shop.read(".git/config").contains(&token));
    fails_cleanly(&site, "echo mine >denied.txt", "denied.txt would replace something that was not sent");
    site.shop.host("git add denied.txt; git commit -qm denied");
    site.stage("test ! -e .git; test ! -e denied.txt").says("git's folder is not sent").ok();
}

#[test]
fn only_differences_travel_and_packages_stay_there() {
    let (site, proxy) = behind_a_proxy();
    let odd = format!("'{}/-a\nb'", "long".repeat(50));
    site.shop.host(&format!("head -c 9000000 /dev/urandom >noise.bin; mkdir {}; echo odd >{odd}", "long".repeat(50)));
    site.transact(&format!("cat {odd}; cp noise.bin copy.bin; mkdir node_modules; echo 1 >node_modules/a"))
        .says("odd")
        .ok();
    site.shop.host("cmp noise.bin copy.bin; test -s node_modules/a");
    proxy.mend();

    site.shop.host("rm -r docs notes.txt; echo file >docs; mkdir notes.txt; echo 2 >notes.txt/in; chmod +x README.md");
    let script = "cat node_modules/a docs notes.txt/in; test -x README.md; rm -r src docs; ln -s docs src; mkdir docs";
    assert_eq!(site.transact(&format!("{script}; touch docs/new")).ok(), "1\nfile\n2\n");
    site.shop.host("test -L src; test -e src/new");
    assert!(proxy.requests("POST /files").iter().map(|(_, request)| request.len()).sum::<usize>() < 100_000);
    site.shop.host("rm -r node_modules");
    site.stage("test ! -e node_modules").ok();
}

#[test]
fn bad_settings_and_a_policy_that_cannot_be_enforced_are_refused_before_any_request() {
    let (mut site, proxy) = behind_a_proxy();
    site.shop.cofferdam(&["doctor"]).says("set up for the template base");
    for (policy, reason) in [
        ("[network]\nallow = ['db.test:5432']", "db.test:5432"),
        ("[network]\nallow = ['*.corp.test']\ndeny = ['admin.corp.test']", "cannot deny \"admin.corp.test\""),
        ("[network]\nallow = ['api.test']\nroutes = { 'api.test:443' = '127.0.0.1:1' }", "`routes`"),
        ("[sandbox]\nmax_processes = 100", "`max_processes`"),
    ] {
        site.shop.user_policy(policy);
        site.stage("true").ends_with(OWN_ERROR).says("E2B cannot enforce this policy").says(reason);
    }
    site.shop.user_policy("");
    site.run(&["--mode", "workspace-write"], "true").ends_with(OWN_ERROR).says("needs a stage");
    for (name, value) in [
        ("E2B_API_KEY", ""),
        ("E2B_TEMPLATE_ID", ""),
        ("E2B_API_BASE_URL", "ftp://127.0.0.1:1"),
        ("E2B_REQUEST_TIMEOUT", "soon"),
    ] {
        let before = site.shop.env.insert(name.into(), value.into());
        site.stage("true").ends_with(OWN_ERROR).says(name);
        site.shop.cofferdam(&["doctor"]).says(name);
        site.shop.env.insert(name.into(), before.unwrap_or_default());
    }
    assert!(proxy.requests("").is_empty());

    site.shop.env.insert("E2B_API_KEY".into(), "the-wrong-key".into());
    fails_cleanly(&site, "true", "401");
    proxy.spoil(CREATE, 1, Fault::Answer(400, "", "\x1b[2J the-wrong-key is bad".into()));
    let said = fails_cleanly(&site, "true", "[the key] is bad").stderr;
    assert!(!said.contains('\x1b') && proxy.requests(CREATE).len() == 2);
    site.shop.env.insert("E2B_API_BASE_URL".into(), format!("http://127.0.0.1:{}", free_port()).into());
    fails_cleanly(&site, "true", "Connection refused");
    site.shop.cofferdam(&["sandbox", "remove", "--yes"]).ok();
}

#[test]
fn one_sandbox_is_made_however_often_it_is_asked_for() {
    let (mut site, proxy) = behind_a_proxy();
    let stop = |site: &Site| site.shop.cofferdam(&["sandbox", "stop"]);
    proxy.spoil(CREATE, 1, Fault::status(429, "Retry-After: 2\r\n"));
    proxy.spoil(CREATE, 2, Fault::LoseAnswer);
    site.stage("true").ok();
    let creates = proxy.requests(CREATE);
    assert!(creates.len() == 4 && creates[1].0 - creates[0].0 >= Duration::from_secs(2));
    assert!(site.remote_states().len() == 1 && proxy.requests("DELETE").is_empty());
    stop(&site).ok();
    proxy.mend();

    // Where the key has no effect, the twins are found in the list, page by page. Somebody else's is left alone.
    let service = site.service.as_ref().unwrap();
    let other = service.control("POST /v2/sandboxes", &[], r#"{"templateID": "base"}"#).json()["sandboxID"].take();
    proxy.spoil(CREATE, 3, Fault::LoseAnswerAndKey);
    proxy.spoil("GET /v2/sandboxes", 1, Fault::Rewrite("limit=100", "limit=1"));
    proxy.spoil("GET /v2/sandboxes", ALWAYS, Fault::Rewrite("metadata=", "ignored="));
    site.stage("true").ok();
    assert_eq!((proxy.requests("DELETE").len(), proxy.requests("nextToken").len()), (3, 1));
    stop(&site).ok();
    assert_eq!(service.control(&format!("DELETE /sandboxes/{}", other.as_str().unwrap()), &[], "").status, 204);
    proxy.mend();

    proxy.spoil(CREATE, ALWAYS, Fault::LoseAnswer);
    fails_cleanly(&site, "true", "cannot make a sandbox");
    proxy.mend();
    proxy.spoil(CREATE, 1, Fault::status(503, "Retry-After: 3600\r\n"));
    fails_cleanly(&site, "true", "try again in 3600s");
    proxy.mend();

    // What can't be killed now stays on record.
    proxy.spoil(CREATE, ALWAYS, Fault::LoseAnswer);
    proxy.spoil("GET /v2/sandboxes", ALWAYS, Fault::status(500, ""));
    site.stage("true").ends_with(OWN_ERROR);
    stop(&site).ends_with(2).says("stays on record");
    assert_eq!(site.remote_states().len(), 1);
    proxy.mend();
    stop(&site).ok();

    site.shop.env.insert("E2B_REQUEST_TIMEOUT".into(), "300ms".into());
    proxy.spoil(CREATE, ALWAYS, Fault::Stall);
    fails_cleanly(&site, "true", "E2B_REQUEST_TIMEOUT");
}

#[test]
fn a_stream_that_ends_early_loses_no_output_and_runs_nothing_twice() {
    let (site, proxy) = behind_a_proxy();
    for step in ["POST /files", r#""push""#, r#""run""#, r#""collect""#] {
        proxy.spoil(step, 1, Fault::LoseAnswer);
    }
    proxy.spoil("out%2E000000", 1, Fault::Cut(150));
    proxy.spoil(
        r#""follow""#,
        1,
        Fault::Answer(200, "", b"\0\0\0\0\x1d{\"event\":{\"start\":{\"pid\":1}}}\x02\0\0\0\x02{}".into()),
    );
    proxy.spoil(r#""follow""#, 6, Fault::Cut(200_000));
    let done = site.transact("echo once >>count; seq 200000; seq 5 >&2; exit 3").ends_with(3);
    assert!(done.stdout == site.shop.host("seq 200000") && done.stderr == "1\n2\n3\n4\n5\n");
    assert!(site.shop.read("count") == "once\n" && proxy.requests(r#""follow""#).len() > 3);
    proxy.mend();

    // What nobody will read is not fetched, whether the command still runs or has ended.
    site.shell("run -- sh -c 'head -c 200M /dev/zero; true' | head -c 1; exit ${PIPESTATUS[0]}").ok();
    site.shell("run -- seq 300000 | (sleep 2; head -1); ((PIPESTATUS[0] % 141 == 0))").ok();
    assert!(proxy.requests(r#""follow""#).len() < 8);

    proxy.spoil(r#""follow""#, ALWAYS, Fault::Cut(250));
    fails_cleanly(&site, "touch never; seq 1000", "cannot follow the command");
}

#[test]
fn a_command_sits_out_a_pause_that_breaks_its_stream() {
    let (site, proxy) = behind_a_proxy();
    let waiting = site.begin(&[], "echo ready; read -r; echo resumed");
    site.shop.cofferdam(&["sandbox", "pause"]).ok();
    proxy.hang_up();
    // Longer than all the attempts at a request would take.
    std::thread::sleep(Duration::from_secs(4));
    assert_eq!(site.remote_states(), ["paused"]);
    site.shop.cofferdam(&["sandbox", "resume"]).ok();
    assert_eq!(waiting.finish().ok(), "resumed\n");
    assert!(proxy.requests(r#""follow""#).len() > 1);
}

#[test]
fn a_failure_at_any_step_lands_nothing_and_leaves_no_sandbox() {
    let (site, proxy) = behind_a_proxy();
    site.stage("echo earlier >earlier.txt").ok();
    for step in ["POST /files", r#""push""#, r#""run""#, "ending", r#""collect""#, "out%2E000000"] {
        proxy.spoil(step, ALWAYS, Fault::status(500, ""));
        fails_cleanly(&site, "touch never", "injected");
        proxy.mend();
    }
    proxy.spoil("SendInput", 1, Fault::LoseAnswer);
    site.shell("echo once | run -- sh -c 'cat; sleep 600'").ends_with(OWN_ERROR).says("its input");
    proxy.mend();

    let forge = "mkdir -p ../forged/work; cd ../forged; touch gone work/{fine,evil}; tar -czPf parcel gone work/*";
    site.shop.host(&format!("{forge} --transform s,evil,../../escaped,"));
    proxy.spoil("out%2E000000", 1, Fault::Answer(200, "", fs::read(site.shop.path("../forged/parcel")).unwrap()));
    fails_cleanly(&site, "true", "no path in the workspace");
    fails_cleanly(&site, "touch never; mkfifo pipe", "pipe is no plain file");
    site.shop.user_policy("[sandbox]\nmax_staged = '1 MB'");
    fails_cleanly(&site, "truncate -s 50M zeros", "larger than");
    site.shop.cofferdam(&["diff"]).says("+earlier");
    site.transact("ln -s /etc/passwd door").ends_with(crate::support::BLOCKED).says("scope");
}

#[test]
fn the_end_of_either_side_is_noticed_by_the_other() {
    let (site, sleep) = (Site::new("e2b"), unique_sleep());
    let killed = site.begin(&[], &format!("echo ready; {sleep}"));
    kill(killed.pid(), Signal::SIGKILL).unwrap();
    wait_until("the remote command has ended", || !is_running(&sleep));

    let (service, doomed) =
        (site.service.as_ref().unwrap(), site.begin(&["--apply"], "touch never; echo ready; sleep 600"));
    let kill_remote = || {
        let id = service.sandboxes()[0]["sandboxID"].take();
        assert_eq!(service.control(&format!("DELETE /sandboxes/{}", id.as_str().unwrap()), &[], "").status, 204);
    };
    kill_remote();
    doomed.finish().ends_with(OWN_ERROR).says("was not found");
    assert!(!site.shop.exists("never"));

    site.stage("echo kept >kept.txt").ok();
    kill_remote();
    assert_eq!(site.stage("cat kept.txt").says("this is a new one").ok(), "kept\n");
}
