//! Turns a plan into steps, and writes the files that they will rename into the tree.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::time::SystemTime;

use cofferdam_core::{Change, Entry, RepoPath};
use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, Uid, XattrFlags};

use super::scratch::Site;
use super::step::{Action, Step, slot_name};
use crate::error::Doing;
use crate::folder::kind;
use crate::times::Times;
use crate::{Folder, Identity, Plan, Result, StageError, Store};

/// Beyond this many files, one flush of the whole filesystem is quicker than one for each.
const MOST_FLUSHED_SINGLY: usize = 16;

struct Preparer<'a> {
    site: &'a Site,
    store: &'a Store,
    steps: Vec<Step>,
    flush_singly: bool,
    times: Times<'a>,
}

pub(super) fn steps(plan: &Plan, times: Times<'_>, site: &Site, store: &Store) -> Result<Vec<Step>> {
    let flush_singly = plan.edits.iter().filter(|edit| edit.after.is_some()).count() <= MOST_FLUSHED_SINGLY;
    let mut preparer = Preparer { site, store, steps: Vec::new(), flush_singly, times };
    plan.locks.iter().try_for_each(|lock| preparer.lock(lock))?;
    let final_modes = preparer.open_folders(&plan.edits)?;

    for edit in &plan.edits {
        if is_content(&edit.before) && !is_content(&edit.after) {
            preparer.push(&edit.path, Action::Delete { found: preparer.confirm(edit)? });
        }
    }
    preparer.remove_folders(plan);
    preparer.make_folders(&plan.edits)?;
    plan.edits.iter().filter(|edit| is_content(&edit.after)).try_for_each(|edit| preparer.put(edit))?;
    for (path, (from, to)) in final_modes.into_iter().rev() {
        preparer.push(&path, Action::SetMode { from, to });
    }
    if !flush_singly {
        site.scratches().iter().try_for_each(fs::syncfs).doing("flush", "the new files")?;
    }
    Ok(preparer.steps)
}

fn is_content(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(|entry| !entry.is_folder())
}

fn is_folder(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(Entry::is_folder)
}

