//! Artefacts are not sealed, judged or undone. They are counted, and then moved into place as they are.

use std::collections::HashSet;
use std::path::PathBuf;

use cofferdam_core::{Entry, RepoPath};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::upper::{is_opaque, is_whiteout};
use super::{Stage, StageLock};
use crate::error::Doing;
use crate::folder::{DEEPEST, kind};
use crate::{Base, Folder, Identity, Result, StageError, Staged, Tree};

#[derive(Debug, Default)]
pub struct Artefacts {
    /// Entries of the upper folders that are artefacts with all that is below them.
    pub(super) roots: Vec<RepoPath>,
    /// Artefacts of the lower tree that went with a folder above them.
    pub removed: Vec<RepoPath>,
}

/// What landing the artefacts would take.
#[derive(Debug, Default)]
pub struct Inventory {
    /// Files and links that land, and paths that go.
    pub count: u64,
    /// Each link among them, with its target.
    pub links: Vec<(RepoPath, RepoPath)>,
    pub(crate) delivery: Delivery,
    replaced_folders: Vec<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Delivery {
    /// The upper folder of each root of the tree.
    pub uppers: Vec<PathBuf>,
    pub removals: Vec<RepoPath>,
    pub parcels: Vec<Parcel>,
    /// New modes for folders that the host has already.
    pub modes: Vec<(RepoPath, u32)>,
}

/// A file, link or whole folder that takes the place of whatever is at `path`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parcel {
    pub path: RepoPath,
    /// It was copied to the landing's scratch folder, and is moved from there and not from the stage.
    pub is_copy: bool,
}

impl Artefacts {
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty() && self.removed.is_empty()
    }

    pub fn inventory(&self, stage: &Stage, tree: &Tree) -> Result<Inventory> {
        let mut survey = Survey { record: Record::default(), inventory: Inventory::default() };
        if self.is_empty() {
            return Ok(survey.inventory);
        }
        survey.record = stage.record()?;
        let uppers = stage.uppers(tree)?;
        survey.inventory.delivery.uppers = stage.layers(tree)?.into_iter().map(|(upper, _)| upper).collect();
        survey.inventory.delivery.removals.clone_from(&self.removed);
        for root in &self.roots {
            if let Some(upper) = uppers.parent(root)? {
                // Below a folder that was deleted and made again, nothing of the host's may show through.
                let host = if self.removed.contains(root) { None } else { tree.parent(root)? };
                survey.compare(&upper, host.as_ref(), root)?;
            }
        }
        survey.inventory.count += survey.inventory.delivery.removals.len() as u64;
        Ok(survey.inventory)
    }

    /// The roots that have something left to land.
    pub(super) fn pending(&self, stage: &Stage, tree: &Tree) -> Result<HashSet<RepoPath>> {
        let mut pending: HashSet<RepoPath> = self.roots.iter().cloned().collect();
        if !pending.is_empty() && stage.record()?.artefacts_landed.is_some() {
            let Delivery { removals, parcels, .. } = self.inventory(stage, tree)?.delivery;
            let paths = removals.into_iter().chain(parcels.into_iter().map(|parcel| parcel.path));
            let needed: HashSet<RepoPath> = paths.flat_map(|path| path.ancestors().chain([path])).collect();
            pending.retain(|root| needed.contains(root));
        }
        Ok(pending)
    }

    /// A new folder that holds only artefacts, such as `__pycache__` under a `*.pyc` rule, is no change of its own.
    pub(super) fn claim_their_folders(&self, staged: &mut Vec<Staged>) {
        let mut claimed: HashSet<RepoPath> = self.roots.iter().flat_map(RepoPath::ancestors).collect();
        let is_new_folder = |s: &Staged| s.base == Base::Known(None) && s.after.as_ref().is_some_and(Entry::is_folder);
        let others = staged.iter().filter(|s| !(claimed.contains(&s.path) && is_new_folder(s)));
        let needed: HashSet<RepoPath> = others.flat_map(|s| s.path.ancestors().chain([s.path.clone()])).collect();
        claimed.retain(|folder| !needed.contains(folder));
        staged.retain(|staged| !claimed.contains(&staged.path));
    }
}

impl Stage {
    /// Notes that the folders which `inventory` replaces whole must not replace the host's a second time.
    pub fn note_delivered(&self, _: &StageLock, inventory: &Inventory) -> Result<()> {
        if inventory.replaced_folders.is_empty() {
            return Ok(());
        }
        let mut record = self.record()?;
        record.replaced_folders.extend(&inventory.replaced_folders);
        self.save(&record)
    }
}

struct Survey {
    record: Record,
    inventory: Inventory,
}

impl Survey {
    fn compare(&mut self, upper: &Folder, host: Option<&Folder>, path: &RepoPath) -> Result<()> {
        let name = path.name();
        let Some(stat) = upper.stat(name).doing("inspect the staged", path)? else { return Ok(()) };
        let identity = Identity::from(&stat);
        let is_new = self.record.artefacts_landed.is_none_or(|landed| landed.precedes(&identity));
        let on_host = host.map_or(Ok(None), |host| host.stat(name)).doing("inspect", path)?;
        if is_whiteout(&stat) {
            self.inventory.delivery.removals.extend((is_new && on_host.is_some()).then(|| path.clone()));
            return Ok(());
        }
        if let Some(staged) = upper.folder(name).doing("open the staged folder", path)? {
            let replaces = is_opaque(&staged) && is_new && !self.record.replaced_folders.contains(&identity.inode);
            let existing = host.filter(|_| !replaces).map_or(Ok(None), |host| host.folder(name)).doing("open", path)?;
            if let Some(existing) = existing {
                if is_new && on_host.is_some_and(|host| (host.st_mode ^ stat.st_mode) & 0o777 != 0) {
                    self.inventory.delivery.modes.push((path.clone(), stat.st_mode & 0o777));
                }
                let names = list(&staged, path)?;
                return names.iter().try_for_each(|(name, _)| self.compare(&staged, Some(&existing), &path.join(name)));
            }
        }
        if is_new && matches!(kind(&stat), FileType::Directory | FileType::RegularFile | FileType::Symlink) {
            self.count(upper, path, kind(&stat))?;
            self.inventory.delivery.parcels.push(Parcel { path: path.clone(), is_copy: false });
        }
        Ok(())
    }

    fn count(&mut self, parent: &Folder, path: &RepoPath, file_type: FileType) -> Result<()> {
        if file_type.is_symlink() {
            self.inventory.links.extend(parent.read_link(path.name()).ok().map(|target| (path.clone(), target)));
        }
        self.inventory.count += u64::from(file_type.is_file() || file_type.is_symlink());
        if !file_type.is_dir() {
            return Ok(());
        }
        let Some(folder) = parent.folder(path.name()).doing("open the staged folder", path)? else { return Ok(()) };
        if is_opaque(&folder) {
            let inode = Identity::from(&rustix::fs::fstat(&folder).doing("inspect", path)?).inode;
            self.inventory.replaced_folders.push(inode);
        }
        for (name, file_type) in list(&folder, path)? {
            match file_type {
                FileType::RegularFile => self.inventory.count += 1,
                _ => self.count(&folder, &path.join(name), file_type)?,
            }
        }
        Ok(())
    }
}

fn list(folder: &Folder, path: &RepoPath) -> Result<Vec<(Vec<u8>, FileType)>> {
    if path.components().count() > DEEPEST {
        return Err(StageError::TooDeep(RepoPath::new(path.components().next().unwrap_or_default())));
    }
    folder.list().doing("list the staged folder", path)
}
