//! A view's workspace, while the guest has it.

use std::fs;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{AtFlags, StatVfsMountFlags, StatxFlags};

pub(super) struct Loan {
    /// Held so that the mounts in it stay, with those that hide files.
    _namespace: OwnedFd,
    pub folders: Vec<OwnedFd>,
    /// Each folder's device, inode and whether it is read-only. Copies of one view agree in these.
    identity: Vec<(u64, u64, bool)>,
    mount_ids: Vec<u64>,
}

impl Loan {
    /// `descriptors` are a mount namespace, then the folders.
    pub fn new(descriptors: Vec<OwnedFd>) -> io::Result<Self> {
        let mut descriptors = descriptors.into_iter();
        let namespace = descriptors.next().ok_or(io::ErrorKind::InvalidInput)?;
        let folders: Vec<OwnedFd> = descriptors.collect();
        let (mut identity, mut mount_ids) = (Vec::new(), Vec::new());
        for folder in &folders {
            let (stat, flags) = (rustix::fs::fstat(folder)?, rustix::fs::fstatvfs(folder)?.f_flag);
            identity.push((stat.st_dev, stat.st_ino, flags.contains(StatVfsMountFlags::RDONLY)));
            mount_ids.push(rustix::fs::statx(folder, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id);
        }
        Ok(Self { _namespace: namespace, folders, identity, mount_ids })
    }

    pub fn is_same_view(&self, other: &Self) -> bool {
        self.identity == other.identity
    }

    /// Whether this file server has anything of it open, as it has for as long as the guest has the share mounted.
    pub fn is_used_by(&self, server: u32) -> bool {
        let is_ours = |line: &str| {
            let id = line.strip_prefix("mnt_id:").and_then(|id| id.trim().parse().ok());
            id.is_some_and(|id| self.mount_ids.contains(&id))
        };
        let Ok(open) = fs::read_dir(format!("/proc/{server}/fdinfo")) else { return true };
        open.flatten().any(|entry| fs::read_to_string(entry.path()).is_ok_and(|info| info.lines().any(is_ours)))
    }
}
