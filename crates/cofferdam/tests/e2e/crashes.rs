//! All or nothing: a landing is killed after each of its steps on the disk.

use std::fs;
use std::path::PathBuf;

use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::support::{Shop, Underway, wait_until};

const CHANGE: &str =
    "echo more >> README.md; rm -r docs/guide; echo file > docs/guide; mkdir new; echo a > new/a; ln -s a new/b
    chmod 700 src; mkdir dist; echo built > dist/app.js; git add README.md";

/// What a crash would leave behind, as far as names, inodes and modes tell.
fn state_on_disk(shop: &Shop) -> String {
    let mut pending = vec![shop.repo.clone(), shop.path("../.local/state/cofferdam/workspaces")];
    let mut state = Vec::new();
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let is_noise = ["objects", "hooks", "store", "work", "trash"].iter().any(|name| entry.file_name() == *name);
            pending.extend((metadata.is_dir() && !is_noise).then(|| entry.path()));
            state.push(format!(
                "{:?} {} {:?}",
                entry.path(),
                std::os::unix::fs::DirEntryExt::ino(&entry),
                metadata.permissions()
            ));
        }
    }
    state.sort();
    state.concat()
}

fn landing_folder(shop: &Shop) -> PathBuf {
    fs::read_dir(shop.path("../.local/state/cofferdam/workspaces"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("landing")
}

/// Runs `cofferdam ARGS` one system call at a time, and kills it once its landing has changed the disk `steps` times.
/// Returns false if it finished first.
fn kill_after(shop: &Shop, args: &str, steps: usize) -> bool {
    let mut child = Underway::start(
        shop.command("sh").args(["-c", &format!("echo ready; read go; exec cofferdam {args} >/dev/null")]),
    );
    assert_eq!(child.line(), "ready");
    let (pid, landing) = (child.pid(), landing_folder(shop));
    ptrace::seize(pid, Options::PTRACE_O_TRACESYSGOOD | Options::PTRACE_O_EXITKILL)
        .and_then(|()| ptrace::interrupt(pid))
        .unwrap();
    child.proceed();
    let (mut seen, mut taken) = (String::new(), 0);
    while next_stop(pid) {
        if !is_in_routine_call(pid) && landing.exists() {
            let state = state_on_disk(shop);
            taken += usize::from(state != seen);
            seen = state;
            if taken > steps {
                kill(pid, Signal::SIGKILL).unwrap();
                while next_stop(pid) {}
                return true;
            }
        }
        ptrace::syscall(pid, None).unwrap();
    }
    false
}

/// Most calls neither move nor remove anything, and looking at the disk after each would take minutes.
fn is_in_routine_call(pid: Pid) -> bool {
    use nix::libc::*;
    let routine = [SYS_close, SYS_fcntl, SYS_fstat, SYS_getdents64, SYS_newfstatat, SYS_openat, SYS_read, SYS_statx];
    let call = fs::read_to_string(format!("/proc/{pid}/syscall")).unwrap_or_default();
    call.split(' ').next().and_then(|number| number.parse().ok()).is_some_and(|number| routine.contains(&number))
}

fn next_stop(pid: Pid) -> bool {
    !matches!(waitpid(pid, None).unwrap(), WaitStatus::Exited(..) | WaitStatus::Signaled(..))
}

fn staged_shop() -> Shop {
    let shop = Shop::new();
    shop.stage(CHANGE).ok();
    shop
}

fn whole_state(shop: &Shop) -> String {
    format!("{:#?}{}", shop.tree(), shop.host("git status --porcelain; find .git -name '*.lock'"))
}

#[test]
fn a_landing_that_is_killed_at_any_step_is_all_or_nothing() {
    let reference = staged_shop();
    let nothing = whole_state(&reference);
    reference.cofferdam(&["apply"]).ok();
    let all = whole_state(&reference);

    let mut outcomes = Vec::new();
    for steps in 0.. {
        let shop = staged_shop();
        if !kill_after(&shop, "apply", steps) {
            break;
        }
        let is_still_staged = !shop.cofferdam(&["diff"]).ok().is_empty();
        assert_eq!(whole_state(&shop), *if is_still_staged { &nothing } else { &all }, "killed after {steps} steps");
        shop.cofferdam(&["apply"]).ok();
        assert_eq!(whole_state(&shop), all, "applied again, after being killed after {steps} steps");
        shop.cofferdam(&["undo"]).ok();
        assert_eq!(shop.host("git status --porcelain"), "", "undone, after being killed after {steps} steps");
        outcomes.push(is_still_staged);
    }
    assert!(outcomes.len() > 20 && outcomes.contains(&true) && outcomes.contains(&false), "{outcomes:?}");
}

#[test]
fn a_landing_that_is_asked_to_stop_finishes_first() {
    let shop = Shop::new();
    shop.stage("for n in $(seq 300); do echo $n > $n.txt; done").ok();
    shop.host("cofferdam apply & until [ -e 1.txt ]; do kill -0 $!; done; kill -TERM $! || true; wait $! || true");
    assert_eq!(shop.host("git status --porcelain | wc -l"), "300\n");
}

#[test]
fn recovery_keeps_what_the_user_did_after_the_crash() {
    let shop = Shop::new();
    shop.stage("echo agent >> README.md; sed -i 's/^line 2$/agent/' notes.txt; echo agent >> src/cart.py").ok();
    for steps in 0.. {
        assert!(kill_after(&shop, "apply", steps));
        if shop.read("notes.txt").contains("agent") {
            break;
        }
        shop.cofferdam(&["diff"]).ok();
    }
    shop.host("sed -i 's/^line 39$/user/' notes.txt");
    shop.cofferdam(&["diff"]).ok();
    assert_eq!(shop.read("README.md"), "# Shop\n");
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(shop.host("grep -v line notes.txt"), "agent\nuser\n");
}

#[test]
fn a_killed_caller_takes_its_command_along_and_the_work_is_kept() {
    let shop = Shop::new();
    let sleep = crate::support::unique_sleep();
    let run = shop.begin(&["--apply"], &format!("echo half > half.txt; setsid {sleep} & echo ready; {sleep}"));
    drop(run);
    wait_until("its processes are gone", || !crate::support::is_running(&sleep));
    let kept = || shop.cofferdam(&["sandbox", "list", "--json"]).json()["sandboxes"][0]["kept"][0]["id"].clone();
    wait_until("the change is listed", || kept().is_string());
    assert!(!shop.exists("half.txt"));
    shop.cofferdam(&["apply", "--id", kept().as_str().unwrap()]).ok();
    assert_eq!(shop.read("half.txt"), "half\n");
}
