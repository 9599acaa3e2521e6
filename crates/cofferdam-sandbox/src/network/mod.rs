//! The sandbox's side of its network.
//!
//! The namespace has only a loopback interface, and takes every IPv4 address for its own. So no packet can leave, and a
//! connection succeeds just where the proxy has asked the [`Porter`] for a listener. Init does the little that every
//! sandbox needs; the rest waits until a program uses the network.

mod netlink;
mod nftables;
mod porter;
mod resolver;
mod tripwire;

use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

pub use porter::Porter;
pub use tripwire::Tripwire;

use crate::error::Step;
use crate::mounts::{self, INERT, READ_ONLY};
use crate::{Result, SandboxError, sys};

/// A read-only folder in every sandbox, for certificates and settings that are made outside.
pub const SHELF: &str = "/run/cofferdam/network";
/// This program's name on the shelf, since its own path may be hidden.
pub const SHELVED_PROGRAM: &str = "cofferdam";
/// Without an address besides 127.0.0.1, the C library concludes that there is no IPv4 and looks no name up.
const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

/// What the keeper holds of a sandbox's network.
#[derive(Debug)]
pub struct Wiring {
    /// Where the resolver sends its queries. They wait there until a proxy reads them.
    pub dns: UdpSocket,
    pub tripwire: Tripwire,
    /// [`SHELF`], writable.
    pub shelf: OwnedFd,
}

impl Wiring {
    pub(crate) fn descriptors(&self) -> [BorrowedFd<'_>; 3] {
        [self.dns.as_fd(), self.tripwire.as_fd(), self.shelf.as_fd()]
    }

    pub(crate) fn from_descriptors(descriptors: &mut impl Iterator<Item = OwnedFd>) -> Result<Self> {
        let mut next = || descriptors.next().ok_or(SandboxError::Gone);
        Ok(Self { dns: next()?.into(), tripwire: Tripwire(next()?), shelf: next()? })
    }
}

/// The network, with the mounts that are still to be placed in the finished root.
pub(crate) struct Prepared {
    wiring: Wiring,
    mounts: Vec<(OwnedFd, PathBuf)>,
}

/// To be called in the workshop. `folder` is made, and becomes the shelf.
pub(crate) fn prepare(folder: &Path) -> Result<Prepared> {
    sys::bring_loopback_up().step("bring up its loopback interface")?;
    netlink::claim_every_address(OWN_ADDRESS).step("set up its routes")?;
    let dns = UdpSocket::bind(resolver::ADDRESS).step("make its DNS socket")?;
    let tripwire = Tripwire::new().step("watch for refused connections")?;

    std::fs::create_dir(folder).step("make its shelf")?;
    let shelf = mounts::filesystem("tmpfs", &["mode=755"], INERT)?;
    mounts::handle(folder).and_then(|point| mounts::attach(&shelf, point)).step("mount its shelf")?;
    // A program that has been deleted meanwhile can't be bound, and only the git relay would miss it.
    if let Ok(program) = std::env::current_exe().and_then(|path| mounts::bind(&path, READ_ONLY)) {
        mounts::place(program, &shelf, Path::new(SHELVED_PROGRAM))?;
    }
    let mut mounts = resolver::replacements(folder).step("set up its resolver")?;
    mounts.push((mounts::bind(folder, READ_ONLY).step("mount its shelf")?, SHELF.into()));
    Ok(Prepared { wiring: Wiring { dns, tripwire, shelf }, mounts })
}

impl Prepared {
    /// To be called in the finished root.
    pub fn place(self) -> Result<Wiring> {
        let root = mounts::handle(Path::new("/")).step("open its root")?;
        self.mounts.iter().try_for_each(|(mount, path)| mounts::place(mount, &root, path))?;
        Ok(self.wiring)
    }
}

/// The host's files that are mounted over. A mount vanishes if the host replaces the file below it.
pub(crate) fn covered_files() -> impl Iterator<Item = PathBuf> {
    resolver::FILES.iter().map(|(path, _)| PathBuf::from(path)).filter(|path| !path.is_symlink())
}
