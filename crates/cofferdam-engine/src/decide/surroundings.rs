//! Answers the gate's questions from the filesystem and git's own files. No program is run.

use std::cell::{OnceCell, RefCell};
use std::fs;
use std::path::{Component, Path, PathBuf};

use cofferdam_core::{Branches, FactError, RepoPath, Surroundings, Uncommitted};
use cofferdam_gate::action::Site;
use cofferdam_policy::Policy;
use cofferdam_stage::git::{GitError, Ignores, Repository, Tracked};
use cofferdam_stage::{Layout, StageError, Tree};

use crate::error::Doing;
use crate::{Result, Workspace, confinement};

const MAX_LINKS: u32 = 40;

pub(super) struct Host<'a> {
    pub site: Site,
    workspace: &'a Workspace,
    policy: &'a Policy,
    tracked: RefCell<Tracked<'a>>,
    branches: OnceCell<Branches>,
    uncommitted: OnceCell<Vec<Uncommitted>>,
    hidden: OnceCell<(Vec<PathBuf>, Vec<PathBuf>)>,
}

impl<'a> Host<'a> {
    pub fn new(workspace: &'a Workspace, policy: &'a Policy, folder: Option<&Path>) -> Result<Self> {
        let folder = folder.unwrap_or(Path::new("."));
        let folder = fs::canonicalize(folder).doing(format_args!("find the folder {folder:?}"))?;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let real = |path: &Path| text(&real_path(path, &mut 0));
        let locations = &workspace.locations;
        let policies = [&locations.user_policy, &locations.managed_policy].map(|file| file.parent().unwrap_or(file));
        let own = policies.into_iter().chain([locations.state.as_path()]);
        let site = Site {
            workspace: text(workspace.root()),
            folder: text(&folder),
            home: real(&locations.home),
            own: own.map(real).collect(),
        };
        let tracked = RefCell::new(Tracked::new(&workspace.layout));
        Ok(Self {
            site,
            workspace,
            policy,
            tracked,
            branches: OnceCell::new(),
            uncommitted: OnceCell::new(),
            hidden: OnceCell::new(),
        })
    }

    fn repository<'l>(&'l self, layout: &'l Layout) -> Repository<'l> {
        Repository::new(layout, &self.workspace.store)
    }

    fn find_uncommitted(&self, checkout: &Layout) -> Result<Vec<Uncommitted>, StageError> {
        let changes = match self.repository(checkout).changes_since("HEAD") {
            // Without a commit, there is nothing that git could go back to.
            Err(StageError::Git(GitError::NoRepository | GitError::UnknownRevision(_))) => return Ok(Vec::new()),
            since => since?.changes,
        };
        let top = self.workspace.layout.relative(&checkout.root);
        let present = changes.into_iter().filter(|change| change.after.is_some());
        let uncommitted = |change: cofferdam_core::Change| {
            let path = top.join(&change.path);
            let is_tracked = change.before.is_some() || self.tracked.borrow_mut().holds(&path)?;
            Ok(Uncommitted { path, is_tracked })
        };
        present.map(uncommitted).collect()
    }
}

fn remembered<T>(cell: &OnceCell<T>, find: impl FnOnce() -> Result<T, StageError>) -> Result<&T, FactError> {
    match cell.get() {
        Some(known) => Ok(known),
        None => find().map(|found| cell.get_or_init(|| found)).map_err(FactError::new),
    }
}

impl Surroundings for Host<'_> {
    fn branches(&self) -> Result<&Branches, FactError> {
        remembered(&self.branches, || self.repository(&self.workspace.layout).branches())
    }

    fn uncommitted(&self) -> Result<&[Uncommitted], FactError> {
        remembered(&self.uncommitted, || self.find_uncommitted(&self.workspace.layout)).map(Vec::as_slice)
    }

    fn branches_apart(&self, folder: &Path) -> Result<Option<Branches>, FactError> {
        self.workspace
            .other_checkout_at(folder)
            .map(|checkout| self.repository(&checkout).branches())
            .transpose()
            .map_err(FactError::new)
    }

    fn uncommitted_apart(&self, folder: &Path) -> Result<Option<Vec<Uncommitted>>, FactError> {
        self.workspace
            .other_checkout_at(folder)
            .map(|checkout| self.find_uncommitted(&checkout))
            .transpose()
            .map_err(FactError::new)
    }

    fn is_tracked(&self, path: &RepoPath) -> Result<bool, FactError> {
        self.tracked.borrow_mut().holds(path).map_err(FactError::new)
    }

    fn is_ignored(&self, path: &RepoPath) -> Result<bool, FactError> {
        let layout = &self.workspace.layout;
        let tree = Tree::open(layout).map_err(FactError::new)?;
        let is_covered = Ignores::new(layout, Box::new(|path| tree.read(path))).is_ignored(path, false);
        Ok(is_covered.map_err(FactError::new)? && !self.is_tracked(path)?)
    }

    fn is_hidden(&self, path: &Path) -> bool {
        let find = || confinement::hidden_and_exposed(&self.workspace.locations, &self.policy.sandbox);
        let (hidden, exposed) = self.hidden.get_or_init(find);
        let home = (&self.workspace.locations.home, Path::new(&self.site.home));
        let holds = |place: &PathBuf| {
            path.starts_with(place) || place.strip_prefix(home.0).is_ok_and(|rest| path.starts_with(home.1.join(rest)))
        };
        hidden.iter().any(holds) && !exposed.iter().any(holds)
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        real_path(path, &mut 0)
    }
}

/// Unlike `canonicalize`, this follows a link whose target doesn't exist yet, as a write would.
pub(crate) fn real_path(path: &Path, links: &mut u32) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => match fs::read_link(real.join(name)) {
                Ok(target) if *links < MAX_LINKS => {
                    *links += 1;
                    real = real_path(&real.join(target), links);
                }
                _ => real.push(name),
            },
            _ => real.push(component),
        }
    }
    real
}
