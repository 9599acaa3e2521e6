//! The trees that a sandbox works with: the one that its stages lie on, and the workspace where they land.

use std::fs;
use std::path::PathBuf;

use cofferdam_core::RepoPath;
use cofferdam_gate::Globs;
use cofferdam_stage::{Destination, Folder, Ground, Layout, Store, Tree};

use crate::error::Doing;
use crate::{Result, Sandbox, Workspace, confinement};

/// A layout with its folders open.
pub(crate) struct Bed {
    pub layout: Layout,
    pub tree: Tree,
}

impl Bed {
    pub fn open(layout: Layout, roots: &[PathBuf]) -> Result<Self> {
        let open = |root: &PathBuf| {
            Ok((layout.relative(root), Folder::open(root).doing(format_args!("open {}", root.display()))?))
        };
        Ok(Self { tree: Tree::new(roots.iter().map(open).collect::<Result<_>>()?), layout })
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        self.tree.roots().iter().map(|(root, _)| self.layout.absolute(root)).collect()
    }

    pub fn destination<'a>(&'a self, store: &'a Store) -> Destination<'a> {
        Destination { layout: &self.layout, tree: &self.tree, store }
    }
}

impl Workspace {
    /// The workspace, its git folder, and the places where the policy lets worktrees be added.
    pub(crate) fn bed(&self) -> Result<Bed> {
        let mut roots = self.layout.roots();
        for place in self.policy()?.sandbox.worktrees.iter().filter(|_| self.layout.git.is_some()) {
            let place = fs::create_dir_all(place)
                .and_then(|()| fs::canonicalize(place))
                .doing(format_args!("make {}", place.display()))?;
            if !roots.iter().any(|root| root.starts_with(&place) || place.starts_with(root)) {
                roots.push(place);
            }
        }
        Bed::open(self.layout.clone(), &roots)
    }

    /// The artefacts that the policy adds to the usual ones.
    pub(crate) fn listed_artefacts(&self) -> Result<Globs> {
        Ok(Globs::anywhere(&self.policy()?.sandbox.artefacts)?)
    }

    /// The hidden paths that lie in one of `roots`.
    pub(crate) fn hidden_within(&self, roots: &[PathBuf]) -> Result<Vec<RepoPath>> {
        let (hidden, _) = confinement::hidden_and_exposed(&self.locations, &self.policy()?.sandbox);
        Ok(hidden_within(&hidden, &self.layout, roots))
    }
}

pub(crate) fn hidden_within(hidden: &[PathBuf], layout: &Layout, roots: &[PathBuf]) -> Vec<RepoPath> {
    let inside = cofferdam_sandbox::spellings_of(hidden).into_iter();
    inside.filter(|path| roots.iter().any(|root| path.starts_with(root))).map(|path| layout.relative(&path)).collect()
}

impl Sandbox<'_> {
    /// What this sandbox's stages lie on.
    pub(crate) fn bed(&self) -> Result<Bed> {
        if !self.is_clone() {
            return self.workspace.bed();
        }
        let layout = Layout::discover(&self.clone_folder())?;
        let roots = [layout.root.clone()];
        Bed::open(layout, &roots)
    }

    /// Where each root of `bed` appears inside.
    pub(crate) fn targets(&self, bed: &Bed) -> Vec<PathBuf> {
        bed.tree.roots().iter().map(|(root, _)| self.workspace.layout.absolute(root)).collect()
    }

    pub(crate) fn on_ground<T>(&self, bed: &Bed, work: impl FnOnce(&Ground<'_>) -> Result<T>) -> Result<T> {
        let listed = self.workspace.listed_artefacts()?;
        work(&Ground {
            layout: &bed.layout,
            lower: &bed.tree,
            store: &self.workspace.store,
            hidden: &self.workspace.hidden_within(&self.targets(bed))?,
            is_listed_artefact: &|path| listed.matches(path),
        })
    }
}
