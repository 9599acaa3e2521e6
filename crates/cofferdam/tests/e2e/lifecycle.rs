//! Stopping, pausing, forking, expiring and limiting sandboxes.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{OWN_ERROR, Shop, is_running, unique_sleep, wait_until};

fn state(shop: &Shop) -> String {
    shop.cofferdam(&["sandbox", "list", "--json"]).json()["sandboxes"][0]["state"].as_str().unwrap().to_owned()
}

fn keeper(shop: &Shop) -> Pid {
    let mark = format!("__keeper\0{}\0default\0", shop.repo.display());
    let is_keeper =
        |entry: &fs::DirEntry| fs::read_to_string(entry.path().join("cmdline")).is_ok_and(|line| line.ends_with(&mark));
    let entry = fs::read_dir("/proc").unwrap().flatten().find(is_keeper).unwrap();
    Pid::from_raw(entry.file_name().to_str().unwrap().parse().unwrap())
}

#[test]
fn a_stage_survives_a_stop_and_a_dead_keeper() {
    let shop = Shop::new();
    let sleep = unique_sleep();
    shop.stage("echo one > state.txt").ok();
    shop.cofferdam(&["sandbox", "stop"]).ok();
    let run = shop.begin(&[], &format!("echo two >> state.txt; echo x > new.txt; echo ready; {sleep}"));
    kill(keeper(&shop), Signal::SIGKILL).unwrap();
    run.finish().ends_with(137);
    wait_until("its processes are gone", || !is_running(&sleep));
    assert_eq!(shop.stage("cat state.txt").ok(), "one\ntwo\n");
    shop.cofferdam(&["apply"]).ok();
    assert!(shop.exists("new.txt"));
}

#[test]
fn a_stage_that_was_mounted_when_the_machine_went_down_is_called_suspect() {
    let shop = Shop::new();
    shop.stage("echo one > state.txt").ok();
    shop.cofferdam(&["sandbox", "stop"]).ok();
    assert_eq!(shop.cofferdam(&["diff"]).stderr, "");
    shop.host("echo an earlier boot > ~/.local/state/cofferdam/workspaces/*/sandboxes/default/keeper.lock");
    shop.stage("true").ok();
    shop.cofferdam(&["diff"]).says("machine went down");
}

#[test]
fn a_fork_is_independent_and_removal_names_what_it_drops() {
    let shop = Shop::new();
    shop.stage("echo one > state.txt; rm README.md; rm -r docs; mkdir docs").ok();
    shop.cofferdam(&["sandbox", "fork", "second"]).ok();
    shop.cofferdam(&["sandbox", "fork", "second"]).ends_with(2).says("exists");
    shop.run(&["--sandbox", "second"], "test ! -e README.md; test ! -e docs/guide; echo two >> state.txt").ok();
    assert_eq!(shop.stage("cat state.txt").ok(), "one\n");
    shop.cofferdam(&["sandbox", "remove"]).ends_with(0).says("has not landed");
    shop.cofferdam(&["apply", "--sandbox", "second"]).ok();
    assert_eq!(shop.host("cat state.txt; ls docs"), "one\ntwo\n");
    shop.cofferdam(&["sandbox", "remove", "--sandbox", "second"]).ok();
    shop.cofferdam(&["diff", "--sandbox", "second"]).ends_with(2).says("no sandbox named");
}

#[test]
fn pausing_freezes_processes_until_a_resume_or_the_next_command() {
    let shop = Shop::new();
    let sleep = unique_sleep();
    shop.transact(&format!("{sleep} >/dev/null 2>&1 &")).ok();
    let is_frozen = || shop.host(&format!("ps -o stat= -p $(pgrep -fx '{sleep}')")).starts_with('T');
    wait_until("it has started", || shop.shell(&format!("pgrep -fx '{sleep}'")).status == 0);
    for resume in [&["sandbox", "resume"][..], &["run", "true"]] {
        shop.cofferdam(&["sandbox", "pause"]).ok();
        wait_until("it is frozen", is_frozen);
        assert_eq!(state(&shop), "paused");
        shop.cofferdam(resume).ok();
        assert!(!is_frozen());
    }
}

