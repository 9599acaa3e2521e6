//! Working out writes and making them, inside the sandbox.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use cofferdam_core::{Change, Entry, RepoPath};
use cofferdam_stage::{Store, patch};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{Answer, Failure, absolute, finding, open_regular, real};
use crate::decide::real_path;

/// What a path is to hold. It is absolute, with no link above its last name.
#[derive(Serialize, Deserialize)]
pub(crate) struct Put {
    pub path: PathBuf,
    pub content: Content,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Content {
    /// With no mode, the file keeps its own.
    File {
        bytes: ByteBuf,
        mode: Option<u32>,
    },
    Link(RepoPath),
    Nothing,
}

pub(super) fn locate(path: &str) -> Answer<PathBuf> {
    let real = real(path).map_err(Failure::about(path))?;
    match fs::metadata(&real) {
        Ok(found) if !found.is_file() => {
            Err(Failure::Unfit(format!("{path:?} cannot be written: it is no regular file")))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Failure::about(path)(error)),
        _ => Ok(real),
    }
}

pub(super) fn locate_existing(path: &str) -> Answer<PathBuf> {
    let given = absolute(path).map_err(Failure::about(path))?;
    let is_folder = fs::symlink_metadata(&given).map_err(Failure::about(path))?.is_dir();
    let parts = given.parent().zip(given.file_name()).filter(|_| !is_folder);
    let real = parts.map(|(folder, name)| real_path(folder, &mut 0).join(name));
    real.ok_or_else(|| Failure::Unfit(format!("{path:?} is a folder; delete it with a command")))
}

pub(super) fn preview(diff: &str) -> Answer<Vec<Put>> {
    let ((layout, tree), scratch) = (finding::workspace()?, tempfile::tempdir().map_err(Failure::unfit)?);
    let store = Store::new(scratch.path().to_owned());
    let put = |Change { path, after, .. }| {
        let content = match after {
            Some(Entry::File { digest, mode, .. }) => {
                Content::File { bytes: store.read(&digest).map_err(Failure::unfit)?.into(), mode: Some(mode) }
            }
            Some(Entry::Link { target }) => Content::Link(target),
            Some(Entry::Folder { .. }) | None => Content::Nothing,
        };
        Ok(Put { path: layout.absolute(&path), content })
    };
    patch::read(diff.as_bytes(), &tree, &store).map_err(Failure::unfit)?.into_iter().map(put).collect()
}

/// Removals come first, since a folder may take a file's place.
pub(super) fn put_all(puts: &[Put]) -> Answer<()> {
    let (removals, writes): (Vec<_>, Vec<_>) = puts.iter().partition(|it| matches!(it.content, Content::Nothing));
    removals.into_iter().chain(writes).try_for_each(|it| put(&it.path, &it.content).map_err(Failure::about(&it.path)))
}

fn put(path: &Path, content: &Content) -> io::Result<()> {
    let make_way = |keeps_file: bool| match fs::symlink_metadata(path) {
        Ok(found) if found.is_file() && keeps_file => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => fs::create_dir_all(path.parent().unwrap_or(path)),
    };
    match content {
        Content::Nothing => fs::remove_file(path),
        Content::Link(target) => make_way(false).and_then(|()| symlink(OsStr::from_bytes(target.as_bytes()), path)),
        Content::File { bytes, mode } => {
            make_way(true)?;
            let mut file = open_regular(path, File::options().write(true).create(true).truncate(true))?;
            file.write_all(bytes)?;
            mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
        }
    }
}
