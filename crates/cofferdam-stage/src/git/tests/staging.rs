//! Stands in for the sandbox, the sealer and the journal: it runs a script, takes the difference, and puts all back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use cofferdam_core::{Change, Entry, RepoPath};

use super::{Host, shell};
use crate::git::{GitPlan, Repository, companions, is_internal, is_object};
use crate::{Base, Staged, Tree};

impl Host {
    pub fn stage(&self, script: &str) -> Vec<Staged> {
        let at_home = |script| shell(self.home.path(), self.home.path(), script);
        let before = self.snapshot();
        // The script runs at the workspace's own path, and the host keeps its own inodes.
        at_home("mv shop kept; cp -a kept shop");
        self.run(script);
        let after = self.snapshot();
        at_home("rm -rf shop; mv kept shop");

        let differs =
            |path: &&RepoPath| before.get(path) != after.get(path) && !(is_object(path) && before.contains_key(path));
        let mut paths: BTreeSet<_> = before.keys().chain(after.keys()).filter(differs).cloned().collect();
        paths.extend(paths.clone().iter().filter(|path| is_internal(path, &self.layout)).flat_map(companions));
        let staged = |path| Staged {
            base: Base::Known(before.get(&path).cloned()),
            after: after.get(&path).cloned(),
            path,
            ignored: false,
        };
        paths.into_iter().map(staged).collect()
    }

    pub fn repository(&self) -> Repository<'_> {
        Repository::new(&self.layout, &self.store)
    }

    pub fn tree(&self) -> Tree {
        Tree::open(&self.layout).unwrap()
    }

    pub fn plan_with(&self, repository: &Repository, staged: &[Staged]) -> GitPlan {
        let internal: Vec<_> = staged.iter().filter(|it| is_internal(&it.path, &self.layout)).cloned().collect();
        repository.plan(&internal, &self.tree()).unwrap()
    }

    pub fn plan(&self, staged: &[Staged]) -> GitPlan {
        self.plan_with(&self.repository(), staged)
    }

    /// Lands a stage that must raise no question.
    pub fn land(&self, staged: &[Staged]) -> GitPlan {
        let plan = self.plan(staged);
        assert_eq!((&plan.conflicts[..], &plan.meaning.unknown[..], &plan.hooks[..]), (&[][..], &[][..], &[][..]));
        let files = staged.iter().filter(|it| !is_internal(&it.path, &self.layout));
        let files = files.map(|it| Change::new(it.path.clone(), self.now(&it.path), it.after.clone()));
        self.apply(&files.chain(plan.edits.clone()).collect::<Vec<_>>());
        for (index, _, content) in plan.stale.iter().filter_map(|it| it.refreshed(&self.layout, &self.tree()).unwrap())
        {
            std::fs::write(self.layout.absolute(&index), content).unwrap();
        }
        plan
    }

    pub fn transact(&self, script: &str) -> GitPlan {
        self.land(&self.stage(script))
    }

    pub fn apply(&self, edits: &[Change]) {
        let mut deepest_first: Vec<_> = edits.iter().collect();
        deepest_first.sort_by(|a, b| b.path.cmp(&a.path));
        edits.iter().for_each(|edit| assert_eq!(edit.before, self.now(&edit.path), "{}", edit.path));
        for Change { path, before, .. } in deepest_first {
            match before {
                Some(Entry::Folder { .. }) => fs::remove_dir(self.layout.absolute(path)).unwrap(),
                Some(_) => fs::remove_file(self.layout.absolute(path)).unwrap(),
                None => {}
            }
        }
        for (path, after) in
            edits.iter().filter_map(|edit| Some((self.layout.absolute(&edit.path), edit.after.as_ref()?)))
        {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match after {
                Entry::Folder { .. } => fs::create_dir_all(path).unwrap(),
                Entry::Link { target } => symlink(&*target.to_str_lossy(), path).unwrap(),
                Entry::File { digest, mode, .. } => {
                    fs::write(&path, self.store.read(digest).unwrap()).unwrap();
                    fs::set_permissions(path, fs::Permissions::from_mode(*mode)).unwrap();
                }
            }
        }
        self.run("git fsck --no-dangling --no-progress >&2");
    }

    fn now(&self, path: &RepoPath) -> Option<Entry> {
        self.tree().capture(path, &self.store).unwrap().map(|(entry, _)| entry)
    }

    fn snapshot(&self) -> BTreeMap<RepoPath, Entry> {
        let paths = self.run("find . -mindepth 1 -printf '%P\\n'");
        paths.lines().map(|path| (path.into(), self.now(&path.into()).unwrap())).collect()
    }
}

pub fn subjects(plan: &GitPlan) -> Vec<&str> {
    plan.meaning.commits.iter().map(|commit| &*commit.subject).collect()
}

pub fn shown<'a>(paths: impl IntoIterator<Item = &'a RepoPath>) -> Vec<String> {
    paths.into_iter().map(ToString::to_string).collect()
}

pub fn conflicts(plan: &GitPlan) -> Vec<String> {
    shown(plan.conflicts.iter().map(|conflict| &conflict.path))
}
