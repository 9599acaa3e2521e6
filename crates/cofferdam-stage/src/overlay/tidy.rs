//! An entry in an upper folder hides the host's later edits, so one that is no change must not stay there.

use std::collections::HashSet;

use cofferdam_core::{Entry, RepoPath};

use super::record::Known;
use super::upper::is_opaque;
use super::{Ground, Sealed, Stage, StageLock};
use crate::error::Doing;
use crate::remove::remove;
use crate::{Base, Folder, Moment, Result, Staged};

impl Stage {
    /// Removes all that `sealed` doesn't list. No process may be using the stage.
    pub fn prune(&self, _: &StageLock, ground: &Ground<'_>, sealed: &Sealed) -> Result<()> {
        if !sealed.obstacles.is_empty() {
            return Ok(());
        }
        let mut record = self.record()?;
        let uppers = self.uppers(ground.lower)?;
        let artefacts = sealed.artefacts.pending(self, ground.lower)?;
        let changed = sealed.staged.iter().filter(|staged| staged.base != Base::Known(staged.after.clone()));
        let kept = changed.map(|staged| &staged.path).chain(&sealed.touched).chain(&sealed.artefacts.removed);
        let kept: HashSet<RepoPath> =
            kept.chain(&artefacts).flat_map(|path| path.ancestors().chain([path.clone()])).collect();

        let mut removed = HashSet::new();
        for (root, upper) in uppers.roots() {
            prune_folder(upper, root, &kept, &artefacts, &mut removed)?;
        }
        if !removed.is_empty() {
            record.paths.retain(|path, _| !path.ancestors().chain([path.clone()]).any(|up| removed.contains(&up)));
            self.save(&record)?;
        }
        Ok(())
    }

    /// Notes that `landed` is in the tree now, for a stage that processes still use and that can't be cleared.
    pub fn settle(&self, _: &StageLock, landed: &[(RepoPath, Option<Entry>)], artefacts: Moment) -> Result<()> {
        let mut record = self.record()?;
        for known in record.paths.values_mut() {
            known.base = known.mirrored.take().unwrap_or_else(|| known.base.clone());
        }
        for (path, after) in landed {
            let base = Base::Known(after.clone());
            record.paths.entry(path.clone()).or_insert_with(|| Known::new(base.clone())).base = base.clone();
        }
        record.companions.clear();
        record.removed_artefacts.clear();
        record.artefacts_landed = Some(artefacts);
        self.save(&record)
    }

    /// Notes that an earlier state of some paths has landed. All that was staged since stays staged, on top of that.
    pub fn rebase(&self, _: &StageLock, landed: &[(RepoPath, Option<Entry>)]) -> Result<()> {
        let mut record = self.record()?;
        for (path, after) in landed {
            if let Some(known) = record.paths.get_mut(path) {
                (known.base, known.mirrored) = (Base::Known(after.clone()), None);
            }
        }
        self.save(&record)
    }
}

impl Sealed {
    /// Whether landing would do nothing at all.
    pub fn is_empty(&self) -> bool {
        self.staged.is_empty() && self.artefacts.is_empty() && self.touched.is_empty() && self.obstacles.is_empty()
    }

    /// What [`Stage::settle`] takes once this has landed.
    pub fn outcome(&self) -> Vec<(RepoPath, Option<Entry>)> {
        let changed = |staged: &&Staged| staged.base != Base::Known(staged.after.clone());
        self.staged.iter().filter(changed).map(|staged| (staged.path.clone(), staged.after.clone())).collect()
    }
}

fn prune_folder(
    folder: &Folder,
    path: &RepoPath,
    kept: &HashSet<RepoPath>,
    artefacts: &HashSet<RepoPath>,
    removed: &mut HashSet<RepoPath>,
) -> Result<()> {
    for (name, _) in folder.list().doing("list the staged folder", path)? {
        let path = path.join(&name);
        if !kept.contains(&path) {
            // In a folder that the command made read-only it stays, which is harmless.
            if remove(folder, &name).is_ok() {
                removed.insert(path);
            }
        } else if let Some(child) = folder.folder(&name).doing("open the staged folder", &path)?
            && !artefacts.contains(&path)
            // Below an opaque folder, a missing entry would be a deletion.
            && !is_opaque(&child)
        {
            prune_folder(&child, &path, kept, artefacts, removed)?;
        }
    }
    Ok(())
}
