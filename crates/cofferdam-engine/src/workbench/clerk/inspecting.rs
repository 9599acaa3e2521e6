//! Describing files and folders, inside the sandbox.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::absolute;

const MOST_ENTRIES: usize = 100_000;

/// A link is described, not followed. Bytes of a name that are not UTF-8 are replaced.
#[derive(Debug, Serialize, Deserialize)]
pub struct Inode {
    /// Absolute.
    pub path: String,
    /// With the bits of its type.
    pub mode: u32,
    pub size: u64,
    pub uid: u32,
    pub gid: u32,
    /// In seconds since the epoch.
    pub modified: i64,
    pub target: Option<String>,
}

/// With a `depth` of 0, the path itself. Otherwise what is in that folder, down to that many levels, sorted.
pub(super) fn inspect(path: &str, depth: u32) -> io::Result<Vec<Inode>> {
    let top: std::path::PathBuf = absolute(path)?.components().collect();
    if depth == 0 {
        return Ok(vec![describe(&top)?]);
    }
    let (mut found, mut pending) = (Vec::new(), vec![(top, depth)]);
    while let Some((folder, levels)) = pending.pop() {
        // What is further down may be closed, or gone by now.
        let entries = match fs::read_dir(folder) {
            Err(_) if levels < depth => continue,
            entries => entries?,
        };
        for entry in entries.flatten() {
            if found.len() == MOST_ENTRIES {
                return Err(io::Error::other(format!("it holds over {MOST_ENTRIES} entries at that depth")));
            }
            found.extend(describe(&entry.path()));
            if levels > 1 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push((entry.path(), levels - 1));
            }
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

fn describe(path: &Path) -> io::Result<Inode> {
    let (found, text) = (fs::symlink_metadata(path)?, |path: &Path| path.to_string_lossy().into_owned());
    Ok(Inode {
        path: text(path),
        mode: found.mode(),
        size: found.size(),
        uid: found.uid(),
        gid: found.gid(),
        modified: found.mtime(),
        target: fs::read_link(path).ok().as_deref().map(text),
    })
}
