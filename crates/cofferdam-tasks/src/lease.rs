use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use cofferdam_engine::Workspace;

use crate::Result;
use crate::error::Doing;

/// The right to work on a task. It is a file lock, so it passes on the moment that its holder dies, and never before.
pub(crate) struct Lease {
    path: PathBuf,
    file: File,
}

impl Lease {
    /// `None` if another process has it. The task must be read afresh afterwards.
    pub fn take(workspace: &Workspace, task: &str) -> Result<Option<Self>> {
        let lease = Self::open(workspace, task)?;
        match lease.file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map(|()| Some(lease)).doing("take a task"),
        }
    }

    /// For a fleet's task, whose lease is only held while its record is written.
    pub fn wait_for(workspace: &Workspace, task: &str) -> Result<Self> {
        let lease = Self::open(workspace, task)?;
        lease.file.lock().map(|()| lease).doing("take a task")
    }

    fn open(workspace: &Workspace, task: &str) -> Result<Self> {
        let folder = workspace.private_file("leases");
        let path = folder.join(task);
        let file = fs::create_dir_all(folder).and_then(|()| File::create(&path)).doing("take a task")?;
        Ok(Self { path, file })
    }

    /// Only for a task that has ended, since two processes could then each lock a file of this name.
    pub fn retire(self) {
        let _ = fs::remove_file(self.path);
    }
}
