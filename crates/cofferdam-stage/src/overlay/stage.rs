use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cofferdam_core::RepoPath;
use rustix::fs::Mode;

use super::record::Record;
use crate::copy::{Marks, copy};
use crate::error::Doing;
use crate::folder::{DEEPEST, kind};
use crate::remove::remove;
use crate::{Folder, Identity, Moment, Result, Start, Tree, document, is_artefact_name};

const RECORD: &str = "record.json";

/// One stage's folder. It holds `upper` and `work` for the workspace, a like pair for each other root, and a record.
#[derive(Debug)]
pub struct Stage {
    path: PathBuf,
    folder: Folder,
}

/// Held while a stage is sealed, landed or mirrored into.
#[derive(Debug)]
pub struct StageLock(#[expect(dead_code, reason = "closing it unlocks")] File);

/// Changes whenever something is written to a stage, outside the known build folders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    fingerprint: u64,
    /// The room that it takes on disk; with build folders only if they were asked for.
    pub bytes: u64,
}

impl Stage {
    /// Opens the stage at `path`, making an empty one if there is none.
    pub fn create(path: PathBuf) -> Result<Self> {
        let folder = fs::create_dir_all(&path).and_then(|()| Folder::open(&path)).doing("make", path.display())?;
        Ok(Self { path, folder })
    }

    pub fn open(path: PathBuf) -> Result<Option<Self>> {
        match Folder::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => Ok(Some(Self { folder: opened.doing("open", path.display())?, path })),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if the stage was removed in the meantime.
    pub fn lock(&self) -> Result<Option<StageLock>> {
        let attempt = || {
            let file = File::open(&self.path)?;
            file.lock()?;
            io::Result::Ok((file.metadata()?.nlink() > 0 && self.path.exists()).then_some(StageLock(file)))
        };
        match attempt() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            locked => locked.doing("lock", self.path.display()),
        }
    }

    /// The upper and the work folder for each root of `lower`. The upper ones are made; mounting makes the others.
    pub fn layers(&self, lower: &Tree) -> Result<Vec<(PathBuf, PathBuf)>> {
        let prepare = |root: &RepoPath, lower: &Folder| {
            let (upper, work) = (layer_name("upper", root), layer_name("work", root));
            match rustix::fs::mkdirat(&self.folder, &upper, Mode::RWXU) {
                Err(rustix::io::Errno::EXIST) => {}
                made => {
                    made?;
                    // The workspace's own folder shows the upper one's mode and owner.
                    let stat = rustix::fs::fstat(lower)?;
                    let flags = rustix::fs::AtFlags::empty();
                    rustix::fs::chmodat(&self.folder, &upper, Mode::from_raw_mode(stat.st_mode) | Mode::RWXU, flags)?;
                }
            }
            io::Result::Ok((self.path.join(upper), self.path.join(work)))
        };
        lower.roots().iter().map(|(root, lower)| prepare(root, lower).doing("prepare", self.path.display())).collect()
    }

    pub(super) fn uppers(&self, lower: &Tree) -> Result<Tree> {
        let open = |((root, _), (upper, _)): (&(RepoPath, Folder), (PathBuf, PathBuf))| {
            Ok((root.clone(), Folder::open(&upper).doing("open the staged folder", root)?))
        };
        lower.roots().iter().zip(self.layers(lower)?).map(open).collect::<Result<_>>().map(Tree::new)
    }

    fn upper_folders(&self) -> io::Result<Vec<Folder>> {
        let names = self.folder.list()?.into_iter().map(|(name, _)| name).filter(|name| name.starts_with(b"upper"));
        names.filter_map(|name| self.folder.folder(&name).transpose()).collect()
    }

    /// The stage's own copy of a file, for asking about it. Processes may be writing to it.
    pub fn file(&self, path: &RepoPath) -> Option<File> {
        let in_upper = |upper: &Folder| upper.descend(&path.parent()?).ok()??.file(path.name()).ok()?;
        self.upper_folders().ok()?.iter().find_map(in_upper).map(|(file, _)| file)
    }

