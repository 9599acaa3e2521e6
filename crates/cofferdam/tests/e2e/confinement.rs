//! What a command can and cannot reach.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use crate::support::{OWN_ERROR, Shop, Underway, is_root, unique_sleep};

fn python(code: &str) -> String {
    format!("python3 - <<'END'\n{code}\nEND")
}

#[test]
fn nothing_outside_the_workspace_changes() {
    let shop = Shop::new();
    shop.write("../letters/a.txt", "mine\n");
    let marker = format!("from-inside-{}", fastrand::u64(..));
    let script = format!(
        "cat ~/letters/a.txt; ! rm -rf ~/letters; ! touch ~/.bashrc; ! touch /usr/{marker} /{marker} /dev/null/x
         ! mount -o remount,rw ~; ! unshare -Urm mount -o remount,rw,bind ~; touch {{/tmp,/var/tmp,/dev/shm,/run}}/{marker}"
    );
    assert_eq!(shop.transact(&script).ok(), "mine\n");
    assert!(shop.exists("../letters/a.txt") && !shop.exists("../.bashrc"));
    assert_eq!(shop.host(&format!("ls -d {{,/usr,/tmp,/var/tmp,/dev/shm,/run}}/{marker} 2>/dev/null || true")), "");
}

#[test]
fn a_command_keeps_its_ids_and_has_no_privileges() {
    let shop = Shop::new();
    let status =
        shop.stage("id -u; grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status | cut -f2 | tr -d 0 | xargs").ok();
    assert_eq!(status, format!("{}1 2\n", shop.host("id -u")));
    shop.stage(
        "test ! -w /proc/sys/kernel/core_pattern; test ! -w /proc/sysrq-trigger; ! cat /etc/shadow /proc/1/environ",
    )
    .ok();
    assert_eq!(
        shop.stage("ls /dev | xargs").ok(),
        "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n"
    );
}

#[test]
fn terminal_injection_and_rare_system_calls_are_refused() {
    let code = format!(
        "import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
def refusal(*args):
    libc.syscall(*map(ctypes.c_long, args))
    return errno.errorcode[ctypes.get_errno()]
print(refusal({ioctl}, 0, 0x5412, 0), refusal({ioctl}, 0, 0x5412 | 1 << 32, 0), refusal({ioctl}, 0, 0x541C, 0),
      refusal({}, 0, -3, 0), refusal({}, 0, 0, 0), refusal({}, 1, 0))",
        nix::libc::SYS_keyctl,
        nix::libc::SYS_bpf,
        nix::libc::SYS_io_uring_setup,
        ioctl = nix::libc::SYS_ioctl,
    );
    assert_eq!(Shop::new().stage(&python(&code)).ok(), "EPERM EPERM EPERM EPERM EPERM ENOSYS\n");
}

#[test]
fn credentials_are_absent_also_when_made_replaced_or_linked() {
    let mut shop = Shop::new();
    shop.user_policy("[sandbox]\nhide = [\"~/customers\", \"~/shop/private\"]\n");
    shop.host("echo old > ~/.netrc; mkdir -p ~/dotfiles/gnupg ~/.cargo; echo PRIVATE > ~/dotfiles/gnupg/key; ln -s dotfiles/gnupg ~/.gnupg");
    let mut run = shop.begin(&[], "echo ready; read; cat ~/.netrc || echo absent; read");
    for store in
        [".ssh/id", ".config/gh/hosts.yml", ".netrc", ".cargo/credentials.toml", "customers/list", "shop/private/a"]
    {
        shop.host(&format!("echo PRIVATE > ~/fresh; mkdir -p $(dirname ~/{store}); mv ~/fresh ~/{store}"));
    }
    run.proceed();
    assert_eq!(run.line(), "absent");
    shop.env.extend([("GITHUB_TOKEN".into(), "PRIVATE".into()), ("EDITOR".into(), "vi".into())]);
    let seen = shop.stage("grep -rs PRIVAT[E] ~ --exclude-dir=bin || true; cat /proc/*/environ || true; ls -A ~/.config ~/.local/state").ok();
    assert!(!seen.contains("PRIVATE") && !seen.contains("cofferdam\n") && seen.contains("EDITOR=vi"), "{seen}");
}

#[test]
fn a_policy_can_expose_a_store_but_never_our_own_state() {
    let shop = Shop::new();
    shop.host(
        "mkdir ~/.ssh ~/.aws; echo hosts > ~/.ssh/known_hosts; echo PRIVATE > ~/.ssh/id; echo aws > ~/.aws/config",
    );
    shop.stage("test ! -e ~/.aws").ok();
    shop.user_policy(
        "[sandbox]\nexpose = [\"~/.ssh/known_hosts\", \"~/.aws\", \"~/.local\", \"~/.config/cofferdam/policy.toml\"]\n",
    );
    let script = "cat ~/.ssh/* ~/.aws/*; test ! -e ~/.local/state/cofferdam; test ! -e ~/.config/cofferdam";
    assert_eq!(shop.stage(script).ok(), "hosts\naws\n");
}

