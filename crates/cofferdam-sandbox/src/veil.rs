//! Hidden names are absent, not covered.
//!
//! A mount on top of `~/.netrc` vanishes when the host replaces that file, and can't be put on a file that doesn't
//! exist yet. So the folder above is shown through an overlay whose top layer, the mask, holds a whiteout for each
//! hidden name. The overlay also cuts off every socket below that folder.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode};

use crate::error::Step;
use crate::mounts::{self, INERT, Overlay, READ_ONLY, Refresher};
use crate::{Layers, Result, Spec};

/// A tree that mirrors the host's paths, with whiteouts for what is hidden and folders for what will be mounted.
pub(crate) struct Mask {
    folder: PathBuf,
    hidden: BTreeSet<PathBuf>,
    exposed: Vec<PathBuf>,
    mirrored: RefCell<BTreeSet<PathBuf>>,
}

impl Mask {
    pub fn build(folder: PathBuf, spec: &Spec) -> Result<Self> {
        let exposed = spec.exposed.iter().filter_map(|path| fs::canonicalize(path).ok()).collect();
        let mut mask = Self { folder, hidden: BTreeSet::new(), exposed, mirrored: RefCell::default() };
        // In sorted order a folder comes before what it holds.
        for path in spellings_of(&spec.hidden) {
            if !mask.hides(&path) {
                mask.hide(&path).step(format_args!("hide {}", path.display()))?;
                mask.hidden.insert(path);
            }
        }
        Ok(mask)
    }

    fn hide(&self, path: &Path) -> io::Result<()> {
        let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        if !self.mirror_folder(parent)? {
            return Ok(());
        }
        if self.exposed_below(path).next().is_some() {
            return self.mirror_folder(path).map(drop);
        }
        Ok(rustix::fs::mknodat(CWD, self.mirror(path), FileType::CharacterDevice, Mode::empty(), 0)?)
    }

    /// Makes `folder` exist inside even if the host lacks it. False if something else is in the way.
    pub fn mirror_folder(&self, folder: &Path) -> io::Result<bool> {
        if self.mirrored.borrow().contains(folder) {
            return Ok(true);
        }
        if self.hidden.contains(folder) {
            return Ok(false);
        }
        let mirror = self.mirror(folder);
        let host = fs::symlink_metadata(folder).ok();
        let parent_is_ready = folder.parent().map_or(Ok(true), |parent| self.mirror_folder(parent))?;
        if !parent_is_ready || host.as_ref().is_some_and(|host| !host.is_dir()) {
            return Ok(false);
        }
        fs::create_dir(&mirror)?;
        host.map_or(Ok(()), |host| fs::set_permissions(&mirror, host.permissions()))?;
        self.mirrored.borrow_mut().insert(folder.to_owned());
        Ok(true)
    }

    fn mirror(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn hides(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.hidden.contains(ancestor))
    }

    pub fn hidden(&self) -> impl Iterator<Item = &Path> {
        self.hidden.iter().map(PathBuf::as_path)
    }

    pub fn hidden_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.hidden().filter(move |path| path.starts_with(folder))
    }

    fn exposed_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.exposed.iter().filter(move |path| path.starts_with(folder) && *path != folder)
    }

    /// An overlay of `lowers` that will stand at `target`, without the names that are hidden there.
    pub fn overlay(&self, target: &Path, lowers: &[&Path], layers: Option<&Layers>) -> Result<Overlay> {
        let mirror = self.mirror(target);
        // With no upper folder, the kernel wants two layers.
        let is_needed = layers.is_none() || self.hidden_below(target).next().is_some();
        let masked = is_needed.then_some(mirror.as_path()).into_iter().chain(lowers.iter().copied());
        mounts::overlay(&masked.collect::<Vec<_>>(), layers)
    }

    /// Replaces each hidden folder that has exposed entries by one that holds only those.
    pub fn expose(&self, root: impl AsFd) -> Result<()> {
        for folder in self.hidden().filter(|folder| self.exposed_below(folder).next().is_some()) {
            let stand_in = mounts::filesystem("tmpfs", &["mode=700"], INERT)?;
            mounts::place(&stand_in, &root, folder)?;
            for path in self.exposed_below(folder) {
                let copy = mounts::bind(path, READ_ONLY).step(format_args!("expose {}", path.display()))?;
                mounts::place(copy, &root, path)?;
            }
            crate::sys::restrict_mount(stand_in, READ_ONLY).step("protect an exposed folder")?;
        }
        Ok(())
    }

    /// Covers the hidden paths below `folder`, for a view in which that folder is the host's own.
    pub fn cover_below(&self, folder: &Path) -> Result<()> {
        for path in self.hidden_below(folder).filter(|path| !path.is_symlink()) {
            if let Ok(point) = mounts::handle(path) {
                mounts::cover(point, Path::new("/dev/null")).step(format_args!("hide {}", path.display()))?;
            }
        }
        Ok(())
    }
}

