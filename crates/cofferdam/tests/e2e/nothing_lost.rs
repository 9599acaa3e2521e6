//! No edit of the user's is lost, whenever it is made.

use rustix::fs::inotify;

use crate::support::{BLOCKED, CART, Shop, Underway, wait_until};

const USER_EDIT: &str = "sed -i 's/^line 39$/user/' notes.txt";
const AGENT_EDIT: &str = "sed -i 's/^line 2$/agent/' notes.txt";

#[test]
fn an_edit_made_meanwhile_is_merged_even_if_committed() {
    let shop = Shop::new();
    shop.stage(AGENT_EDIT).ok();
    shop.host(&format!("{USER_EDIT}; chmod +x notes.txt; git commit -qam user"));
    shop.stage("echo later >> notes.txt.bak").ok();
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.host("test -x notes.txt; grep -v line notes.txt"), "agent\nuser\n");
}

/// A transaction that has run `first`, on a tree with an uncommitted line, and will run `then`.
fn with_a_draft(first: &str, then: &str) -> (Shop, Underway) {
    let shop = Shop::new();
    shop.host("sed -i '20i draft' notes.txt");
    let readers = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&readers, shop.path("notes.txt"), inotify::WatchFlags::CLOSE_NOWRITE).unwrap();
    let script = format!("echo ready; read; {first}; echo next; read; {then}; echo last; read");
    let mut command = shop.begin(&["--apply"], &script);
    wait_until("the census has read the file", || rustix::io::read(&readers, &mut [0; 256]).is_ok());
    command.proceed();
    assert_eq!(command.line(), "next");
    (shop, command)
}

#[test]
fn an_uncommitted_line_that_the_user_takes_back_during_the_command_stays_gone() {
    let (shop, mut command) = with_a_draft(AGENT_EDIT, "true");
    shop.host("sed -i /draft/d notes.txt");
    command.proceed();
    command.finish().ok();
    assert_eq!(shop.host("grep -v line notes.txt"), "agent\n");
}

#[test]
fn a_staged_file_that_lacks_an_uncommitted_line_is_not_merged_with_a_save() {
    for (then, before, after) in
        [("sed -i /draft/d notes.txt", "true", USER_EDIT), (AGENT_EDIT, "git stash", "git stash pop")]
    {
        let (shop, mut command) = with_a_draft("true", then);
        shop.host(before);
        command.proceed();
        assert_eq!(command.line(), "last");
        shop.host(after);
        let saved = shop.read("notes.txt");
        command.finish().ends_with(BLOCKED).says("merge-conflict");
        assert_eq!(shop.read("notes.txt"), saved);
    }
}

#[test]
fn edits_that_do_not_merge_refuse_the_whole_landing() {
    for (agent, user) in [
        (AGENT_EDIT, "sed -i 's/^line 2$/user/' notes.txt"),
        (AGENT_EDIT, "rm notes.txt"),
        ("rm notes.txt", USER_EDIT),
        ("echo agent > new.txt", "echo user > new.txt"),
        ("rm -r docs/guide; echo x > docs/guide", "echo mine > docs/guide/mine.md"),
        ("echo x > docs/guide/new.md", "mv docs/guide ../elsewhere; ln -s ../../elsewhere docs/guide"),
    ] {
        let shop = Shop::new();
        shop.stage(&format!("{agent}; echo x > also.txt")).ok();
        shop.host(user);
        let before = shop.tree();
        shop.cofferdam(&["apply"]).ends_with(1).says("merge-conflict").says("`discard` the stage");
        assert_eq!(shop.tree(), before, "{agent}");
        shop.cofferdam(&["diff"]).says("also.txt");
    }
}

#[test]
fn the_merged_result_is_what_gets_judged() {
    let shop = Shop::new();
    shop.host(r"printf '[a]\nx = 1\n\n\n\n\n[b]\ny = 1\n' > settings.toml");
    shop.stage(r"sed -i '1i [c]' settings.toml").ok();
    shop.host("echo '[c]' >> settings.toml");
    shop.cofferdam(&["apply"]).ends_with(1).says("syntax");
}

#[test]
fn a_command_that_writes_back_what_it_read_earlier_reverts_nothing() {
    // The second script listens for file events, so the user's edit is also written into its stage.
    for prelude in ["", "tail -f README.md >/dev/null & trap 'kill $!' EXIT; sleep 0.3;"] {
        let shop = Shop::new();
        let script = format!(
            "{prelude} old=$(cat notes.txt); echo ready; read; sleep 0.3; echo \"$old\" > notes.txt; {AGENT_EDIT}"
        );
        let run = shop.begin(&["--apply"], &script);
        shop.host(&format!("{USER_EDIT}; git commit -qam user"));
        run.finish().ok();
        assert_eq!(shop.host("grep -v line notes.txt"), "agent\nuser\n");
    }
}

#[test]
fn an_untracked_file_that_both_sides_write_during_the_command_is_a_conflict() {
    let shop = Shop::new();
    shop.write("draft.txt", "one\n");
    let run = shop.begin(&["--apply"], "old=$(cat draft.txt); echo ready; read; echo \"$old, agent\" > draft.txt");
    shop.write("draft.txt", "one\nuser\n");
    run.finish().ends_with(BLOCKED).says("merge-conflict");
    assert_eq!(shop.read("draft.txt"), "one\nuser\n");
}