impl Preparer<'_> {
    fn push(&mut self, path: &RepoPath, action: Action) {
        self.steps.push(Step { path: path.clone(), action });
    }

    /// A lock in a folder that doesn't exist guards nothing: no git can be using what would be in it.
    fn lock(&mut self, path: &RepoPath) -> Result<()> {
        if self.site.tree.parent(path)?.is_some() {
            let file =
                self.site.scratch(path)?.create(slot_name(self.steps.len()).as_bytes()).doing("prepare", path)?;
            self.push(path, Action::Lock { placed: Identity::from(&fs::fstat(file).doing("prepare", path)?) });
        }
        Ok(())
    }

    /// Makes read-only folders writable for the landing. Returns the mode that each folder has then, and its last.
    fn open_folders(&mut self, edits: &[Change]) -> Result<BTreeMap<RepoPath, (u32, u32)>> {
        let mut final_modes = BTreeMap::new();
        let doomed = edits.iter().filter(|edit| is_folder(&edit.before) && !is_folder(&edit.after));
        let doomed: HashSet<RepoPath> = doomed.map(|edit| edit.path.clone()).collect();
        let written: BTreeSet<RepoPath> =
            edits.iter().filter_map(|edit| edit.path.parent()).chain(doomed.clone()).collect();
        for path in written {
            let Some(folder) = self.site.tree.folder(&path)? else { continue };
            let mode = fs::fstat(folder).doing("inspect", &path)?.st_mode & 0o1777;
            if mode & 0o700 != 0o700 {
                self.push(&path, Action::SetMode { from: mode, to: mode | 0o700 });
                final_modes.extend((!doomed.contains(&path)).then_some((path, (mode | 0o700, mode))));
            }
        }
        for edit in edits {
            if let Some(Entry::Folder { mode }) = edit.after {
                let from = if let Some(Entry::Folder { mode }) = edit.before { mode } else { mode | 0o700 };
                final_modes.entry(edit.path.clone()).or_insert((from, mode)).1 = mode;
            }
        }
        Ok(final_modes)
    }

    fn remove_folders(&mut self, plan: &Plan) {
        let doomed = plan.edits.iter().filter(|edit| is_folder(&edit.before) && !is_folder(&edit.after));
        let doomed: BTreeMap<&RepoPath, &Change> = doomed.map(|edit| (&edit.path, edit)).collect();
        let mut goes_along: BTreeMap<RepoPath, Vec<RepoPath>> = BTreeMap::new();
        for path in plan.expendable.iter().chain(&plan.locks) {
            goes_along.entry(path.parent().unwrap_or_default()).or_default().push(RepoPath::new(path.name()));
        }
        for (path, edit) in doomed.into_iter().rev() {
            let along = goes_along.remove(path).unwrap_or_default();
            self.push(path, Action::RemoveFolder { along, is_required: edit.after.is_some() });
        }
    }

    fn make_folders(&mut self, edits: &[Change]) -> Result<()> {
        let mut present: HashSet<RepoPath> = self.site.tree.roots().iter().map(|(root, _)| root.clone()).collect();
        let mut missing = BTreeSet::new();
        for edit in edits.iter().filter(|edit| edit.after.is_some()) {
            for folder in is_folder(&edit.after).then(|| edit.path.clone()).into_iter().chain(edit.path.ancestors()) {
                if missing.contains(&folder) || present.contains(&folder) {
                    break;
                }
                if self.site.tree.stat(&folder)?.is_some_and(|stat| kind(&stat).is_dir()) {
                    present.insert(folder);
                    break;
                }
                missing.insert(folder);
            }
        }
        missing.iter().for_each(|folder| self.push(folder, Action::MakeFolder));
        Ok(())
    }

    /// The identity of what `edit` replaces, if that is still what the plan saw.
    fn confirm(&self, edit: &Change) -> Result<Identity> {
        match self.site.tree.capture(&edit.path, self.store)? {
            Some((entry, identity)) if Some(&entry) == edit.before.as_ref() => Ok(identity),
            _ => Err(StageError::Raced(edit.path.clone())),
        }
    }

    fn put(&mut self, edit: &Change) -> Result<()> {
        let (path, slot) = (&edit.path, slot_name(self.steps.len()));
        let scratch = self.site.scratch(path)?;
        let found = is_content(&edit.before).then(|| self.confirm(edit)).transpose()?;
        if let Some(found) = found.filter(|_| edit.before == edit.after) {
            self.push(path, Action::Keep { found });
            return Ok(());
        }
        match &edit.after {
            Some(Entry::File { digest, mode, .. }) => {
                let mut file = self.create(path, scratch, &slot)?;
                self.store.copy_out(digest, &mut file).map_err(|error| error.about("write", path))?;
                self.finish(&file, path, *mode, self.times.of(edit)).doing("write", path)?;
            }
            Some(Entry::Link { target }) => fs::symlinkat(target.as_bytes(), scratch, &slot).doing("write", path)?,
            Some(Entry::Folder { .. }) | None => return Ok(()),
        }
        let placed = fs::statat(scratch, &slot, AtFlags::SYMLINK_NOFOLLOW).doing("write", path)?;
        self.push(path, Action::Put { placed: Identity::from(&placed), found });
        Ok(())
    }

    /// A file made in the folder where it will stand gets that folder's group, default ACL and security label.
    fn create(&self, path: &RepoPath, scratch: &Folder, slot: &str) -> Result<File> {
        let nearest = path.ancestors().find_map(|folder| self.site.tree.folder(&folder).ok().flatten());
        let unnamed = nearest.and_then(|folder| {
            let file =
                fs::openat(folder, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)
                    .ok()?;
            let itself = format!("/proc/self/fd/{}", file.as_raw_fd());
            fs::linkat(CWD, itself, scratch, slot, AtFlags::SYMLINK_FOLLOW).ok().map(|()| File::from(file))
        });
        unnamed.map_or_else(|| scratch.create(slot.as_bytes()).doing("write", path), Ok)
    }

    fn finish(&self, file: &File, path: &RepoPath, mode: u32, time: SystemTime) -> io::Result<()> {
        if let Ok(Some(parent)) = self.site.tree.parent(path)
            && let Some((old, stat)) = parent.file(path.name())?
        {
            // As far as this user may: only root can give a file away.
            let (owner, group) = (Some(Uid::from_raw(stat.st_uid)), Some(Gid::from_raw(stat.st_gid)));
            let _ = fs::fchown(file, owner, group).or_else(|_| fs::fchown(file, None, group));
            copy_attributes(&old, file);
        }
        fs::fchmod(file, Mode::from_raw_mode(mode))?;
        file.set_modified(time)?;
        if self.flush_singly { file.sync_all() } else { Ok(()) }
    }
}

/// Keeps a replaced file's ACL and user attributes. Its capabilities were granted to other content.
fn copy_attributes(old: &File, new: &File) {
    let (mut names, mut value) = ([0; 4096], [0; 4096]);
    let length = fs::flistxattr(old, &mut names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0) {
        if (name.starts_with(b"user.") || name == b"system.posix_acl_access")
            && let Ok(length) = fs::fgetxattr(old, name, &mut value)
        {
            let _ = fs::fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
}