/// Every real path that hiding these hides: each name itself, and what it leads to. A dotfile manager makes `~/.ssh` a
/// link into another folder.
pub fn spellings_of(hidden: &[PathBuf]) -> BTreeSet<PathBuf> {
    // A hundred names lie in a handful of folders.
    let mut parents = BTreeMap::new();
    let mut spellings = BTreeSet::new();
    for path in hidden {
        let name = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => resolve_among(parent, &mut parents).join(name),
            _ => path.to_owned(),
        };
        spellings.extend(fs::read_link(&name).map(|target| resolve(&name.with_file_name("").join(target))));
        spellings.insert(name);
    }
    spellings
}

/// Like [`resolve`], with one system call for each folder that is not in `known` yet.
fn resolve_among<'a>(folder: &'a Path, known: &mut BTreeMap<&'a Path, PathBuf>) -> PathBuf {
    if let Some(real) = known.get(folder) {
        return real.clone();
    }
    let real = match (folder.parent(), folder.file_name()) {
        (Some(parent), Some(name)) if !folder.is_symlink() => resolve_among(parent, known).join(name),
        _ => resolve(folder),
    };
    known.insert(folder, real.clone());
    real
}

/// Follows the links in as much of `path` as exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Shows the host's folders below a new root, read-only and without their hidden names.
pub(crate) struct Veils<'a> {
    pub mask: &'a Mask,
    pub root: &'a Path,
    pub refreshers: Vec<Refresher>,
    /// Folders shown entry by entry. They don't follow the host when it adds or replaces an entry.
    pub listed: Vec<PathBuf>,
}

impl Veils<'_> {
    pub fn show(&mut self, folder: &Path) -> Result<()> {
        let root = mounts::handle(self.root).step("open its root")?;
        self.mask.mirror_folder(folder).step(format_args!("show {}", folder.display()))?;
        if let Ok(Overlay { mount, refresher }) = self.mask.overlay(folder, &[folder], None) {
            self.refreshers.push(refresher);
            return mounts::place(mount, root, folder);
        }
        // No overlay can stand on a folder that has mounts below it, nor on some filesystems.
        let stand_in = mounts::filesystem("tmpfs", &["mode=755"], INERT)?;
        mounts::place(&stand_in, root, folder)?;
        self.show_entries(folder, &[])?;
        self.add_mount_points(folder).step(format_args!("show {}", folder.display()))?;
        crate::sys::restrict_mount(stand_in, READ_ONLY).step(format_args!("protect {}", folder.display()))
    }

    /// Fills the empty, writable folder that stands for `folder`.
    pub fn show_entries(&mut self, folder: &Path, left_out: &[&str]) -> Result<()> {
        let step = format!("show {}", folder.display());
        let root = mounts::handle(self.root).step("open its root")?;
        self.listed.push(folder.to_owned());
        for entry in fs::read_dir(folder).step(&step)? {
            let entry = entry.step(&step)?;
            let (path, kind) = (entry.path(), entry.file_type().step(&step)?);
            if left_out.iter().any(|name| entry.file_name() == *name) {
                continue;
            } else if self.mask.hides(&path) {
                if self.mask.mirror(&path).is_dir() {
                    fs::create_dir(self.inside(&path)).step(&step)?;
                }
            } else if kind.is_symlink() {
                symlink(fs::read_link(&path).step(&step)?, self.inside(&path)).step(&step)?;
            } else if kind.is_dir() && folder != Path::new("/") && self.mask.mirror(&path).is_dir() {
                self.show(&path)?;
            } else if kind.is_dir() || kind.is_file() {
                // What can't be bound, such as a dead network mount, is better absent than fatal.
                if let Ok(copy) = mounts::bind(&path, READ_ONLY) {
                    mounts::place(copy, &root, &path)?;
                }
            }
        }
        Ok(())
    }

    /// Makes the mask's folders that the host lacks.
    fn add_mount_points(&self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(self.mask.mirror(folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if entry.file_type()?.is_dir() && fs::create_dir(self.inside(&path)).is_ok() {
                self.add_mount_points(&path)?;
            }
        }
        Ok(())
    }

    fn inside(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }
}
