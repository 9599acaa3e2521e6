//! The workspace is mounted only while a command has a process, so each one finds it fresh and leaves nothing cached.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::sync::{Mutex, PoisonError};

use rustix::mount::{self, MountFlags, UnmountFlags};
use rustix::process::{self, Pid, Signal};

#[derive(Default)]
pub(super) struct Workspace(Mutex<Use>);

#[derive(Default)]
struct Use {
    commands: usize,
    mounted: Vec<OsString>,
}

impl Workspace {
    /// Whatever comes of it, [`leave`](Self::leave) must follow.
    pub fn enter(&self, folders: &[OsString]) -> io::Result<()> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.commands += 1;
        for (number, folder) in folders.iter().enumerate().skip(state.mounted.len()) {
            fs::create_dir_all(folder)?;
            mount::mount(format!("work{number}"), folder, "virtiofs", MountFlags::NOSUID | MountFlags::NODEV, None)?;
            state.mounted.push(folder.clone());
        }
        Ok(())
    }

    /// Plain writes reach the host at once. This sends those made through a mapping.
    pub fn flush(&self) {
        for folder in &self.0.lock().unwrap_or_else(PoisonError::into_inner).mounted {
            let _ = File::open(folder).map(rustix::fs::syncfs);
        }
    }

    pub fn leave(&self) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.commands -= 1;
        while let Some(folder) = (state.commands == 0).then(|| state.mounted.pop()).flatten() {
            let _ = mount::unmount(&folder, UnmountFlags::DETACH);
        }
    }
}

/// Kills the processes that have the workspace in a mount namespace of their own, as containers do.
pub(super) fn evict() {
    let own = fs::read_link("/proc/self/ns/mnt").ok();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?)) else { continue };
        let has_workspace = || {
            let mounts = fs::read(entry.path().join("mountinfo")).unwrap_or_default();
            String::from_utf8_lossy(&mounts).contains(" - virtiofs work")
        };
        if fs::read_link(entry.path().join("ns/mnt")).ok() != own && has_workspace() {
            let _ = process::kill_process(pid, Signal::KILL);
        }
    }
}
