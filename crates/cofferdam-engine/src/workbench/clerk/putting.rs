//! Working out writes and making them, inside the sandbox.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use cofferdam_core::{Change, Entry, RepoPath};
use cofferdam_stage::{Store, patch};
use rustix::fs::Access;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tempfile::TempPath;

use super::{Answer, Failure, absolute, finding, real};
use crate::decide::real_path;

const LONGEST_NAME: usize = 255;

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

/// All or nothing: whatever can be foreseen to fail does so before any path has changed.
pub(super) fn put_all(puts: &[Put]) -> Answer<()> {
    let (removals, writes): (Vec<_>, Vec<_>) = puts.iter().partition(|it| matches!(it.content, Content::Nothing));
    let removed: BTreeSet<&Path> = removals.iter().map(|it| it.path.as_path()).collect();
    for path in &removed {
        let folder = path.parent().unwrap_or(path);
        fs::symlink_metadata(path).and_then(|_| may_write(folder)).map_err(Failure::about(path))?;
    }
    let drafts = writes.iter().map(|it| draft(it, &removed).map_err(Failure::about(&it.path)));
    let drafts = drafts.collect::<Answer<Vec<_>>>()?;
    // Removals come first, since a folder may take a file's place.
    removed.iter().try_for_each(|path| fs::remove_file(path).map_err(Failure::about(path)))?;
    writes.iter().zip(drafts).try_for_each(|(it, draft)| place(draft, &it.path).map_err(Failure::about(&it.path)))
}

/// Writes the content under a temporary name, in the nearest folder that exists.
fn draft(Put { path, content }: &Put, removed: &BTreeSet<&Path>) -> io::Result<TempPath> {
    let folder = nearest_folder(path, removed)?;
    let replaced = fs::symlink_metadata(path).ok().filter(|_| Some(folder) == path.parent());
    if replaced.as_ref().is_some_and(Metadata::is_dir) {
        for entry in fs::read_dir(path)? {
            removed.get(entry?.path().as_path()).ok_or(Errno::NOTEMPTY)?;
        }
    }
    let mut builder = tempfile::Builder::new();
    builder.prefix(".cofferdam-");
    match content {
        Content::Nothing => Err(io::ErrorKind::InvalidInput.into()),
        Content::Link(target) => {
            Ok(builder.make_in(folder, |name| symlink(OsStr::from_bytes(target.as_bytes()), name))?.into_temp_path())
        }
        Content::File { bytes, mode } => {
            let replaced = replaced.filter(Metadata::is_file);
            replaced.iter().try_for_each(|_| may_write(path))?;
            let (mut file, name) = builder.make_in(folder, |name| File::create_new(name))?.into_parts();
            let mode = mode.or(replaced.map(|old| old.permissions().mode()));
            mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))?;
            file.write_all(bytes).map(|()| name)
        }
    }
}

/// Fails if the folders that are missing above `path` could not be made.
fn nearest_folder<'a>(path: &'a Path, removed: &BTreeSet<&Path>) -> io::Result<&'a Path> {
    if path.iter().any(|name| name.len() > LONGEST_NAME) {
        return Err(Errno::NAMETOOLONG.into());
    }
    for folder in path.ancestors().skip(1).filter(|folder| !folder.ancestors().any(|it| removed.contains(it))) {
        match fs::metadata(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.is_symlink() => {}
            found => return if found?.is_dir() { Ok(folder) } else { Err(Errno::NOTDIR.into()) },
        }
    }
    Err(io::ErrorKind::NotFound.into())
}

fn may_write(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, Access::WRITE_OK)?)
}

fn place(draft: TempPath, path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir(path)?,
        Ok(_) => {}
        Err(_) => fs::create_dir_all(path.parent().unwrap_or(path))?,
    }
    Ok(draft.persist(path)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_all_paths_change_or_none() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        let write =
            |path: &str| Put { path: at(path), content: Content::File { bytes: ByteBuf::from(*b"new"), mode: None } };
        let remove = |path: &str| Put { path: at(path), content: Content::Nothing };
        fs::create_dir(at("folder")).unwrap();
        ["gone", "script", "folder/inner"].iter().for_each(|path| fs::write(at(path), "old").unwrap());
        fs::set_permissions(at("script"), Permissions::from_mode(0o750)).unwrap();

        let too_long = format!("fresh/{}", "x".repeat(300));
        for misfit in [write("folder"), write("folder/inner/below"), write(&too_long), remove("absent")] {
            assert!(put_all(&[remove("gone"), write("script"), misfit]).is_err());
            assert_eq!(["gone", "script"].map(|path| fs::read_to_string(at(path)).unwrap()), ["old", "old"]);
            assert_eq!(fs::read_dir(top.path()).unwrap().count(), 3);
        }
        let swaps =
            [write("gone/deep/below"), remove("gone"), write("folder"), remove("folder/inner"), write("script")];
        assert!(put_all(&swaps).is_ok());
        assert_eq!(
            ["gone/deep/below", "folder", "script"].map(|path| fs::read_to_string(at(path)).unwrap()),
            ["new"; 3]
        );
        assert_eq!(fs::metadata(at("script")).unwrap().permissions().mode() & 0o777, 0o750);
    }
}