#[test]
fn deleting_a_folder_spares_what_is_hidden_in_it() {
    let shop = Shop::new();
    shop.user_policy("[sandbox]\nhide = [\"~/shop/docs/guide/more.md\"]\n");
    shop.transact("rm -r docs").ok();
    assert_eq!(shop.host("find docs -type f"), "docs/guide/more.md\n");
}

#[test]
fn the_hosts_servers_and_processes_are_out_of_reach() {
    let shop = Shop::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let sleep = unique_sleep();
    let _sleeper = Underway::start(shop.command("sh").args(["-c", &format!("exec {sleep}")]));
    shop.stage("true").ok();
    let _sockets = ["../agent.sock", "server.sock"].map(|path| UnixListener::bind(shop.path(path)).unwrap());
    let connect = python(&format!(
        "import socket
print(*(socket.socket(family).connect_ex(address) == 0 for family, address in
    [(socket.AF_INET, ('127.0.0.1', {})), (socket.AF_UNIX, '../agent.sock'), (socket.AF_UNIX, 'server.sock')]))",
        tcp.local_addr().unwrap().port()
    ));
    assert_eq!(shop.host(&connect), "True True True\n");
    for mode in ["staged", "read-only", "workspace-write"] {
        assert_eq!(shop.run(&["--mode", mode], &connect).ok(), "False False False\n", "{mode}");
    }
    assert!(!shop.stage("ps -eo args").ok().contains(&sleep));
}

#[test]
fn a_file_given_for_reading_cannot_be_written_through_its_descriptor() {
    let shop = Shop::new();
    let script = "{ cofferdam run -- bash -c 'read line; echo $line; echo x > /proc/self/fd/0; echo x > /proc/self/fd/5/new'; head -1; } \
        < notes.txt 5< . 2>/dev/null || true";
    assert_eq!(shop.host(script), "line 1\nline 2\n");
    assert_eq!(shop.host("git status --porcelain; cofferdam run -- cat <(echo passed)"), "passed\n");
}

#[test]
fn a_command_cannot_land_its_own_work() {
    let shop = Shop::new();
    shop.stage("echo x > new.txt; cofferdam apply").ends_with(2).says("inside a sandbox");
    assert!(!shop.exists("new.txt"));
}

#[test]
fn each_mode_lets_through_what_it_should() {
    for (mode, expected) in
        [("off", "workspace home"), ("workspace-write", "workspace"), ("read-only", ""), ("staged", "")]
    {
        let shop = Shop::new();
        let done = shop.run(&["--mode", mode], "touch workspace; touch ~/home || true");
        assert_eq!(done.status != 0, mode == "read-only", "{done:?}");
        let written =
            [("workspace", "workspace"), ("home", "../home")].into_iter().filter(|(_, path)| shop.exists(path));
        assert_eq!(written.map(|(name, _)| name).collect::<Vec<_>>().join(" "), expected);
    }
    let shop = Shop::new();
    shop.stage("echo staged > new.txt").ok();
    assert_eq!(shop.run(&["--mode", "read-only"], "cat new.txt").ok(), "staged\n");
    shop.run(&["--mode", "off", "--apply"], "touch ran").ends_with(OWN_ERROR);
    assert!(!shop.exists("ran"));
}

#[test]
fn staged_and_direct_commands_never_run_side_by_side() {
    let shop = Shop::new();
    let direct = shop.begin(&["--mode", "workspace-write"], "echo ready; read");
    shop.stage("true").ends_with(OWN_ERROR).says("--sandbox");
    direct.finish().ok();
    shop.stage("true").ok();
}

#[test]
fn a_nested_sandbox_starts_for_an_ordinary_user_and_gives_root_nothing() {
    let done = Shop::new().stage("bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo nested");
    assert_eq!(done.stdout, if is_root() { "" } else { "nested\n" }, "{done:?}");
}

#[test]
fn caches_are_warm_writable_private_and_shared_by_worktrees() {
    let shop = Shop::new();
    shop.write("../.cache/pip/old", "old\n");
    shop.transact("echo new > ~/.cache/pip/new; mkdir -p ~/.npm ~/go/pkg/mod; echo npm > ~/.npm/a; echo t > /tmp/t")
        .ok();
    shop.cofferdam(&["sandbox", "stop"]).ok();
    assert_eq!(shop.transact("cat ~/.cache/pip/* ~/.npm/a /tmp/t").ok(), "new\nold\nnpm\nt\n");
    assert!(!shop.exists("../.cache/pip/new") && !shop.exists("../.npm"));
    let in_worktree = "git worktree add -q ../side; cd ../side; cofferdam run -- cat ~/.cache/pip/new ~/.npm/a; cofferdam sandbox stop >&2";
    assert_eq!(shop.host(in_worktree), "new\nnpm\n");
}

#[test]
fn a_landed_link_into_a_private_cache_is_reported() {
    let shop = Shop::new();
    shop.transact("mkdir .venv; touch ~/.cache/python; ln -s ~/.cache/python .venv/python")
        .ends_with(0)
        .says(".venv/python links to");
    assert_eq!(shop.transact("ln -s /usr/bin/env .venv/env").ends_with(0).stderr, "");
}
