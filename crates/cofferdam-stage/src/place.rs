//! Writes entries into a folder that nothing else is using, by descriptor.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use cofferdam_core::{Entry, RepoPath};

use crate::error::Doing;
use crate::remove::remove;
use crate::{Folder, Result, Store, Tree};

/// Makes `path` hold `entry`, or nothing. Returns the folder that it is in.
pub(crate) fn place(tree: &Tree, path: &RepoPath, entry: Option<&Entry>, store: &Store) -> Result<Folder> {
    let (parent, name) = (tree.make_parent(path)?, path.name());
    remove(&parent, name).doing("replace", path)?;
    match entry {
        Some(Entry::File { digest, mode, .. }) => {
            let mut file = parent.create(name).doing("write", path)?;
            store.copy_out(digest, &mut file)?;
            file.set_permissions(Permissions::from_mode(*mode)).doing("write", path)?;
        }
        Some(Entry::Link { target }) => rustix::fs::symlinkat(target.as_bytes(), &parent, name).doing("write", path)?,
        Some(Entry::Folder { .. }) | None => {}
    }
    Ok(parent)
}
