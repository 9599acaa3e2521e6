//! Brings the index's record of file times and inodes up to date after a landing, as `git status` would.
//!
//! Without it, commands that trust that record, such as `git merge --abort`, take landed files for edited ones.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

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
use crate::{GitDirs, Layout, Result, Tree};

/// Entries of one checkout's index whose record may not fit the landed files.
#[derive(Debug)]
pub struct StaleEntries {
    pub(super) top: RepoPath,
    pub(super) paths: BTreeSet<BString>,
}

impl StaleEntries {
    /// Only a file that holds what its entry says is recorded. On failure the index stays as it was, and is still right.
    pub fn refresh(&self, layout: &Layout, tree: &Tree) -> Result<()> {
        let Some(git) = GitDirs::of(&layout.absolute(&self.top)) else { return Ok(()) };
        let file = git.own.join("index");
        let mut lock = tempfile::Builder::new()
            .prefix("index.lock")
            .rand_bytes(0)
            .tempfile_in(&git.own)
            .doing("lock", file.display())?;
        let old = fs::metadata(&file).doing("inspect", file.display())?;
        let modified = old.mtime().saturating_mul(1_000_000_000);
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
        lock.write_all(&index::encode(state)?).doing("write", file.display())?;
        lock.as_file().set_permissions(old.permissions()).doing("write", file.display())?;
        lock.persist(&file).map(drop).doing("replace", file.display())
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
