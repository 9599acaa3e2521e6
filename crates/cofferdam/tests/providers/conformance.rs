//! What every provider must do alike.

use nix::sys::signal::{Signal, kill};

use crate::site::Site;
use crate::support::{BLOCKED, BREAK_CART, CART, TIMED_OUT, fake_token, wait_until};

/// Succeeds if the process whose id is in `/tmp/pid` lives.
const IS_ALIVE: &str = "grep -q '^State:.[RSD]' /proc/$(</tmp/pid)/status";
const LINGER: &str = "sleep 3600 </dev/null >/dev/null 2>&1 & echo $! >/tmp/pid";

pub fn streams_and_endings(site: Site) {
    site.stage("true").ok();
    let done = site.stage("echo out; echo err >/dev/stderr; exit 7").ends_with(7);
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("out\n", "err\n"));
    assert_eq!(site.shell("run -- sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1").ok(), "1\n2\n3\n");
    site.shell("head -c 3000000 /dev/urandom >../noise; cat ../noise | run -- cat | cmp - ../noise").ok();
    assert_eq!(site.shell("run -- yes | head -1; echo ${PIPESTATUS[0]}").ok(), "y\n141\n");
    let surroundings = r#"cd docs; umask 027; WORD=$'a b\n\xff' run -- bash -c 'printf "%q " "$WORD" "$@" ${PWD##*/} $(umask)' - '' \*"#;
    assert_eq!(site.shell(surroundings).ok(), r"$'a b\n\377' '' \* docs 0027 ");

    site.shell("run -- no-such-program").ends_with(127).says("no-such-program: command not found");
    site.shell("run -- ./README.md").ends_with(126);
    site.stage("kill -TERM $$").ends_with(143);
    let mut trapping = site.begin(&[], "trap 'echo caught; exit 9' TERM; echo ready; while :; do sleep 0.1; done");
    kill(trapping.pid(), Signal::SIGTERM).unwrap();
    assert_eq!(trapping.line(), "caught");
    trapping.finish().ends_with(9);

    let on_terminal =
        format!("stty rows 31 cols 97; cofferdam run --provider {} -- sh -c 'tty -s && stty size'", site.provider);
    site.shop.write("../on-terminal", on_terminal);
    let on_terminal = site.shop.shell("script -qec 'sh ../on-terminal' /dev/null");
    if site.is_remote() {
        on_terminal.ends_with(1)
    } else {
        on_terminal.ends_with(0).says("31 97")
    };

    let slow =
        site.begin(&["--apply", "--timeout", "15s"], &format!("setsid {LINGER}; echo half >half; echo ready; wait"));
    slow.finish().ends_with(TIMED_OUT);
    assert!(!site.shop.exists("half"));
    site.shop.cofferdam(&["diff", "--id", &site.kept()]).says("+half");
    site.stage(&format!("test -s /tmp/pid; ! {IS_ALIVE}")).ok();
}

pub fn changes(site: Site) {
    let script = "echo new >'a b.txt'; echo more >>notes.txt; rm README.md; ln -s notes.txt link; chmod +x src/cart.py
                  git mv docs/guide docs/manual; mkdir -p deep/er; cp -p notes.txt deep/er";
    let (before, plain) = (site.shop.tree(), crate::support::Shop::new());
    plain.host(script);
    site.stage(script).ok();
    assert_eq!(site.shop.tree(), before);
    let folder = if site.is_remote() { "/var/tmp/cofferdam/0/work".as_ref() } else { site.shop.repo.as_path() };
    assert_eq!(site.stage("cat 'a b.txt'; pwd").ok(), format!("new\n{}\n", folder.display()));
    let read_only = site.run(&["--mode", "read-only"], "cat 'a b.txt'; touch other").says("new");
    if site.is_remote() {
        read_only.says("dropped")
    } else {
        read_only.ends_with(1)
    };
    site.stage("test ! -e other").ok();

    // A transaction sees the tree, with the user's latest edit and without that stage.
    site.shop.write("src/later.py", "LATER = 1\n");
    site.transact("test ! -e link; git add src/later.py; git commit -qm later").ok();
    assert_eq!(site.shop.host("git log -1 --format=%s; git status --short"), "later\n");
    plain.write("src/later.py", "LATER = 1\n");
    site.shop.cofferdam(&["apply"]).ok();
    assert_eq!(site.shop.tree(), plain.tree());

    site.transact(&format!("echo fine >fine.txt; {BREAK_CART}")).ends_with(BLOCKED).says("syntax");
    assert!(site.shop.read("src/cart.py") == CART && !site.shop.exists("fine.txt"));
    site.run(&["--amend", &site.kept()], "sed -i 's/items:/items):/' src/cart.py").ok();
    assert_eq!(site.shop.read("fine.txt"), "fine\n");

    site.shell("run --apply -- sh -c 'echo 1 >one' & run --apply -- sh -c 'echo 2 >two'; wait $!").ok();
    assert_eq!(site.shop.read("one") + &site.shop.read("two"), "1\n2\n");

    site.shop.cofferdam(&["sandbox", "stop"]).ok();
    site.shop.write("uncommitted", "");
    site.run(&["--clone", "--apply"], "test ! -e uncommitted; echo cloned >cloned").ok();
    assert_eq!(site.shop.read("cloned"), "cloned\n");
}