#[test]
fn an_edit_just_before_the_command_is_its_base() {
    let shop = Shop::new();
    shop.host(
        "for n in $(seq 30); do echo user >> draft.txt; cofferdam run --apply -- sh -c 'echo agent >> draft.txt'; done",
    );
    assert_eq!(shop.read("draft.txt"), "user\nagent\n".repeat(30));
}

#[test]
fn a_file_that_the_user_deletes_during_the_command_does_not_come_back_unnoticed() {
    let shop = Shop::new();
    let run = shop.begin(&["--apply"], &format!("{AGENT_EDIT}; echo ready; read"));
    shop.host("rm notes.txt");
    run.finish().ends_with(BLOCKED).says("was deleted");
}

#[test]
fn a_file_added_to_a_folder_that_the_command_deletes_survives() {
    let shop = Shop::new();
    let run = shop.begin(&[], "rm -r docs; echo ready; read");
    shop.write("docs/guide/during.md", "mine\n");
    run.finish().ok();
    shop.write("docs/after.md", "mine\n");
    shop.stage("true").ok();
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.host("find docs -type f | sort"), "docs/after.md\ndocs/guide/during.md\n");
}

#[test]
fn a_file_that_a_deletion_hid_is_not_overwritten() {
    let shop = Shop::new();
    shop.stage("rm -r docs").ok();
    shop.write("docs/new.md", "user\n");
    shop.stage("mkdir docs; echo agent > docs/new.md").ok();
    shop.cofferdam(&["apply"]).ends_with(1).says("docs/new.md");
}

#[test]
fn no_save_of_a_busy_editor_is_lost() {
    let shop = Shop::new();
    shop.host(
        "(for n in $(seq 400); do echo save $n >> notes.txt; sleep 0.002; done) &
         for n in $(seq 2 2 30); do cofferdam run --apply -- sed -i \"s/^line $n$/agent/\" notes.txt 2>/dev/null || true; done; wait",
    );
    assert_eq!(shop.host("grep save notes.txt"), (1..=400).map(|n| format!("save {n}\n")).collect::<String>());
}

#[test]
fn what_a_leftover_process_writes_is_judged_by_itself() {
    let shop = Shop::new();
    shop.transact("exec 3>> src/cart.py; echo '# ok' >&3; (until [ -e /tmp/go ]; do sleep 0.02; done; echo 'def f(:' >&3) >/dev/null 2>&1 &")
        .ok();
    shop.transact("touch /tmp/go").ok();
    wait_until("the next command tells of it", || shop.transact("true").stderr.contains("background process"));
    assert_eq!(shop.read("src/cart.py"), format!("{CART}# ok\n"));
}

#[test]
fn an_edit_survives_while_a_background_write_cannot_be_sealed() {
    let shop = Shop::new();
    let writer = "until [ -e ~/go ]; do sleep 0.02; done; echo agent >> notes.txt";
    shop.transact(&format!("({writer}; exec {}) >/dev/null 2>&1 &", crate::support::unique_sleep())).ok();
    let failed_chores = || {
        let log = shop.host("cat ~/.local/state/cofferdam/workspaces/*/sandboxes/default/keeper.log");
        log.matches("cofferdam.toml").count()
    };
    let await_failures = |more: usize| {
        let wanted = failed_chores() + more;
        crate::support::wait_until("a chore has failed", || failed_chores() >= wanted);
    };
    shop.host("echo '[broken' > cofferdam.toml; touch ~/go");
    let staged = "grep -rqsx agent ~/.local/state/cofferdam/workspaces/*/sandboxes/default/transactions";
    crate::support::wait_until("the write is staged", || shop.shell(staged).status == 0);
    shop.host("sed -i '1s/.*/user/' notes.txt");
    await_failures(2);
    shop.host("rm cofferdam.toml");
    crate::support::wait_until("it has landed", || shop.read("notes.txt").ends_with("agent\n"));
    assert!(shop.read("notes.txt").starts_with("user\n"));
}

#[test]
fn a_database_that_a_server_has_open_is_not_replaced_under_it() {
    const QUERY: &str = "python3 -c \"import sqlite3; db = sqlite3.connect('dev.db')
print(*db.execute('select count(*) from t').fetchone()); db.close()\"";
    const SERVER: &str = "python3 -u -c \"import sqlite3; db = sqlite3.connect('dev.db', isolation_level=None)
db.execute('insert into t values (2)'); print('ready'); input(); db.execute('insert into t values (3)'); db.close()\"";
    for is_on_host in [true, false] {
        let shop = Shop::new();
        shop.host(
            "python3 -c \"import os, sqlite3; db = sqlite3.connect('dev.db', isolation_level=None)
db.executescript('pragma journal_mode=wal; create table t(a); insert into t values (1)'); os._exit(0)\"",
        );
        let mut server = match is_on_host {
            true => Underway::start(shop.command("bash").args(["-c", SERVER])),
            false => Underway::start(&mut shop.run_command(&["--apply"], SERVER)),
        };
        assert_eq!(server.line(), "ready");
        shop.transact(QUERY).ends_with(BLOCKED).says("dev.db is a database that another process has open");
        server.finish().ok();
        assert_eq!(shop.transact(QUERY).ok(), "3\n");
    }
}
