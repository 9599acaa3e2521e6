//! Questions that the host's index answers.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::fs::File;

use bstr::ByteSlice;
use cofferdam_core::{Entry, RepoPath};
use gix::index::State;
use gix::index::entry::{Flags, Stage};

use super::convert::Converter;
use super::index;
use super::objects::Objects;
use super::paths::is_outside;
use super::settings::{Settings, read_file};
use crate::{GitDirs, Layout, Result, Store};

/// The paths that the host's indexes list. An index is loaded when it first matters.
pub struct Tracked<'a> {
    layout: &'a Layout,
    /// By folder; `None` for one that is not the top of a repository.
    indexes: HashMap<RepoPath, Option<Box<State>>>,
}

impl<'a> Tracked<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, indexes: HashMap::new() }
    }

    /// Whether the workspace's repository, or one nested in it, tracks `path` or something below it.
    pub fn holds(&mut self, path: &RepoPath) -> Result<bool> {
        for top in path.ancestors().filter(|top| is_outside(top) == is_outside(path)) {
            let Some(rest) = path.strip_prefix(&top) else { continue };
            if self.index_at(top)?.is_some_and(|index| lists(index, rest.as_bytes())) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn index_at(&mut self, top: RepoPath) -> Result<Option<&State>> {
        let index = match self.indexes.entry(top) {
            Occupied(known) => known.into_mut(),
            Vacant(slot) => {
                let load = |git| index::of_host(&git, Settings::load(Some(&git))?.hash()).map(Box::new);
                let index = GitDirs::of(&self.layout.absolute(slot.key())).map(load).transpose()?;
                slot.insert(index)
            }
        };
        Ok(index.as_deref())
    }
}

fn lists(index: &State, path: &[u8]) -> bool {
    index.entry_index_by_path(path.as_bstr()).is_ok()
        || index.prefixed_entries([path, b"/"].concat().as_bstr()).is_some()
}

/// The workspace's index as it stood when a command started. Git replaces an index by rename, so the open file keeps it.
pub struct StartIndex {
    file: File,
    loaded: Option<(State, Objects, Settings)>,
}

impl StartIndex {
    pub fn new(file: File) -> Self {
        Self { file, loaded: None }
    }

    /// That index's version of `path` as git would check it out, but for filter programs. It is put in the store.
    pub fn entry(&mut self, path: &RepoPath, layout: &Layout, store: &Store) -> Result<Option<Entry>> {
        let Some(git) = &layout.git else { return Ok(None) };
        let loaded = self.loaded.take().map_or_else(|| self.load(git, store), Ok)?;
        let (index, objects, settings) = self.loaded.insert(loaded);
        let listed = index.entry_by_path_and_stage(path.as_bytes().as_bstr(), Stage::Unconflicted);
        let Some(leaf) = listed.filter(|entry| !entry.flags.contains(Flags::INTENT_TO_ADD)).and_then(index::leaf)
        else {
            return Ok(None);
        };
        match objects.entry(leaf)? {
            Some(Entry::File { digest, mode, .. }) => {
                let mut converter = Converter::new(settings, git, Box::new(|path| read_file(&layout.absolute(path))))?;
                store.put_file(&converter.checked_out(path, &store.read(&digest)?)?, mode).map(Some)
            }
            other => Ok(other),
        }
    }

    fn load(&self, git: &GitDirs, store: &Store) -> Result<(State, Objects, Settings)> {
        let settings = Settings::load(Some(git))?;
        let index = index::of_open_file(&self.file, git, settings.hash())?;
        Ok((index, Objects::open(&git.common, settings.hash(), store)?, settings))
    }
}
