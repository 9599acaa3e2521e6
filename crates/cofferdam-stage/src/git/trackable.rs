use cofferdam_core::RepoPath;
use rustix::fs::FileType;

use super::paths::DOT_GIT;
use crate::classify::Classifier;
use crate::error::Doing;
use crate::{Layout, Result, Tree};

/// The files and links below `folder` that git tracks or would add, sorted. Nested repositories are included.
pub fn trackable_files(layout: &Layout, tree: &Tree, folder: &RepoPath) -> Result<Vec<RepoPath>> {
    let mut classifier = Classifier::new(layout, Box::new(|path| tree.read(path)), Box::new(|path| tree.read(path)));
    let (mut files, mut pending) = (Vec::new(), vec![folder.clone()]);
    while let Some(folder) = pending.pop() {
        let Some(listing) = tree.folder(&folder)? else { continue };
        for (name, file_type) in listing.list().doing("list", &folder)? {
            let path = folder.join(&name);
            if name == DOT_GIT || classifier.is_ignored(&path, file_type.is_dir())? {
                continue;
            }
            match file_type {
                FileType::Directory => pending.push(path),
                FileType::RegularFile | FileType::Symlink => files.push(path),
                _ => {}
            }
        }
    }
    files.sort();
    Ok(files)
}