#[test]
fn an_expired_sandbox_loses_its_processes_and_keeps_its_work() {
    let shop = Shop::new();
    let sleep = unique_sleep();
    shop.run(&["--ttl", "2s"], &format!("echo x > new.txt; {sleep} >/dev/null 2>&1 &")).ok();
    wait_until("it expires", || state(&shop) == "expired");
    assert!(!is_running(&sleep));
    assert_eq!(shop.stage("cat new.txt").ok(), "x\n");
}

#[test]
fn an_idle_keeper_leaves() {
    let shop = Shop::new();
    shop.user_policy("[sandbox]\nidle = \"200ms\"\n");
    shop.transact("sleep 0.5").ok();
    wait_until("it is gone", || state(&shop) == "stopped");
}

#[test]
fn upkeep_removes_old_stages_only_if_they_hold_no_work() {
    let shop = Shop::new();
    for (name, script) in [("empty", "mkdir dist; touch dist/a"), ("work", "echo x > new.txt")] {
        shop.run(&["--sandbox", name], script).ok();
        shop.cofferdam(&["sandbox", "stop", "--sandbox", name]).ok();
    }
    shop.transact("echo '(' > broken.py");
    shop.host("cd ~/.local/state/cofferdam/workspaces/*/sandboxes; touch -d '90 days ago' */transactions/* *");
    shop.cofferdam(&["__chore", "default", "upkeep"]).ok();
    assert!(!shop.cofferdam(&["sandbox", "list"]).says("work").says("broken.py").stdout.contains("empty"));
}

#[test]
fn a_clone_hides_the_dirty_tree_and_lands_by_merging() {
    for place in ["", "git worktree add -q ../side; cd ../side"] {
        let shop = Shop::new();
        let script = format!(
            r#"{place}
            sed -i 's/^line 39$/user/' notes.txt; echo draft > draft.txt
            cofferdam run --clone -- sh -ec 'git status --porcelain; ! grep user notes.txt; sed -i "s/^line 2$/agent/" notes.txt
                mkdir dist; touch dist/a; git branch made-inside'
            cofferdam apply >&2; test ! -e dist; grep -v line notes.txt; git rev-parse -q --verify made-inside >&2
            cofferdam run --apply -- sh -c 'grep -v line notes.txt; ls dist'; cofferdam sandbox stop >&2"#
        );
        assert_eq!(shop.host(&script), "agent\nuser\nagent\na\n");
    }
}

#[test]
fn limits_end_a_command_and_name_themselves() {
    let shop = Shop::new();
    shop.user_policy("[sandbox]\nmax_memory = \"64MiB\"\nmax_processes = 20\nmax_staged = \"1MiB\"\n");
    shop.transact("python3 -c 'import time; x = b\"x\" * (200 << 20); time.sleep(600)'")
        .ends_with(137)
        .says("max_memory");
    let forks = shop.transact("exec python3 -c 'import os, time\nfor _ in range(50): os.fork() or time.sleep(600)\ntime.sleep(600)' 2>&-  >&-");
    assert_ne!(forks.status, 0);
    shop.cofferdam(&["sandbox", "stop"]).ok();
    shop.transact("head -c 3000000 /dev/zero > big.bin").ends_with(OWN_ERROR).says("max_staged");
    assert!(!shop.exists("big.bin"));
}

#[test]
fn doctor_runs_a_transaction_and_leaves_nothing_behind() {
    let shop = Shop::new();
    assert_eq!(shop.cofferdam(&["doctor", "--json"]).ends_with(0).json()["ok"], true);
    assert_eq!(shop.host("ls ~/.local/state/cofferdam/workspaces | grep -c doctor || true"), "0\n");
}

#[test]
fn listing_a_kept_change_does_not_make_it_younger() {
    let shop = Shop::new();
    shop.transact(crate::support::BREAK_CART).ends_with(crate::support::BLOCKED);
    let since = || shop.cofferdam(&["sandbox", "list", "--json"]).json().to_string();
    shop.host("find ~/.local/state -name work -prune -o -name about.json -exec touch -d 2020-02-02 {} +");
    assert!(since().contains("2020-02-02"), "{}", since());
}