pub fn confinement(mut site: Site) {
    let token = fake_token();
    let (port, seen) = site.serve(&token);
    site.shop.write("../.ssh/id_ed25519", "secret");
    site.shop.write("../plain", "visible\n");
    let seen_of_home = site.stage("cat ~/plain || :; test ! -e ~/.ssh; test ! -e ~/.local/state/cofferdam").ok();
    assert_eq!(seen_of_home, if site.is_remote() { "" } else { "visible\n" });
    site.stage("echo changed >~/plain; echo new >~/new");
    assert!(site.shop.read("../plain") == "visible\n" && !site.shop.exists("../new"));
    assert_eq!(site.stage("id -u").ok(), site.shop.host("id -u"));

    let get = |host: &str| {
        let request = format!("GET / HTTP/1.0\\r\\nHost: {host}\\r\\nX-Api-Key: $API_TOKEN\\r\\n\\r\\n");
        format!("exec 3<>/dev/tcp/{host}/80; printf \"{request}\" >&3; cat <&3")
    };
    let refused = site.stage(&get("other.test")).ends_with(1);
    assert!(site.is_remote() || refused.stderr.contains("refused other.test"), "{refused:?}");
    site.stage(&format!("exec 3<>/dev/tcp/127.0.0.1/{port}")).ends_with(1);
    assert_eq!(*seen.lock().unwrap(), "");
    site.run(&["--allow-host", "other.test"], &get("other.test")).says("hello");
    site.stage(&get("other.test")).ends_with(1);
    if site.is_remote() {
        // Credentials and git's relay need the proxy on this machine.
        let inside = site.stage(&format!("env; {}", get("api.test"))).says("hello").ok();
        return assert!(!inside.contains("API_TOKEN") && !seen.lock().unwrap().contains(&token));
    }
    assert!(seen.lock().unwrap().ends_with("cofferdam-API_TOKEN-placeholder\n"));
    let inside = site.stage(&format!("env; test -s $SSL_CERT_FILE; {}", get("api.test"))).says("hello").ok();
    assert!(!inside.contains(&token) && seen.lock().unwrap().contains(&token));

    site.shop.host("git init -q --bare ~/.ssh/shop.git; git remote add origin ~/.ssh/shop.git");
    site.shop.user_policy(&(site.shop.read("../.config/cofferdam/policy.toml") + "\n[git]\nremotes = ['origin']"));
    site.stage("git push -q origin main").ok();
    assert_eq!(site.shop.host("git -C ~/.ssh/shop.git log --format=%s main"), "start\n");
}

pub fn lifecycle(site: Site) {
    let sandbox = |verb| site.shop.cofferdam(&["sandbox", verb]).ok();
    site.stage(&format!("echo kept >kept.txt; {LINGER}")).ok();
    let waiting = site.begin(&[], "echo ready; read -r; echo resumed");
    sandbox("pause");
    assert_eq!(site.status()["state"], "paused");
    assert_eq!(site.remote_states() == ["paused"], site.is_remote());
    sandbox("resume");
    assert_eq!(waiting.finish().ok(), "resumed\n");
    sandbox("pause");
    site.stage(IS_ALIVE).ok();

    site.stage("(while :; do echo again >again; done) </dev/null >/dev/null 2>&1 &").ok();
    site.shop.cofferdam(&["discard"]).ok();
    site.stage(&format!("test ! -e kept.txt; test ! -e again; ! {IS_ALIVE}")).ok();

    // What a transaction leaves running has its later writes judged and landed.
    site.transact("(until test -e go; do sleep 0.1; done; echo late >late.txt) </dev/null >/dev/null 2>&1 &").ok();
    site.shop.write("go", "");
    wait_until("the late write has landed", || {
        // Files travel to and from another machine only with a command.
        site.is_remote().then(|| site.transact("true").ok());
        site.shop.exists("late.txt") && site.shop.read("late.txt") == "late\n"
    });

    site.stage(&format!("echo kept >kept.txt; {LINGER}")).ok();
    assert!(site.processes().len() > 2);
    sandbox("stop");
    wait_until("no process is left", || site.processes().is_empty());
    assert!(site.remote_states().is_empty());
    assert_eq!(site.stage("cat kept.txt").ok(), "kept\n");

    assert_ne!(site.run(&["--ttl", "2s"], "sleep 3600").status, 0);
    wait_until("it has expired", || site.status()["state"] == "expired" && site.processes().is_empty());
    site.shop.cofferdam(&["diff"]).says("+kept");
    site.stage("true").ok();
    site.shop.cofferdam(&["sandbox", "remove", "--yes"]).ok();
    assert!(site.remote_states().is_empty());
    assert_eq!(site.shop.host("find ~/.local/state -path '*/sandboxes/*'"), "");
}
