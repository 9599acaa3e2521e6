use std::io::Read;
use std::path::Path;

use cofferdam_core::{Entry, RepoPath};
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::folder::kind;
use crate::{Folder, Layout, Result, StageError, Store};

/// Tells one state of a file from any other without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub inode: u64,
    pub size: u64,
    pub mode: u32,
    /// Nanoseconds since the epoch.
    pub modified: i64,
    pub changed: i64,
}

impl From<&Stat> for Identity {
    #[allow(clippy::unnecessary_cast, reason = "the widths of these fields differ between architectures")]
    fn from(stat: &Stat) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            mode: stat.st_mode as u32,
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

/// A workspace's folders, read by descriptor: no link is followed on the way to a path.
#[derive(Debug)]
pub struct Tree {
    /// Each root with the path that names it; the workspace itself comes first.
    roots: Vec<(RepoPath, Folder)>,
}

impl Tree {
    pub fn new(roots: Vec<(RepoPath, Folder)>) -> Self {
        Self { roots }
    }

    pub fn open(layout: &Layout) -> Result<Self> {
        let open = |root: &Path| Ok((layout.relative(root), Folder::open(root).doing("open", root.display())?));
        layout.roots().iter().map(|root| open(root)).collect::<Result<_>>().map(Self::new)
    }

    pub fn roots(&self) -> &[(RepoPath, Folder)] {
        &self.roots
    }

    /// The root that holds `path`, and the rest of the path.
    pub(crate) fn locate(&self, path: &RepoPath) -> Result<(usize, RepoPath)> {
        let holders = self.roots.iter().enumerate().filter_map(|(n, (root, _))| Some((n, path.strip_prefix(root)?)));
        holders
            .min_by_key(|(_, rest)| rest.as_bytes().len())
            .filter(|(_, rest)| rest.components().all(|name| name != b".."))
            .ok_or_else(|| StageError::Outside(path.clone()))
    }

    /// `None` if no folder is at `path`.
    pub fn folder(&self, path: &RepoPath) -> Result<Option<Folder>> {
        let (root, rest) = self.locate(path)?;
        self.roots[root].1.descend(&rest).doing("open", path)
    }

    /// The folder that holds `path`; `None` if there is none.
    pub fn parent(&self, path: &RepoPath) -> Result<Option<Folder>> {
        self.folder(&path.parent().ok_or_else(|| StageError::Outside(path.clone()))?)
    }

    pub(crate) fn make_parent(&self, path: &RepoPath) -> Result<Folder> {
        if let Some(parent) = self.parent(path)? {
            return Ok(parent);
        }
        let (root, rest) = self.locate(path)?;
        self.roots[root].1.make(&rest.parent().unwrap_or_default()).doing("make a folder for", path)
    }

    pub fn stat(&self, path: &RepoPath) -> Result<Option<Stat>> {
        self.parent(path)?.map_or(Ok(None), |parent| parent.stat(path.name()).doing("inspect", path))
    }

    /// The content of the regular file at `path`.
    pub fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let Some(parent) = self.parent(path)? else { return Ok(None) };
        let Some((mut file, _)) = parent.file(path.name()).doing("open", path)? else { return Ok(None) };
        let mut content = Vec::new();
        file.read_to_end(&mut content).doing("read", path)?;
        Ok(Some(content))
    }

    /// What `path` holds now, with a file's content copied to the store.
    pub fn capture(&self, path: &RepoPath, store: &Store) -> Result<Option<(Entry, Identity)>> {
        self.parent(path)?.map_or(Ok(None), |parent| capture(&parent, path, store))
    }
}

/// The identity is from before the content was read, so a write during the read shows as a changed identity.
pub(crate) fn capture(parent: &Folder, path: &RepoPath, store: &Store) -> Result<Option<(Entry, Identity)>> {
    let Some(stat) = parent.stat(path.name()).doing("inspect", path)? else { return Ok(None) };
    let special = |kind| Err(StageError::Special { path: path.clone(), kind });
    let entry = match kind(&stat) {
        FileType::RegularFile => {
            let Some((file, stat)) = parent.file(path.name()).doing("open", path)? else { return Ok(None) };
            let entry = store.copy_in(file, stat.st_mode & 0o777).doing("keep a copy of", path)?;
            return Ok(Some((entry, Identity::from(&stat))));
        }
        FileType::Symlink => Entry::Link { target: parent.read_link(path.name()).doing("read", path)? },
        // Whether a folder is setgid follows from its parent, and is no part of a change.
        FileType::Directory => Entry::Folder { mode: stat.st_mode & 0o1777 },
        FileType::Fifo => return special("FIFO"),
        FileType::Socket => return special("socket"),
        _ => return special("device"),
    };
    Ok(Some((entry, Identity::from(&stat))))
}
