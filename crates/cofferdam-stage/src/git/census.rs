//! Keeps what the files with uncommitted edits held when a command started.
//!
//! If the host saves such a file during the command, git's index is no true base for the merge: an edit that takes an
//! uncommitted line back would look like no edit, and be lost. Finding those files means looking at every tracked one,
//! so it is done in small steps, while the command runs.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::ControlFlow;

use cofferdam_core::{Entry, RepoPath};
use gix::index::State;
use gix::index::entry::Stat;

use super::index;
use super::settings::Settings;
use crate::error::Doing;
use crate::{Identity, Layout, Moment, Result, Start, Store, Tree};

const FILES_PER_STEP: usize = 200;
const LARGEST_FILE: u64 = 4 << 20;
const LARGEST_TOTAL: u64 = 32 << 20;

/// The files that did not look as git's index has them.
#[derive(Debug, Default)]
pub struct Census {
    /// Every file was read after this.
    begun: Moment,
    files: HashMap<RepoPath, (Identity, Vec<u8>)>,
}

pub struct CensusTaker<'a> {
    layout: &'a Layout,
    tree: &'a Tree,
    index: Option<&'a File>,
    listed: Option<State>,
    next: usize,
    kept_bytes: u64,
    census: Census,
}

impl Census {
    /// What `path` held at `start`, if it had uncommitted edits then and was found in time.
    pub(crate) fn entry(&self, path: &RepoPath, start: Moment, store: &Store) -> Result<Option<Entry>> {
        let kept = self.files.get(path).filter(|(identity, _)| start <= self.begun && !start.precedes(identity));
        kept.map(|(identity, content)| store.put_file(content, identity.mode & 0o777)).transpose()
    }
}

impl<'a> CensusTaker<'a> {
    pub fn new(layout: &'a Layout, tree: &'a Tree, start: &'a Start) -> Self {
        let census = Census { begun: start.moment, files: HashMap::new() };
        Self { layout, tree, index: start.index.as_ref(), listed: None, next: 0, kept_bytes: 0, census }
    }

    /// Breaks once all is done. What can't be read is left out, and has the index for its base.
    pub fn step(&mut self) -> ControlFlow<()> {
        let Some(listed) = self.listed.take().or_else(|| self.read_index().ok()?) else {
            return ControlFlow::Break(());
        };
        for entry in listed.entries().iter().skip(self.next).take(FILES_PER_STEP) {
            let _ = self.visit(RepoPath::new(entry.path(&listed).to_vec()), entry.stat);
        }
        self.next += FILES_PER_STEP;
        let is_done = self.next >= listed.entries().len();
        self.listed = Some(listed);
        if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn finish(self) -> Census {
        self.census
    }

    fn read_index(&self) -> Result<Option<State>> {
        let Some((file, git)) = self.index.zip(self.layout.git.as_ref()) else { return Ok(None) };
        index::of_open_file(file, git, Settings::load(Some(git))?.hash()).map(Some)
    }

    fn visit(&mut self, path: RepoPath, recorded: Stat) -> Result<()> {
        let Some(parent) = self.tree.parent(&path)? else { return Ok(()) };
        let look = || parent.stat(path.name()).doing("inspect", &path).map(|stat| stat.as_ref().map(Identity::from));
        let Some(identity) = look()? else { return Ok(()) };
        let modified = i64::from(recorded.mtime.secs) * 1_000_000_000 + i64::from(recorded.mtime.nsecs);
        let has_its_size = identity.size as u32 == recorded.size;
        // A time alone may differ for no reason, as in a copy of the repository. Such files leave room for the others.
        let room = if has_its_size { LARGEST_TOTAL / 2 } else { LARGEST_TOTAL }.saturating_sub(self.kept_bytes);
        if has_its_size && identity.modified == modified || identity.size > LARGEST_FILE.min(room) {
            return Ok(());
        }
        let Some((file, _)) = parent.file(path.name()).doing("open", &path)? else { return Ok(()) };
        let mut content = Vec::new();
        (&file).take(identity.size).read_to_end(&mut content).doing("read", &path)?;
        if look()? == Some(identity) {
            self.kept_bytes += identity.size;
            self.census.files.insert(path, (identity, content));
        }
        Ok(())
    }
}
