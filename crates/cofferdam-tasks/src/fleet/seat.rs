//! A worker's place for one shift. All workers of one user on one machine take theirs from one folder:
//!
//! ```text
//! N.lock         held for the shift. It names the replica until that has been cleared
//! N/NAME-HASH/   a replica. Between shifts it is only a repository, which spares the next one the download
//! ```

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use cofferdam_engine::Workspace;
use cofferdam_engine::task::{make_replica, remove_tree, replica_in, replicas_folder};

use crate::error::Doing;
use crate::{Result, TaskError};

pub(super) struct Seat {
    pub root: PathBuf,
    lock: File,
}

impl Seat {
    /// With an empty or a cleared replica of the API's `workspace`, which can hold `commit`.
    pub fn take(workspace: &str, commit: &str) -> Result<Self> {
        let folder = replicas_folder()?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).doing("make the replicas' folder")?;
        let folder = folder.canonicalize().doing("make the replicas' folder")?;
        let mut number = 0;
        loop {
            let place = folder.join(number.to_string());
            if let Some(mut lock) = lock_and_clear(&place)? {
                let root = replica_in(&place, Path::new(workspace));
                lock.write_all(root.file_name().unwrap_or_default().as_bytes()).doing("take a seat")?;
                make_replica(&root, commit)?;
                return Ok(Self { root, lock });
            }
            number += 1;
        }
    }

    /// Ends the sandbox's processes, and removes all of the task but its commits.
    pub fn leave(self) -> Result<()> {
        Workspace::open_replica(&self.root)?.forget()?;
        self.lock.set_len(0).doing("leave a seat")
    }
}

/// Removes what workers that have died left on this machine.
pub(crate) fn clear_abandoned_seats() -> Result<()> {
    let entries = fs::read_dir(replicas_folder()?).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_taken = |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    let clear = |lock: PathBuf| lock_and_clear(&lock.with_extension("")).map(drop);
    entries.filter(is_taken).map(clear).fold(Ok(()), Result::and)
}

/// `None` if another shift has it.
fn lock_and_clear(place: &Path) -> Result<Option<File>> {
    let path = place.with_extension("lock");
    let lock = File::options().create(true).append(true).open(&path).doing("take a seat")?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked.doing("take a seat")?,
    }
    let name = OsString::from_vec(fs::read(&path).doing("take a seat")?);
    if let Some(name) = Path::new(&name).file_name() {
        let root = place.canonicalize().unwrap_or_else(|_| place.to_owned()).join(name);
        // One that can't be opened was never finished, and has had no sandbox.
        Workspace::open_replica(&root).map_or(Ok(()), Workspace::forget)?;
        // Its git may have been killed at any point.
        remove_tree(&root).map_err(|error| TaskError::Engine(error.into()))?;
        lock.set_len(0).doing("take a seat")?;
    }
    Ok(Some(lock))
}
