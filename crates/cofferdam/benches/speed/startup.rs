//! What a command costs beyond its own work.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::bench::{PROGRAM, Project, django, medians, report, time};

const TRUE: &[&str] = &["run", "--apply", "--", "true"];
const BUBBLEWRAP: &[&str] =
    &["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "true"];
/// Both sides leave the kernel work to finish, which the other must not be charged for.
const BREATHER: Duration = Duration::from_millis(15);
const MOST_RESIDENT_MB: f64 = 10.0;

pub fn measure() {
    beside_bubblewrap();
    by_size_of_tree();
}

fn rested(trial: impl Fn() -> Duration) -> Duration {
    std::thread::sleep(BREATHER);
    trial()
}

fn beside_bubblewrap() {
    let project = Project::new(&format!("cp -r '{}'/. .", django().display()));
    // A home as a developer has it: each cache that exists costs a mount when the sandbox starts.
    project.shell("cd; mkdir -p .cache/pip .cargo .npm .ssh .config/gh");
    let named = |name| [&["run", "--sandbox", name], &TRUE[1..]].concat();
    let [peer, warm, cold, resumed] = medians(
        200,
        [
            &mut || rested(|| time(&mut project.command("bwrap", BUBBLEWRAP))),
            &mut || rested(|| project.cofferdam(TRUE)),
            &mut || {
                time(project.command(PROGRAM, &["sandbox", "stop", "--sandbox", "cold"]).stderr(Stdio::null()));
                rested(|| project.cofferdam(&named("cold")))
            },
            &mut || {
                project.cofferdam(&named("paused"));
                project.cofferdam(&["sandbox", "pause", "--sandbox", "paused"]);
                rested(|| {
                    project.cofferdam(&["sandbox", "resume", "--sandbox", "paused"])
                        + project.cofferdam(&named("paused"))
                })
            },
        ],
    );
    report("`run --apply -- true` in Django's tree, against bare bubblewrap", warm, peer, 1.0);
    report("the same, from a stopped sandbox", cold, peer, 3.0);
    report("`sandbox resume`, then the same", resumed, peer, 2.0);
    let [keeper, init] = resident_megabytes(&project);
    let missed = if keeper < MOST_RESIDENT_MB { "" } else { ", missed" };
    println!("| an idle keeper, resident | {keeper:.1} MB | | | {MOST_RESIDENT_MB} MB{missed} |");
    println!("| its sandbox's init, resident | {init:.1} MB | | | |");
    for name in ["cold", "paused"] {
        project.cofferdam(&["sandbox", "remove", "--yes", "--sandbox", name]);
    }
}

/// Of the keeper and of its child.
fn resident_megabytes(project: &Project) -> [f64; 2] {
    let mark = format!("{}\0default\0", project.root.display());
    let processes: Vec<_> = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).collect();
    let read = |process: &std::path::Path, file| fs::read_to_string(process.join(file)).unwrap_or_default();
    let field = |process: &std::path::Path, key| {
        read(process, "status")
            .lines()
            .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    let keeper =
        processes.iter().find(|process| read(process, "cmdline").ends_with(&mark)).expect("no keeper is running");
    let init = processes.iter().find(|process| field(process, "PPid:") == field(keeper, "Pid:")).unwrap();
    [keeper, init].map(|process| field(process, "VmRSS:").unwrap() as f64 * 1024.0 / 1e6)
}

fn by_size_of_tree() {
    let [small, large] = [1, 1000].map(|folders| {
        Project::new(&format!(
            "for d in $(seq {folders}); do mkdir $d; for f in {{1..100}}; do echo \"x = $f\" > $d/m$f.py; done; done"
        ))
    });
    let edit = ["run", "--apply", "--", "sh", "-c", "echo 'y = 1' >> 1/m1.py"];
    let [small_true, large_true, small_edit, large_edit] = medians(
        100,
        [
            &mut || rested(|| small.cofferdam(TRUE)),
            &mut || rested(|| large.cofferdam(TRUE)),
            &mut || rested(|| small.cofferdam(&edit)),
            &mut || rested(|| large.cofferdam(&edit)),
        ],
    );
    report("`run --apply -- true` among 100,000 files, against 100", large_true, small_true, 1.2);
    report("a one-file edit, judged and landed, among 100,000 files, against 100", large_edit, small_edit, 1.2);
}
