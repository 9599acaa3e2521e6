//! Builds the root that every view starts from.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::symlinkat;
use rustix::mount::{MountAttrFlags, UnmountFlags};

use crate::error::Step;
use crate::mounts::{self, INERT, Overlay, READ_ONLY, Refresher};
use crate::veil::{Mask, Veils, resolve};
use crate::{Cache, Result, Spec, sys};

/// Folders of the root that hold nothing of the host's.
const PRIVATE: [&str; 4] = ["dev", "proc", "run", "tmp"];
/// NixOS keeps every program below these.
const KEPT_OF_RUN: [&str; 3] = ["/run/current-system", "/run/booted-system", "/run/opengl-driver"];
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];
/// The kernel lets uid 0 write these without any capability.
const ROOTS_KERNEL_SETTINGS: [&str; 7] = ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi"];
/// And read these.
const ROOTS_SECRETS: [&str; 9] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/ssl/private",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
];

pub(crate) struct Root {
    pub refreshers: Vec<Refresher>,
    pub listed: Vec<PathBuf>,
    /// Folders shown through an overlay or not at all, so that no host socket below them can be reached.
    pub sealed: Vec<PathBuf>,
}

/// Assembles the root at `site`, and moves this process into it.
pub(crate) fn enter(site: &Path, mask: &Mask, spec: &Spec) -> Result<Root> {
    let caches = usable_caches(mask, spec)?;
    let root = mounts::filesystem("tmpfs", &["mode=755"], INERT)?;
    mounts::handle(site).and_then(|site| mounts::attach(&root, site)).step("mount its root")?;

    let mut veils = Veils { mask, root: site, refreshers: Vec::new(), listed: Vec::new() };
    veils.show_entries(Path::new("/"), &PRIVATE)?;
    let (veiled_in_private, veiled): (Vec<_>, Vec<_>) =
        veiled_folders(mask, spec).into_iter().partition(|f| is_private(f));
    veiled.iter().try_for_each(|folder| veils.show(folder))?;
    for (folder, _) in &caches {
        // Only a cache directly in the root needs this, and elsewhere it is refused.
        let _ = mounts::folder_below(&root, folder);
    }
    mount_points(&root)?;
    sys::restrict_mount(&root, READ_ONLY).step("make the host read-only")?;

    private_folders(&root, spec)?;
    devices(&root)?;
    process_table(&root, site)?;
    veiled_in_private.iter().try_for_each(|folder| veils.show(folder))?;
    let Veils { mut refreshers, listed, .. } = veils;
    for (folder, cache) in &caches {
        refreshers.extend(mount_cache(&root, mask, folder, cache)?);
    }
    mask.expose(&root)?;

    rustix::process::fchdir(&root).step("enter its root")?;
    rustix::process::pivot_root(".", ".").step("change its root")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH).step("detach the host's root")?;
    if rustix::process::getuid().is_root() {
        cover_roots_secrets()?;
    }
    let overlaid = veiled.into_iter().chain(veiled_in_private).filter(|folder| !listed.contains(folder));
    let sealed = overlaid.chain(PRIVATE.iter().map(|name| Path::new("/").join(name))).collect();
    Ok(Root { refreshers, listed, sealed })
}

fn is_private(path: &Path) -> bool {
    path.starts_with("/var/tmp") || PRIVATE.iter().any(|name| path.starts_with(Path::new("/").join(name)))
}

/// Home, and the folder above each other hidden path. None lies below another.
fn veiled_folders(mask: &Mask, spec: &Spec) -> Vec<PathBuf> {
    let visible: BTreeSet<&Path> = mask.hidden().filter(|path| !is_private(path)).filter_map(Path::parent).collect();
    let parents = visible.iter().filter_map(|path| path.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned));
    let candidates: BTreeSet<PathBuf> = parents.chain([resolve(&spec.home)]).collect();
    let mut folders: Vec<PathBuf> = Vec::new();
    for folder in candidates.into_iter().filter(|folder| folder.is_dir() && folder.parent().is_some()) {
        if !folders.last().is_some_and(|above| folder.starts_with(above)) {
            folders.push(folder);
        }
    }
    folders
}

/// The caches that can be mounted, each with its real path, outer ones first.
fn usable_caches<'a>(mask: &Mask, spec: &'a Spec) -> Result<Vec<(PathBuf, &'a Cache)>> {
    let home = resolve(&spec.home);
    let mut caches = Vec::new();
    for cache in &spec.caches {
        let folder = resolve(&cache.folder);
        let can_stand = folder.is_dir() || (folder.starts_with(&home) && home.is_dir());
        if can_stand && !mask.hides(&folder) && mask.mirror_folder(&folder).step("prepare a cache")? {
            caches.push((folder, cache));
        }
    }
    caches.sort_by(|a, b| a.0.cmp(&b.0));
    caches.dedup_by(|a, b| a.0 == b.0);
    Ok(caches)
}

