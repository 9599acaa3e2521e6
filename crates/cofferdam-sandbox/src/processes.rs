//! Reads a process table.

use std::fs;
use std::path::Path;

use rustix::process::{self, Pid, Signal, WaitOptions};

/// What the commands in a sandbox use together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Threads count, as they do for the kernel's own limit.
    pub processes: u64,
    /// Resident bytes that no file backs.
    pub memory: u64,
}

struct Process {
    pid: Pid,
    parent: i32,
    threads: u64,
    is_zombie: bool,
}

fn list(table: &Path) -> impl Iterator<Item = Process> {
    fs::read_dir(table).into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name before this may hold anything, brackets included.
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<&str> = after_name.split_whitespace().collect();
        let (parent, threads) = (fields.get(1)?.parse().ok()?, fields.get(17)?.parse().ok()?);
        Some(Process { pid, parent, threads, is_zombie: fields[0] == "Z" })
    })
}

pub(crate) fn usage(table: &Path) -> Usage {
    let mut usage = Usage::default();
    // Init and the wardens have their parents outside, which shows as 0.
    for process in list(table).filter(|process| process.parent != 0 && !process.is_zombie) {
        usage.processes += process.threads;
        usage.memory += private_memory(&table.join(process.pid.as_raw_nonzero().to_string())).unwrap_or(0);
    }
    usage
}

fn private_memory(process: &Path) -> Option<u64> {
    let status = String::from_utf8_lossy(&fs::read(process.join("status")).ok()?).into_owned();
    let kibibytes = |key: &str| {
        status.lines().find_map(|line| line.strip_prefix(key)?.trim().strip_suffix(" kB")?.parse::<u64>().ok())
    };
    Some((kibibytes("RssAnon:")? + kibibytes("RssShmem:")?) * 1024)
}

/// Kills this process's children until there are none. As their reaper, it inherits their children in turn.
pub(crate) fn end_descendants() {
    let own = process::getpid().as_raw_nonzero().get();
    loop {
        let children: Vec<Pid> = list(Path::new("/proc")).filter(|p| p.parent == own).map(|p| p.pid).collect();
        if children.is_empty() {
            return;
        }
        for &child in &children {
            let _ = process::kill_process(child, Signal::KILL);
        }
        for child in children {
            let _ = process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}
