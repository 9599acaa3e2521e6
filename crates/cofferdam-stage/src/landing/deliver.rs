//! Moves artefacts from the stage into the tree. Where they can't be moved, copies are made before the commit.

use std::io;

use cofferdam_core::RepoPath;
use rustix::fs::{self, AtFlags, FileType, Mode, RenameFlags};
use rustix::io::Errno;

use super::Extras;
use super::scratch::{Site, can_rename};
use super::step::set_mode;
use crate::copy::{Marks, copy};
use crate::error::Doing;
use crate::folder::kind;
use crate::overlay::{Delivery, MARK_PREFIX, Parcel};
use crate::remove::{open_up, remove};
use crate::{Folder, Result, StageError, Tree};

pub(super) fn pack(extras: &Extras<'_>, site: &Site) -> Result<Delivery> {
    let mut delivery = extras.artefacts.map(|inventory| inventory.delivery.clone()).unwrap_or_default();
    let uppers = uppers(&delivery, site)?;
    let roots = uppers.roots().iter().zip(site.tree.roots());
    let must_copy: Vec<bool> =
        roots.map(|(upper, root)| extras.stage_is_live || !can_rename(&upper.1, &root.1)).collect();
    for (number, Parcel { path, is_copy }) in delivery.parcels.iter_mut().enumerate() {
        *is_copy = must_copy[uppers.locate(path)?.0];
        if let (true, Some(from)) = (*is_copy, uppers.parent(path)?) {
            copy(&from, path.name(), site.scratch(path)?, copy_name(number).as_bytes(), Marks::Drop)
                .doing("copy", path)?;
        }
    }
    Ok(delivery)
}

/// Safe to repeat. Returns what went wrong; the rest is still delivered.
pub(super) fn unpack(delivery: &Delivery, site: &Site) -> Vec<StageError> {
    // The stage is gone if the crash came after it was cleared, and then all was delivered.
    let Ok(uppers) = uppers(delivery, site) else { return Vec::new() };
    let replaced: std::collections::HashSet<&RepoPath> = delivery.parcels.iter().map(|parcel| &parcel.path).collect();
    let removals = delivery.removals.iter().filter(|path| !replaced.contains(path)).map(|path| {
        site.tree.parent(path)?.map_or(Ok(()), |parent| remove(&parent, path.name()).doing("remove", path))
    });
    let parcels = delivery.parcels.iter().enumerate().map(|(number, parcel)| deliver(number, parcel, &uppers, site));
    let modes = delivery.modes.iter().map(|(path, mode)| set_mode(site, path, mode | 0o700));
    modes.chain(removals).chain(parcels).filter_map(Result::err).collect()
}

fn uppers(delivery: &Delivery, site: &Site) -> Result<Tree> {
    let pairs = site.tree.roots().iter().zip(&delivery.uppers);
    let open = |path| Folder::open(path).doing("open", path.display());
    pairs.map(|((root, _), upper)| Ok((root.clone(), open(upper)?))).collect::<Result<_>>().map(Tree::new)
}

fn copy_name(number: usize) -> String {
    format!("artefact-{number}")
}

fn deliver(number: usize, Parcel { path, is_copy }: &Parcel, uppers: &Tree, site: &Site) -> Result<()> {
    let (scratch, copy_name) = (site.scratch(path)?, copy_name(number));
    let in_stage = if *is_copy { None } else { uppers.parent(path)? };
    let (from, name) = in_stage.as_ref().map_or((scratch, copy_name.as_bytes()), |upper| (upper, path.name()));
    let Some(stat) = from.stat(name).doing("inspect", path)? else { return Ok(()) };
    let parent = site.tree.make_parent(path)?;
    let attempt = || {
        if !is_copy {
            clean(from, name, kind(&stat))?;
        }
        // A file replaces a file in one step. Anything else has to make room first.
        let flags = if kind(&stat).is_dir() { RenameFlags::NOREPLACE } else { RenameFlags::empty() };
        match fs::renameat_with(from, name, &parent, path.name(), flags) {
            Err(Errno::EXIST | Errno::ISDIR | Errno::INVAL) => {
                let _ = fs::renameat(&parent, path.name(), scratch, format!("{copy_name}.old"));
                remove(&parent, path.name())?;
                Ok(fs::renameat(from, name, &parent, path.name())?)
            }
            moved => io::Result::Ok(moved?),
        }
    };
    attempt().doing("put in place", path)
}

/// Strips what must not leave a stage: overlayfs's marks, special files, and set-id bits.
fn clean(parent: &Folder, name: &[u8], file_type: FileType) -> io::Result<()> {
    match file_type {
        FileType::Directory => {
            let Some(folder) = open_up(parent, name)? else { return Ok(()) };
            remove_marks(&folder);
            folder.list()?.iter().try_for_each(|(name, file_type)| clean(&folder, name, *file_type))
        }
        FileType::RegularFile => match parent.file(name) {
            Ok(Some((file, stat))) => {
                remove_marks(&file);
                let has_set_id = stat.st_mode & 0o6000 != 0;
                if has_set_id { Ok(fs::fchmod(file, Mode::from_raw_mode(stat.st_mode & 0o777))?) } else { Ok(()) }
            }
            Ok(None) => Ok(()),
            Err(_) => Ok(fs::chmodat(parent, name, Mode::RUSR, AtFlags::empty())?),
        },
        FileType::Symlink => Ok(()),
        _ => Ok(fs::unlinkat(parent, name, AtFlags::empty())?),
    }
}

fn remove_marks(file: impl std::os::fd::AsFd) {
    let mut names = [0; 1024];
    let length = fs::flistxattr(&file, &mut names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| name.starts_with(MARK_PREFIX)) {
        let _ = fs::fremovexattr(&file, name);
    }
}
