use std::collections::VecDeque;

use cofferdam_core::RepoPath;
use rustix::fs::FileType;

use super::paths::DOT_GIT;
use crate::classify::Classifier;
use crate::error::Doing;
use crate::{Layout, Result, Tree};

/// The files and links below `folder` that git tracks or would add, sorted. Nested repositories are included.
pub fn trackable_files(layout: &Layout, tree: &Tree, folder: &RepoPath) -> Result<Vec<RepoPath>> {
    let mut files = Vec::new();
    let keep = |path| {
        files.push(path);
        false
    };
    search(layout, tree, folder, |_| true, keep)?;
    files.sort();
    Ok(files)
}

/// Whether any such file `is_wanted`. Only the folders that `may_hold` one are read, and only until one is found.
pub fn has_trackable_file(
    layout: &Layout,
    tree: &Tree,
    may_hold: impl Fn(&RepoPath) -> bool,
    is_wanted: impl Fn(&RepoPath) -> bool,
) -> Result<bool> {
    search(layout, tree, &RepoPath::root(), may_hold, |path| is_wanted(&path))
}

fn search(
    layout: &Layout,
    tree: &Tree,
    start: &RepoPath,
    enters: impl Fn(&RepoPath) -> bool,
    mut stops_at: impl FnMut(RepoPath) -> bool,
) -> Result<bool> {
    let mut classifier = Classifier::of(layout, tree);
    let mut pending = VecDeque::from([start.clone()]);
    while let Some(folder) = pending.pop_front() {
        let Some(listing) = tree.folder(&folder)? else { continue };
        for (name, file_type) in listing.list().doing("list", &folder)? {
            let (path, is_folder) = (folder.join(&name), file_type.is_dir());
            if name == DOT_GIT || is_folder && !enters(&path) || classifier.is_ignored(&path, is_folder)? {
                continue;
            }
            if is_folder {
                pending.push_back(path);
            } else if matches!(file_type, FileType::RegularFile | FileType::Symlink) && stops_at(path) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
