//! What a microVM costs. It needs the programs and the guest that `cofferdam doctor` names.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::bench::{PROGRAM, Project, medians, report};

const TRUE: &[&str] = &["run", "--provider", "microvm", "--apply", "--", "/bin/true"];
/// Prints the median, in microseconds.
const IN_GUEST: &str = "for _ in {1..51}; do a=$EPOCHREALTIME; /bin/true; b=$EPOCHREALTIME; echo $((${b/[.,]} - ${a/[.,]})); done | sort -n | sed -n 26p";
const MOST_ADDED: Duration = Duration::from_millis(20);
const MOST_IDLE_PERCENT: f64 = 2.0;
const IDLE_TIME: Duration = Duration::from_secs(20);

pub fn measure() {
    let built = Command::new(PROGRAM).args(["build-guest", "--json"]).stderr(Stdio::inherit()).output().unwrap();
    let built: serde_json::Value = serde_json::from_slice(&built.stdout).expect("there is no guest");
    let (guest, by) = (built["folder"].as_str().unwrap(), built["accelerator"].as_str().unwrap());
    let project = Project::new(&format!(
        "touch file; mkdir -p ~/.local/state/cofferdam; ln -s '{guest}' ~/.local/state/cofferdam/guest"
    ));
    let sandbox = |verb| project.cofferdam(&["sandbox", verb]);

    let [boot, resumed] = medians(
        5,
        [
            &mut || {
                sandbox("stop");
                project.cofferdam(TRUE)
            },
            &mut || {
                project.cofferdam(TRUE);
                sandbox("pause");
                sandbox("resume") + project.cofferdam(TRUE)
            },
        ],
    );
    report(&format!("resuming a microVM and running `true`, against booting it, by {by}"), resumed, boot, 0.1);

    let [warm] = medians(51, [&mut || project.cofferdam(TRUE)]);
    let mut shell = project.command(PROGRAM, &["run", "--provider", "microvm", "--", "bash", "-c", IN_GUEST]);
    let peer = String::from_utf8(shell.stdout(Stdio::piped()).output().unwrap().stdout).unwrap();
    let peer = Duration::from_micros(peer.trim().parse().unwrap());
    let missed = |is_met| if is_met { "" } else { ", missed" };
    let verdict = missed(warm <= peer + MOST_ADDED);
    println!(
        "| `true` in a running microVM, against a shell in it | {warm:.2?} | {peer:.2?} | | {MOST_ADDED:?} more{verdict} |"
    );

    let processes = processes_of(&project);
    let before = processor_time(&processes);
    std::thread::sleep(IDLE_TIME);
    let percent = 100.0 * (processor_time(&processes) - before).as_secs_f64() / IDLE_TIME.as_secs_f64();
    let verdict = missed(percent < MOST_IDLE_PERCENT);
    println!("| an idle microVM with its sandbox, of one core | {percent:.1}% | | | {MOST_IDLE_PERCENT}%{verdict} |");
    println!("| their proportional memory | {} MB | | | |", memory_kb(&processes) / 1000);
}

/// The folders in `/proc` of the keeper, and of all that is in its sandbox.
fn processes_of(project: &Project) -> Vec<PathBuf> {
    let name = project.home.path().file_name().unwrap().to_str().unwrap();
    let names_it = |file: PathBuf| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains(name);
    let folders = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    folders.filter(|folder| names_it(folder.join("cmdline")) || names_it(folder.join("mountinfo"))).collect()
}

fn processor_time(processes: &[PathBuf]) -> Duration {
    let threads = processes.iter().flat_map(|process| fs::read_dir(process.join("task"))).flatten().flatten();
    let statistics = threads.flat_map(|thread| fs::read_to_string(thread.path().join("schedstat")));
    Duration::from_nanos(statistics.map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()).sum())
}

fn memory_kb(processes: &[PathBuf]) -> u64 {
    let share = |text: String| {
        text.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse::<u64>().ok())
    };
    processes.iter().flat_map(|process| fs::read_to_string(process.join("smaps_rollup"))).filter_map(share).sum()
}
