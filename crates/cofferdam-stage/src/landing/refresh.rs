//! Replaces git's index with a refreshed one, once the landed files have their final times.
//!
//! It is optional, but takes git's lock, which a crash must not leave behind. So the lock is a second name of a scratch
//! file, and recovery can tell it from a lock of the user's own git.

use std::io::{self, Write};
use std::path::Path;

use cofferdam_core::RepoPath;
use rustix::fs::{self, AtFlags, Mode};

use super::scratch::Site;
use crate::error::Doing;
use crate::git::StaleEntries;
use crate::{Identity, Layout, Result, document};

/// Holds the path of the index that is being replaced.
const NOTE: &str = "refresh.json";
const SLOT: &str = "index";
const LOCK: &str = "index.lock";

pub(super) fn refresh(stale: &StaleEntries, layout: &Layout, site: &Site, landing: &Path) -> Result<()> {
    let Some((index, old, content)) = stale.refreshed(layout, &site.tree)? else { return Ok(()) };
    let (scratch, git) = (site.scratch(&index)?, site.parent(&index)?);
    document::write(&landing.join(NOTE), &index)?;
    let replace = || {
        crate::remove::remove(scratch, SLOT.as_bytes())?;
        let mut file = scratch.create(SLOT.as_bytes())?;
        file.write_all(&content)?;
        if let Some(stat) = git.stat(index.name())? {
            let _ = std::os::unix::fs::fchown(&file, Some(stat.st_uid), Some(stat.st_gid));
        }
        fs::fchmod(&file, Mode::from_raw_mode(old.mode))?;
        file.sync_data()?;
        fs::linkat(scratch, SLOT, &git, LOCK, AtFlags::empty())?;
        if git.stat(index.name())?.as_ref().map(Identity::from) == Some(old) {
            fs::renameat(&git, LOCK, &git, index.name())?;
        }
        io::Result::Ok(())
    };
    replace().doing("refresh", &index).and(release(site, landing))
}

/// Removes the lock if it is still there, and is ours.
pub(super) fn release(site: &Site, landing: &Path) -> Result<()> {
    let Some(index) = document::read::<RepoPath>(&landing.join(NOTE))? else { return Ok(()) };
    let (scratch, git) = (site.scratch(&index)?, site.parent(&index)?);
    let inode = |folder: &crate::Folder, name: &str| folder.stat(name.as_bytes()).ok()?.map(|stat| stat.st_ino);
    if inode(&git, LOCK).is_some_and(|lock| Some(lock) == inode(scratch, SLOT)) {
        fs::unlinkat(&git, LOCK, AtFlags::empty()).doing("unlock", &index)?;
    }
    Ok(())
}
