//! Keeps a desk and the stand-in's view alike, by parcels: gzipped tar files that hold
//!
//! ```text
//! words  variables  setting   on the way out only: the command
//! sent                        on the way out only: the paths in `work/`
//! gone                        the paths to remove, each ended by a NUL
//! work/…                      what is new or has changed
//! ```

mod pack;
#[cfg(test)]
mod tests;
mod unpack;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use cofferdam_core::RepoPath;
use cofferdam_stage::git::trackable_files;
use cofferdam_stage::{Identity, Layout, Tree};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::Doing;

/// A parcel travels in parts of this size, each of which can be tried again.
pub(super) const PART: usize = 4 << 20;
pub(super) const DOT_GIT: &[u8] = b".git";
const GIT_CONFIG: &[u8] = b".git/config";
const WORK: &[u8] = b"work/";

pub(super) struct Mirror {
    tree: Tree,
    /// Where the command starts.
    folder: RepoPath,
    files: Vec<RepoPath>,
    withheld: HashSet<RepoPath>,
    sends_git: bool,
    /// What the desk holds.
    held: BTreeMap<RepoPath, Held>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Held {
    Folder {
        mode: u32,
    },
    /// A file or a link. While the local one has this identity, it need not be read.
    Leaf {
        digest: [u8; 32],
        identity: Identity,
    },
    /// Something that was not taken back.
    Unknown,
}

impl Mirror {
    pub fn open(folder: &Path) -> Result<Self> {
        let layout = Layout::discover(folder)?;
        let tree = Tree::open(&layout)?;
        let files = trackable_files(&layout, &tree, &RepoPath::root())?;
        let (withheld, held) = Default::default();
        Ok(Self { folder: layout.relative(folder), tree, files, withheld, sends_git: false, held })
    }

    pub fn files(&self) -> &[RepoPath] {
        &self.files
    }

    pub fn manifest(&self) -> Result<Vec<u8>> {
        postcard::to_stdvec(&self.held).map_err(io::Error::other).doing("note what E2B holds")
    }

    fn is_withheld(&self, path: &RepoPath) -> bool {
        self.withheld.contains(path) || path.ancestors().any(|folder| self.withheld.contains(&folder))
    }
}

/// Of a file's permissions and content, or of a link's target.
fn digest(mode: Option<u32>, content: impl io::Read) -> io::Result<[u8; 32]> {
    let mut hasher = blake3::Hasher::new();
    Ok(hasher.update(&mode.unwrap_or(u32::MAX).to_le_bytes()).update_reader(content)?.finalize().into())
}
