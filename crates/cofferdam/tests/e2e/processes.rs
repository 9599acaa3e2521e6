//! Signals, statuses, timeouts, and processes that run for a long time.

use nix::sys::signal::{Signal, kill};

use crate::support::{BLOCKED, Shop, TIMED_OUT, Underway, is_running, unique_sleep, wait_until};

/// Prints the name in each event of the current folder, as a dev server's watcher hears them.
const WATCH: &str = "python3 -u -c '
import ctypes, os, struct
libc = ctypes.CDLL(None)
events = libc.inotify_init()
libc.inotify_add_watch(events, b\".\", 0x8 | 0x80 | 0x200)
print(\"ready\")
while data := os.read(events, 4096):
    while data:
        length = struct.unpack_from(\"iIII\", data)[3]
        name, data = data[16:16 + length].rstrip(b\"\\0\").decode(), data[16 + length:]
        if name == \"stop\": exit()
        if not name.startswith(\".\"): print(name, open(name).read().strip() if os.path.exists(name) else \"gone\")
'";

#[test]
fn streams_folder_and_status_pass_through() {
    let shop = Shop::new();
    assert_eq!(
        shop.host("cd src; echo in | cofferdam run -- sh -c 'cat; pwd'"),
        format!("in\n{}/src\n", shop.repo.display())
    );
    shop.host("printf 'echo no shebang $1' > script; chmod +x script");
    assert_eq!(shop.cofferdam(&["run", "./script", "--help"]).ok(), "no shebang --help\n");
    shop.stage("kill -TERM $$").ends_with(143);
    shop.cofferdam(&["run", "--", "no-such-program"]).ends_with(127).says("not found");
    shop.cofferdam(&["run", "--", "./README.md"]).ends_with(126);
    assert_eq!(shop.host("cofferdam run -- yes | head -1; echo ${PIPESTATUS[0]}"), "y\n141\n");
}

#[test]
fn signals_reach_the_command() {
    let shop = Shop::new();
    for (signal, name) in [(Signal::SIGTERM, "TERM"), (Signal::SIGUSR1, "USR1"), (Signal::SIGHUP, "HUP")] {
        let mut run = shop.begin(
            &[],
            &format!("trap 'echo caught; exit 9' {name}; echo ready; while :; do sleep 0.05 || true; done"),
        );
        kill(run.pid(), signal).unwrap();
        assert_eq!(run.line(), "caught");
        run.finish().ends_with(9);
    }
}

#[test]
fn killing_its_own_process_group_stays_inside() {
    assert_eq!(Shop::new().host("cofferdam run -- sh -c 'kill -KILL 0' || echo survived $?"), "survived 137\n");
}

#[test]
fn a_timeout_ends_all_that_the_command_started_and_nothing_else() {
    let shop = Shop::new();
    let (own, other) = (unique_sleep(), unique_sleep());
    shop.transact(&format!("{other} >/dev/null 2>&1 &")).ok();
    let script = format!("echo half > half.txt; (setsid {own} &); kill -STOP $PPID; {own}");
    let report = shop.report(&["--apply", "--timeout", "2s"], &script, TIMED_OUT);
    assert_eq!((is_running(&own), is_running(&other), shop.exists("half.txt")), (false, true, false));
    shop.cofferdam(&["diff", "--id", report["id"].as_str().unwrap()]).says("+half");
}

#[test]
fn a_command_that_kills_its_warden_leaves_nothing_behind() {
    let shop = Shop::new();
    let sleep = unique_sleep();
    shop.transact(&format!("exec >/dev/null 2>&1; echo x > new.txt; {sleep} & kill -KILL $PPID; wait")).ends_with(137);
    wait_until("its processes are gone", || !is_running(&sleep));
    assert!(!shop.exists("new.txt"));
}

#[test]
fn a_server_outlives_its_command_and_serves_later_edits() {
    for flags in [&["--apply"][..], &[]] {
        let shop = Shop::new();
        shop.run(flags, "echo '# Shed' > README.md; python3 -m http.server 8123 --bind 127.0.0.1 >/dev/null 2>&1 &")
            .ok();
        let fetch = "exec 3<>/dev/tcp/127.0.0.1/8123; printf 'GET /README.md HTTP/1.0\\r\\n\\r\\n' >&3; tail -1 <&3";
        let serves = |title: &str| wait_until(title, || shop.transact(fetch).stdout == format!("# {title}\n"));
        serves("Shed");
        shop.cofferdam(&["apply"]).ok();
        shop.transact("sed -i s/Shed/Store/ README.md").ok();
        serves("Store");
        shop.host("sed -i s/Store/Market/ README.md");
        serves("Market");
        shop.transact("pkill -f 'http[.]server'").ok();
        wait_until("the sandbox is idle", || shop.cofferdam(&["sandbox", "list"]).ok().trim_end().ends_with("idle"));
        assert_eq!(shop.read("README.md"), "# Market\n");
    }
}

#[test]
fn a_watcher_hears_each_kind_of_edit_and_none_of_them_becomes_its_change() {
    let shop = Shop::new();
    let mut watcher = shop.begin(&["--apply"], WATCH);
    for (edit, heard) in [
        ("echo one > README.md", "README.md one"),
        ("echo two > ../saved; mv ../saved README.md", "README.md two"),
        ("cofferdam run --apply -- sh -c 'echo three > new.txt'", "new.txt three"),
        ("rm notes.txt", "notes.txt gone"),
        ("echo four > notes.txt", "notes.txt four"),
    ] {
        shop.host(edit);
        while watcher.line() != heard {}
    }
    shop.host("touch stop");
    let before = shop.tree();
    assert_eq!(watcher.finish().ends_with(0).stderr, "");
    assert_eq!(shop.tree(), before);
    shop.cofferdam(&["undo"]).says("echo three");
}

#[test]
fn what_a_background_process_writes_lands_once_it_has_gone_quiet() {
    let shop = Shop::new();
    let sleep = unique_sleep();
    let writer = format!(
        "for n in 1 2; do until [ -e /tmp/$n ]; do sleep 0.02; done; echo $n >> out.txt; done; mkdir dist; echo x > dist/a; exec {sleep}"
    );
    shop.transact(&format!("({writer}) >/dev/null 2>&1 &")).ok();
    for (go, expected) in [("touch /tmp/1", "1\n"), ("touch /tmp/2", "1\n2\n")] {
        shop.transact(go).ok();
        wait_until(expected, || shop.exists("out.txt") && shop.read("out.txt") == expected);
    }
    shop.cofferdam(&["sandbox", "stop"]).ok();
    assert!(shop.exists("dist/a") && !is_running(&sleep));
    assert_eq!(shop.cofferdam(&["sandbox", "list"]).ok(), "default  stopped\n");
}

#[test]
fn a_stage_can_be_applied_while_a_command_is_still_working_on_it() {
    let shop = Shop::new();
    let agent = shop.begin(&[], "echo one > work.txt; echo ready; read; echo two >> work.txt");
    assert_eq!(shop.stage("cat work.txt").ok(), "one\n");
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.read("work.txt") + &shop.cofferdam(&["diff"]).ok(), "one\n");
    agent.finish().ok();
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.read("work.txt"), "one\ntwo\n");
}

#[test]
fn discarding_ends_the_processes_on_that_stage() {
    let shop = Shop::new();
    let run = shop.begin(&[], "echo x > new.txt; echo ready; read");
    shop.cofferdam(&["discard"]).ok();
    run.finish().ends_with(137).says("discarded");
    shop.stage("test ! -e new.txt").ok();
}

#[test]
fn parallel_transactions_are_judged_apart() {
    let shop = Shop::new();
    let script = |n: usize| {
        format!("echo 'x = {}' > m{n}.py; echo ready; read; test $(ls m*.py | wc -l) -ge 1", ["", "1"][n % 2])
    };
    let mut runs: Vec<Underway> =
        (0..12).map(|n| Underway::start(&mut shop.run_command(&["--apply"], &script(n)))).collect();
    runs.iter_mut().for_each(|run| assert_eq!(run.line(), "ready"));
    runs.iter_mut().for_each(Underway::proceed);
    assert_eq!(runs.into_iter().map(|run| run.finish().status).collect::<Vec<_>>(), [BLOCKED, 0].repeat(6));
    assert_eq!((0..12).map(|n| shop.exists(&format!("m{n}.py"))).collect::<Vec<_>>(), [false, true].repeat(6));
}

#[test]
fn a_transaction_inherits_nothing_from_one_that_only_read() {
    let shop = Shop::new();
    shop.transact("cat README.md; test ! -e new.txt").ok();
    shop.host("echo saved > ../saved; mv ../saved README.md; echo new > new.txt");
    assert_eq!(shop.transact("cat README.md new.txt; chmod 500 .").ok(), "saved\nnew\n");
    shop.run(&["--apply", "--scope", "src/**"], "test -w .").ok();
    shop.transact("true").ok();
    shop.host("cp -a . ../copy; cd ..; rm -rf shop; mv copy shop; echo replaced > shop/new.txt");
    assert_eq!(shop.transact("cat new.txt; echo x > other.txt").ok(), "replaced\n");
    assert!(shop.exists("other.txt"));
}

#[test]
fn the_repository_can_be_cloned_inside() {
    let shop = Shop::new();
    shop.transact("git clone -q . copy; git clone -q . /tmp/copy; ln README.md linked").ok();
    assert_eq!(shop.host("cd copy; git fsck; git status --porcelain; git log --format=%s"), "start\n");
}

#[test]
fn any_program_can_rename_a_folder() {
    let shop = Shop::new();
    shop.host("mkdir -p docs/locked other; echo x > docs/locked/a; chmod 555 docs/locked; touch other/full");
    shop.transact("git mv docs/guide docs/a").ok();
    let script = "python3 -c \"
import ctypes, errno, os
try: os.rename('docs', 'other')
except OSError as error: print(errno.errorcode[error.errno])
os.rename('docs/', 'moved', src_dir_fd=os.open('.', 0))
print(ctypes.CDLL(None).renameat2(-100, b'src', -100, b'other', 2))\"";
    assert_eq!(shop.transact(script).ok(), "ENOTEMPTY\n0\n");
    let expected = "555\nmoved/a/more.md\nmoved/a/start.md\nmoved/locked/a\nother/cart.py\nsrc/full\n";
    assert_eq!(shop.host("test ! -e docs; stat -c %a moved/locked; find moved other src -type f | sort"), expected);
}
