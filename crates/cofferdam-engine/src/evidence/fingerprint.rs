use std::collections::BTreeMap;

use cofferdam_core::{Digest, Entry, RepoPath};
use cofferdam_stage::git::trackable_files;
use cofferdam_stage::{Layout, Tree};

use crate::Result;
use crate::error::Doing;

/// What git would record of a tree: each file's content and whether it can be run, and each link's target.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Fingerprint(BTreeMap<RepoPath, (Kind, Digest)>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Plain,
    Program,
    Link,
}

impl Fingerprint {
    pub fn of(layout: &Layout, tree: &Tree) -> Result<Self> {
        let mut files = BTreeMap::new();
        for path in trackable_files(layout, tree, &RepoPath::root())? {
            let Some(parent) = tree.parent(&path)? else { continue };
            let read = || match parent.file(path.name())? {
                Some((file, stat)) => {
                    let digest = blake3::Hasher::new().update_reader(file)?.finalize();
                    std::io::Result::Ok(Some((file_kind(stat.st_mode), Digest(digest.into()))))
                }
                None => Ok(parent.read_link(path.name()).ok().map(|target| link(&target))),
            };
            files.extend(read().doing(format_args!("read {path}"))?.map(|found| (path, found)));
        }
        Ok(Self(files))
    }

    pub fn put(&mut self, path: &RepoPath, entry: Option<&Entry>) {
        if path.components().any(|name| name == b".git" || name == b"..") {
            return;
        }
        match entry {
            Some(Entry::File { digest, mode, .. }) => self.0.insert(path.clone(), (file_kind(*mode), *digest)),
            Some(Entry::Link { target }) => self.0.insert(path.clone(), link(target)),
            Some(Entry::Folder { .. }) | None => self.0.remove(path),
        };
    }

    /// Whether all that `earlier` had is here unchanged.
    pub fn extends(&self, earlier: &Self) -> bool {
        earlier.0.iter().all(|(path, file)| self.0.get(path) == Some(file))
    }

    pub fn first_difference<'a>(&'a self, other: &'a Self) -> Option<&'a RepoPath> {
        self.0.keys().chain(other.0.keys()).find(|path| self.0.get(path) != other.0.get(path))
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        for (path, (kind, digest)) in &self.0 {
            hasher.update(path.as_bytes()).update(&[0, *kind as u8]).update(&digest.0);
        }
        Digest(hasher.finalize().into())
    }
}

fn file_kind(mode: u32) -> Kind {
    if mode & 0o100 == 0 { Kind::Plain } else { Kind::Program }
}

fn link(target: &RepoPath) -> (Kind, Digest) {
    (Kind::Link, Digest(blake3::hash(target.as_bytes()).into()))
}