    /// Whether nothing at all has been written. This is the whole cost of a command that only reads.
    pub fn is_untouched(&self) -> bool {
        let is_empty = |upper: &Folder| upper.list().is_ok_and(|entries| entries.is_empty());
        self.upper_folders().is_ok_and(|uppers| uppers.iter().all(is_empty))
    }

    /// Whether it is untouched, and has nothing on record either.
    pub fn is_bare(&self) -> bool {
        self.is_untouched() && self.folder.list().is_ok_and(|entries| entries.iter().all(|(_, kind)| kind.is_dir()))
    }

    pub fn activity(&self, with_build_folders: bool) -> Activity {
        let (mut hasher, mut bytes) = (DefaultHasher::new(), 0);
        for upper in self.upper_folders().unwrap_or_default() {
            visit(&upper, with_build_folders, 0, &mut |name, stat| {
                bytes += stat.st_blocks.unsigned_abs() * 512;
                let Identity { inode, size, changed, .. } = stat.into();
                (name, inode, size, changed).hash(&mut hasher);
            });
        }
        Activity { fingerprint: hasher.finish(), bytes }
    }

    /// The most that is known about the start when whoever started the command is gone: the overlay was mounted then.
    pub fn fallback_start(&self) -> Start {
        let mounted = self.folder.stat(b"work").ok().flatten().map_or(0, |stat| Identity::from(&stat).modified - 1);
        Start { moment: Moment(mounted), index: None, census: None, is_foreground: true }
    }

    /// Drops all that is staged. No process may be using the stage.
    pub fn clear(&self) -> Result<()> {
        let attempt = || {
            // Each upper folder leaves by one rename, so that a crash can't leave half a change to be landed.
            let names: Vec<_> = self.folder.list()?.into_iter().map(|(name, _)| name).collect();
            let trash = self.folder.make(&"trash".into())?;
            for name in names.iter().rev().filter(|name| *name != b"trash") {
                remove(&trash, name)?;
                rustix::fs::renameat(&self.folder, name, &trash, name)?;
            }
            remove(&self.folder, b"trash")
        };
        attempt().doing("clear", self.path.display())
    }

    /// Fills the empty stage `fork` with all that this one holds.
    pub fn copy_to(&self, _: &StageLock, fork: &Stage) -> Result<()> {
        let names = self.folder.list().doing("list", self.path.display())?.into_iter().map(|(name, _)| name);
        names.filter(|name| !name.starts_with(b"work")).try_for_each(|name| {
            copy(&self.folder, &name, &fork.folder, &name, Marks::Keep).doing("copy", self.path.display())
        })
    }

    pub fn remove(&self) -> Result<()> {
        if !self.is_untouched() {
            self.clear()?;
        }
        crate::remove_tree(&self.path)
    }

    pub(super) fn record(&self) -> Result<Record> {
        Ok(document::read(&self.path.join(RECORD))?.unwrap_or_default())
    }

    pub(super) fn save(&self, record: &Record) -> Result<()> {
        document::write(&self.path.join(RECORD), record)
    }
}

impl AsFd for Stage {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

fn layer_name(kind: &str, root: &RepoPath) -> String {
    if root.is_root() { kind.to_owned() } else { format!("{kind}-{:.16}", blake3::hash(root.as_bytes()).to_hex()) }
}

fn visit(folder: &Folder, with_build_folders: bool, depth: usize, found: &mut impl FnMut(&[u8], &rustix::fs::Stat)) {
    for (name, _) in folder.list().unwrap_or_default() {
        let Ok(Some(stat)) = folder.stat(&name) else { continue };
        if kind(&stat).is_dir() && is_artefact_name(&name) && !with_build_folders {
            continue;
        }
        found(&name, &stat);
        if let (true, Ok(Some(child))) = (kind(&stat).is_dir() && depth < DEEPEST, folder.folder(&name)) {
            visit(&child, with_build_folders, depth + 1, found);
        }
    }
}
