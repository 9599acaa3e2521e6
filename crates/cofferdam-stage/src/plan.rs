//! Merges sealed changes with the tree as it is now. The result is what gets judged, and exactly what lands.

use std::collections::{BTreeMap, HashSet};

use cofferdam_core::{Change, ChangeSet, Conflict, Entry, RepoPath};

use crate::classify::newly_trackable;
use crate::error::Doing;
use crate::folder::kind;
use crate::git::{self, GitPlan, Repository, StaleEntries};
use crate::merge::{self, Merged};
use crate::{Base, Layout, Result, Staged, Store, Tree};

#[derive(Debug, Default)]
pub struct Plan {
    /// For the rules.
    pub set: ChangeSet,
    /// File by file, git's own last. Each `before` is what the tree held when the plan was made.
    pub edits: Vec<Change>,
    /// Git's lock files, to be held while the edits are made.
    pub locks: Vec<RepoPath>,
    /// Entries of git's indexes, to be refreshed once the edits are made.
    pub stale: Vec<StaleEntries>,
    /// Artefacts that go when the folder that holds them does.
    pub expendable: HashSet<RepoPath>,
}

/// The place that a plan is for.
pub struct Destination<'a> {
    pub layout: &'a Layout,
    pub tree: &'a Tree,
    pub store: &'a Store,
}

impl Plan {
    pub fn new(
        staged: &[Staged],
        expendable: &[RepoPath],
        destination: &Destination<'_>,
        repository: &Repository<'_>,
    ) -> Result<Self> {
        let Destination { layout, tree, store } = *destination;
        let (internal, files): (Vec<_>, Vec<_>) =
            staged.iter().cloned().partition(|s| git::is_internal(&s.path, layout));
        let mut plan = Self { expendable: expendable.iter().cloned().collect(), ..Self::default() };
        let mut merged = BTreeMap::new();
        for staged in files {
            merged.extend(plan.merge(staged, tree, store)?.map(|change| (change.path.clone(), change)));
        }
        let git = if internal.is_empty() { GitPlan::default() } else { repository.plan(&internal, tree)? };
        plan.keep_occupied_folders(&mut merged, &git, tree)?;
        plan.check_parents(&merged, tree)?;

        plan.edits = merged.into_values().collect();
        plan.set.changes.extend(plan.edits.iter().cloned());
        plan.add_git(git);
        plan.set.changes.extend(newly_trackable(&plan.edits, layout, tree, store)?);
        plan.set.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(plan)
    }

    /// A plan that touches only git's own files.
    pub fn of_git(git: GitPlan) -> Self {
        let mut plan = Self::default();
        plan.add_git(git);
        plan
    }

    fn add_git(&mut self, git: GitPlan) {
        self.edits.extend(git.edits);
        self.locks = git.locks;
        self.stale = git.stale;
        self.set.changes.extend(git.hooks);
        self.set.conflicts.extend(git.conflicts);
        self.set.git = git.meaning;
    }

    fn merge(&mut self, staged: Staged, tree: &Tree, store: &Store) -> Result<Option<Change>> {
        let Staged { path, base, after, ignored } = staged;
        let host = tree.capture(&path, store)?.map(|(entry, _)| entry);
        let merged = match &base {
            Base::Known(base) => merge::entries(base.as_ref(), after.as_ref(), host.as_ref(), store)?,
            Base::Unknown if host == after => Merged::Clean(after.clone()),
            Base::Unknown => Merged::Conflict("changed in the working tree while the command ran"),
        };
        match merged {
            Merged::Clean(after) => Ok((after != host).then_some(Change { path, before: host, after, ignored })),
            Merged::Conflict(reason) => {
                self.conflict(&path, reason);
                let before = if let Base::Known(base) = base { base } else { host };
                self.set.changes.push(Change { path, before, after, ignored });
                Ok(None)
            }
        }
    }

    /// A folder that is to go stays if it holds something that this change never saw.
    fn keep_occupied_folders(
        &mut self,
        merged: &mut BTreeMap<RepoPath, Change>,
        git: &GitPlan,
        tree: &Tree,
    ) -> Result<()> {
        let is_folder = |entry: &Option<Entry>| entry.as_ref().is_some_and(Entry::is_folder);
        let doomed = merged.values().rev().filter(|change| is_folder(&change.before) && !is_folder(&change.after));
        let doomed: Vec<RepoPath> = doomed.map(|change| change.path.clone()).collect();
        let git_deletes: HashSet<&RepoPath> = git.edits.iter().filter(|e| e.after.is_none()).map(|e| &e.path).collect();
        for path in doomed {
            let Some(folder) = tree.folder(&path)? else { continue };
            let goes = |child: &RepoPath| {
                merged.get(child).is_some_and(|change| change.after.is_none())
                    || self.expendable.contains(child)
                    || git_deletes.contains(child)
            };
            let is_emptied = folder.list().doing("list", &path)?.iter().all(|(name, _)| goes(&path.join(name)));
            if !is_emptied && merged.remove(&path).is_some_and(|change| change.after.is_some()) {
                self.conflict(&path, "is replaced by this change, but is a folder that has gained files meanwhile");
            }
        }
        Ok(())
    }

    /// Missing folders are made on landing, but a file or link in the way is not pushed aside.
    fn check_parents(&mut self, merged: &BTreeMap<RepoPath, Change>, tree: &Tree) -> Result<()> {
        let mut checked: HashSet<RepoPath> = tree.roots().iter().map(|(root, _)| root.clone()).collect();
        for change in merged.values().filter(|change| change.after.is_some()) {
            for folder in change.path.ancestors() {
                if merged.contains_key(&folder) || !checked.insert(folder.clone()) {
                    break;
                }
                if tree.stat(&folder)?.is_some_and(|stat| !kind(&stat).is_dir()) {
                    self.conflict(&folder, "is no longer a folder in the working tree");
                }
            }
        }
        Ok(())
    }

    fn conflict(&mut self, path: &RepoPath, reason: &str) {
        self.set.conflicts.push(Conflict { path: path.clone(), reason: reason.to_owned() });
    }
}