fn mount_cache(root: &OwnedFd, mask: &Mask, folder: &Path, cache: &Cache) -> Result<Option<Refresher>> {
    let step = format!("prepare the cache {}", folder.display());
    std::fs::create_dir_all(&cache.layers.upper).step(&step)?;
    let host = folder.is_dir().then_some(folder);
    let with_peers: Vec<&Path> = cache.peers.iter().map(PathBuf::as_path).chain(host).collect();
    let warm = [with_peers.as_slice(), host.as_slice()]
        .into_iter()
        .filter(|lowers| !lowers.is_empty())
        .find_map(|lowers| mask.overlay(folder, lowers, Some(&cache.layers)).ok());
    match warm {
        Some(Overlay { mount, refresher }) => mounts::place(mount, root, folder).map(|()| Some(refresher)),
        // A cold cache still works.
        None => mounts::place(mounts::bind(&cache.layers.upper, INERT).step(&step)?, root, folder).map(|()| None),
    }
}

fn mount_points(root: &OwnedFd) -> Result<()> {
    PRIVATE.iter().try_for_each(|name| mounts::folder_below(root, Path::new(name)).map(drop)).step("make its folders")
}

fn private_folders(root: &OwnedFd, spec: &Spec) -> Result<()> {
    mounts::place(mounts::bind(&spec.tmp, INERT).step("mount /tmp")?, root, Path::new("/tmp"))?;
    if Path::new("/var/tmp").symlink_metadata().is_ok_and(|found| found.is_dir()) {
        mounts::place(mounts::bind(&spec.var_tmp, INERT).step("mount /var/tmp")?, root, Path::new("/var/tmp"))?;
    }
    let run = mounts::filesystem("tmpfs", &["mode=755"], INERT)?;
    mounts::place(&run, root, Path::new("/run"))?;
    let runtime = format!("user/{}", rustix::process::getuid().as_raw());
    for folder in ["lock", &runtime] {
        mounts::folder_below(&run, Path::new(folder)).step("fill /run")?;
    }
    rustix::fs::chmodat(&run, &runtime, rustix::fs::Mode::RWXU, rustix::fs::AtFlags::empty()).step("fill /run")?;
    for path in KEPT_OF_RUN.map(Path::new) {
        if let Ok(copy) = mounts::bind(path, READ_ONLY) {
            mounts::place(copy, root, path)?;
        }
    }
    Ok(())
}

fn devices(root: &OwnedFd) -> Result<()> {
    let dev = mounts::filesystem("tmpfs", &["mode=755"], INERT)?;
    mounts::place(&dev, root, Path::new("/dev"))?;
    // Read-only forbids changing the host's node, and still lets data through.
    let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_RDONLY;
    for name in DEVICES {
        let device = mounts::bind(&Path::new("/dev").join(name), attributes).step(format_args!("mount /dev/{name}"))?;
        mounts::place(device, &dev, Path::new(name))?;
    }
    for (name, target) in DEVICE_LINKS {
        symlinkat(target, &dev, name).step(format_args!("make /dev/{name}"))?;
    }
    let terminals = mounts::filesystem("devpts", &["ptmxmode=0666", "mode=620"], MountAttrFlags::MOUNT_ATTR_NOSUID)?;
    mounts::place(terminals, &dev, Path::new("pts"))?;
    mounts::place(mounts::filesystem("tmpfs", &["mode=1777"], INERT)?, &dev, Path::new("shm"))
}

fn process_table(root: &OwnedFd, site: &Path) -> Result<()> {
    let table = mounts::filesystem("proc", &[], INERT | MountAttrFlags::MOUNT_ATTR_NOEXEC)?;
    mounts::place(table, root, Path::new("/proc"))?;
    // For anyone else these are not writable anyway, and a mount on them would stop a nested sandbox from starting.
    if rustix::process::getuid().is_root() {
        for path in ROOTS_KERNEL_SETTINGS.iter().map(|name| site.join("proc").join(name)).filter(|path| path.exists()) {
            let protect = || mounts::attach(mounts::bind(&path, READ_ONLY)?, mounts::handle(&path)?);
            protect().step("protect the kernel's settings")?;
        }
    }
    Ok(())
}

fn cover_roots_secrets() -> Result<()> {
    for path in ROOTS_SECRETS {
        if let Ok(point) = mounts::handle(Path::new(path)) {
            mounts::cover(point, Path::new("/dev/null")).step(format_args!("hide {path}"))?;
        }
    }
    Ok(())
}
