use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use cofferdam_core::RepoPath;

use super::checkout::{Activity, Checkout};
use super::objects::Objects;
use super::past::{Inherited, Past};
use super::paths::is_outside;
use super::refs::resolve_head;
use super::settings::{Settings, read_file};
use crate::{GitDirs, Layout, Result, Store};

/// The working trees in the workspace, by their top folder: as the last plan leaves them, else as the host has them.
pub(super) struct Checkouts<'a> {
    pub layout: &'a Layout,
    pub store: &'a Store,
    /// A file of the commits that remotes have been seen to hold.
    pub relayed: Option<PathBuf>,
    by_top: RefCell<HashMap<RepoPath, Option<Rc<Checkout>>>>,
}

impl<'a> Checkouts<'a> {
    pub fn new(layout: &'a Layout, store: &'a Store) -> Self {
        Self { layout, store, relayed: None, by_top: RefCell::default() }
    }

    pub fn forget(&self) {
        self.by_top.borrow_mut().clear();
    }

    pub fn insert(&self, top: RepoPath, checkout: Rc<Checkout>) {
        self.by_top.borrow_mut().insert(top, Some(checkout));
    }

    /// The innermost checkout above `path`, and the path within it.
    pub fn holding(&self, path: &RepoPath) -> Result<Option<(Rc<Checkout>, RepoPath)>> {
        for top in path.ancestors().filter(|top| is_outside(top) == is_outside(path)) {
            let known = self.by_top.borrow().get(&top).cloned();
            let checkout = known.map_or_else(|| self.on_host(&top), Ok)?;
            self.by_top.borrow_mut().insert(top.clone(), checkout.clone());
            if checkout.is_some() {
                return Ok(checkout.zip(path.strip_prefix(&top)));
            }
        }
        Ok(None)
    }

    /// What the checkout around `top` says for a repository there.
    pub fn inherited_by(&self, top: &RepoPath) -> Result<Inherited> {
        let Some((outer, rest)) = self.holding(top)? else { return Ok(Inherited::default()) };
        Ok(Inherited { pins: outer.pins_at(&rest)?, outer: Some(outer.past.clone()), relayed: None })
    }

    /// What vouches for the commits of the workspace's own repository, besides its refs.
    pub fn inherited_by_root(&self) -> Inherited {
        Inherited { relayed: self.relayed.clone(), ..Inherited::default() }
    }

    fn on_host(&self, top: &RepoPath) -> Result<Option<Rc<Checkout>>> {
        let layout = self.layout;
        let Some(git) = GitDirs::of(&layout.absolute(top)) else { return Ok(None) };
        let (own, common) = (layout.relative(&git.own), layout.relative(&git.common));
        let head = resolve_head(&own, &common, |path| read_file(&layout.absolute(path)))?;
        let objects = Objects::open(&git.common, Settings::load(Some(&git))?.hash(), self.store)?;
        let past = Rc::new(Past::new(git.common, objects, Inherited::default()));
        Ok(Some(Checkout::new(past, Activity { before: head, after: head, ..Default::default() })))
    }
}
