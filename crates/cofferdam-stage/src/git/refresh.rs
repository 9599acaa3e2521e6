//! Brings the index's record of file times and inodes up to date after a landing, as `git status` would.
//!
//! Without it, commands that trust that record, such as `git merge --abort`, take landed files for edited ones.

use std::collections::BTreeSet;

use bstr::BString;
use cofferdam_core::RepoPath;
use gix::ObjectId;
use gix::index::entry::{Flags, Stage, Stat};
use gix::index::fs::Metadata;
use gix::objs::Kind;

use super::convert::Converter;
use super::index;
use super::settings::Settings;
use crate::error::Doing;
use crate::{GitDirs, Identity, Layout, Result, Tree};

/// Entries of one checkout's index whose record may not fit the landed files.
#[derive(Debug)]
pub struct StaleEntries {
    pub(super) top: RepoPath,
    pub(super) paths: BTreeSet<BString>,
}

impl StaleEntries {
    /// The index's path, its identity as it was read, and its new content. Only a file that holds what its entry says
    /// is recorded.
    pub(crate) fn refreshed(&self, layout: &Layout, tree: &Tree) -> Result<Option<(RepoPath, Identity, Vec<u8>)>> {
        let Some(git) = GitDirs::of(&layout.absolute(&self.top)) else { return Ok(None) };
        let file = layout.relative(&git.own.join("index"));
        let Some(old) = tree.stat(&file)?.as_ref().map(Identity::from) else { return Ok(None) };
        let modified = old.modified - old.modified.rem_euclid(1_000_000_000);
        let settings = Settings::load(Some(&git))?;
        let mut converter = Converter::new(&settings, &git, Box::new(|path| tree.read(&self.top.join(path))))?;
        let mut state = index::of_host(&git, settings.hash())?;
        for (entry, path) in state.entries_mut_with_paths() {
            let is_plain = entry.stage() == Stage::Unconflicted && !entry.flags.contains(Flags::INTENT_TO_ADD);
            if is_plain && (self.paths.contains(path) || index::is_racy(entry, modified)) {
                let path = RepoPath::new(path.to_vec());
                entry.stat = self.record_of(&path, entry.id, tree, layout, &mut converter)?.unwrap_or_default();
            }
        }
        Ok(Some((file, old, index::encode(state)?)))
    }

    fn record_of(
        &self,
        path: &RepoPath,
        id: ObjectId,
        tree: &Tree,
        layout: &Layout,
        converter: &mut Converter,
    ) -> Result<Option<Stat>> {
        let full = self.top.join(path);
        let Some(folder) = tree.parent(&full)? else { return Ok(None) };
        // Before the content is read, so that a write in between shows as a change.
        let Ok(metadata) = Metadata::from_path_no_follow(&layout.absolute(&full)) else { return Ok(None) };
        let is_it = |content: &[u8]| gix::objs::compute_hash(id.kind(), Kind::Blob, content).is_ok_and(|it| it == id);
        let matches = if metadata.is_symlink() {
            is_it(folder.read_link(full.name()).doing("read", &full)?.as_bytes())
        } else {
            let content = tree.read(&full)?;
            match content {
                Some(it) => is_it(&it) || is_it(&converter.stored(path, &it, None)?),
                None => false,
            }
        };
        Ok(Stat::from_fs(&metadata).ok().filter(|_| matches))
    }
}
