//! Making mounts and putting them in place, by descriptor.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};

use crate::error::Step;
use crate::{Layers, Result, SandboxError, sys};

pub(crate) const INERT: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
pub(crate) const READ_ONLY: MountAttrFlags = INERT.union(MountAttrFlags::MOUNT_ATTR_RDONLY);
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A new filesystem, not yet attached. An option is `key=value` or a bare flag.
pub(crate) fn filesystem(kind: &str, options: &[&str], attributes: MountAttrFlags) -> Result<OwnedFd> {
    create(kind, options, attributes).map(|(mount, _)| mount).step(format_args!("mount a {kind} filesystem"))
}

fn create(kind: &str, options: &[&str], attributes: MountAttrFlags) -> io::Result<(OwnedFd, OwnedFd)> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    mount::fsconfig_set_string(&context, "source", kind)?;
    for option in options {
        match option.split_once('=') {
            Some((key, value)) => mount::fsconfig_set_string(&context, key, value)?,
            None => mount::fsconfig_set_flag(&context, *option)?,
        }
    }
    mount::fsconfig_create(&context)?;
    Ok((mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?, context))
}

/// A copy of the mounts at and below `path`, not yet attached.
pub(crate) fn bind(path: &Path, attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let copy = mount::open_tree(CWD, path, flags)?;
    sys::restrict_mount(&copy, attributes)?;
    Ok(copy)
}

pub(crate) fn attach(mount: impl AsFd, point: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(mount, "", point, "", flags)?)
}

pub(crate) fn handle(path: &Path) -> io::Result<OwnedFd> {
    Ok(fs::open(path, HANDLE, Mode::empty())?)
}

/// Attaches a mount at `path` below `root`, and makes the mount point if there is none.
///
/// No link is followed: part of the way may lie in a folder that earlier commands could write.
pub(crate) fn place(mount: impl AsFd, root: impl AsFd, path: &Path) -> Result<()> {
    let attempt = || {
        let parent = folder_below(root, path.parent().unwrap_or(path))?;
        let name = path.file_name().ok_or(Errno::INVAL)?;
        let point = match FileType::from_raw_mode(fs::fstat(&mount)?.st_mode) {
            FileType::Directory => subfolder(&parent, name)?,
            _ => {
                let _ = fs::mknodat(&parent, name, FileType::RegularFile, Mode::empty(), 0);
                fs::openat(&parent, name, HANDLE | OFlags::NOFOLLOW, Mode::empty())?
            }
        };
        attach(&mount, point)
    };
    attempt().step(format_args!("mount {}", path.display()))
}

/// Opens the folder at `path` below `root`, making it as needed and following no link.
pub(crate) fn folder_below(root: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let mut names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names.try_fold(root.as_fd().try_clone_to_owned()?, |folder, name| subfolder(&folder, name.as_os_str()))
}

fn subfolder(parent: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    let open = || fs::openat(parent, name, HANDLE | OFlags::DIRECTORY | OFlags::NOFOLLOW, Mode::empty());
    match open() {
        Err(Errno::NOENT) => {}
        Err(Errno::NOTDIR | Errno::LOOP) => fs::unlinkat(parent, name, AtFlags::empty())?,
        opened => return Ok(opened?),
    }
    fs::mkdirat(parent, name, Mode::from_raw_mode(0o755))?;
    Ok(open()?)
}

/// Makes a file or folder empty and unusable. Unlike a whiteout this lasts only until the host replaces it.
pub(crate) fn cover(point: OwnedFd, null_device: &Path) -> io::Result<()> {
    let lid = match FileType::from_raw_mode(fs::fstat(&point)?.st_mode) {
        FileType::Directory => create("tmpfs", &["mode=000"], READ_ONLY)?.0,
        _ => bind(null_device, READ_ONLY)?,
    };
    attach(lid, point)
}

pub(crate) struct Overlay {
    pub mount: OwnedFd,
    pub refresher: Refresher,
}

/// An overlay of `lowers`, topmost first. The last one is the host's folder, which errors name.
pub(crate) fn overlay(lowers: &[&Path], layers: Option<&Layers>) -> Result<Overlay> {
    let folder = lowers.last().copied().unwrap_or(Path::new(""));
    mount_overlay(lowers, layers).map_err(|cause| match mount_below(folder) {
        Some(mount) => SandboxError::MountBelow { folder: folder.to_owned(), mount },
        None => SandboxError::NoOverlay { folder: folder.to_owned(), cause: cause.to_string() },
    })
}

fn mount_overlay(lowers: &[&Path], layers: Option<&Layers>) -> io::Result<Overlay> {
    // Layers are named by descriptor: an option holds only 255 bytes, and a path may have `:` or `,` in it.
    let mut handles = Vec::new();
    let mut name = |path: &Path| {
        let opened = handle(path)?;
        let name = format!("/proc/self/fd/{}", opened.as_raw_fd());
        handles.push(opened);
        io::Result::Ok(name)
    };
    let lowers = lowers.iter().map(|lower| name(lower)).collect::<io::Result<Vec<_>>>()?;
    let mut options = vec!["userxattr".to_owned(), format!("lowerdir={}", lowers.join(":"))];
    if let Some(Layers { upper, work }) = layers {
        prepare_work_folder(work)?;
        // Without `volatile`, each unmount would sync the whole filesystem that holds the upper folder.
        options.extend([format!("upperdir={}", name(upper)?), format!("workdir={}", name(work)?), "volatile".into()]);
    }
    let options: Vec<&str> = options.iter().map(String::as_str).collect();
    let (mount, context) = create("overlay", &options, if layers.is_some() { INERT } else { READ_ONLY })?;
    Ok(Overlay { mount, refresher: Refresher { context, read_only: layers.is_none() } })
}

/// A volatile mount leaves a mark that makes the next mount fail.
pub(crate) fn prepare_work_folder(work: &Path) -> io::Result<()> {
    match std::fs::create_dir(work) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            match std::fs::remove_dir_all(work.join("work")) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            }
        }
        made => made,
    }
}

/// Makes an overlay forget what it has looked up, so that it shows the host's later edits.
#[derive(Debug)]
pub(crate) struct Refresher {
    pub context: OwnedFd,
    pub read_only: bool,
}

impl Refresher {
    pub fn refresh(&self) -> Result<()> {
        let reconfigure = || {
            if self.read_only {
                mount::fsconfig_set_flag(&self.context, "ro")?;
            }
            mount::fsconfig_reconfigure(&self.context)
        };
        reconfigure().step("refresh an overlay")
    }
}

fn mount_below(folder: &Path) -> Option<PathBuf> {
    let table = std::fs::read("/proc/self/mountinfo").ok()?;
    let points = table.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').nth(4));
    points.map(unescape).find(|point| point != folder && point.starts_with(folder))
}

/// The mount table writes a space as `\040`.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0u8, |value, digit| value.wrapping_mul(8) | digit & 7));
        bytes.extend(rest);
    }
    OsStr::from_bytes(&bytes).into()
}
