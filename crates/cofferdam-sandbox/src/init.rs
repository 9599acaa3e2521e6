//! Process 1 of a sandbox. It builds the root, then mounts views and signals processes as the keeper asks.
//!
//! It moves between mount namespaces. The *workshop* still shows the host, which is where an overlay's layers must be
//! named. The *base* is the finished root, and each view is a copy of it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::sys::signal::{SigHandler, Signal, kill, signal};
use rustix::fs::{Mode, OFlags};
use rustix::mount::MountPropagationFlags;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use crate::error::Step;
use crate::mounts::{self, INERT, Overlay};
use crate::veil::Mask;
use crate::{Channel, Mount, Result, SandboxError, Spec, Wiring, network, processes, root, sys};

/// Scratch space in the workshop. It always exists, and no view is made from anything below it.
const SCRATCH: &str = "/proc/fs";

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Build(Spec),
    /// The answer carries the view's namespace, then each mount, then the context of each overlay.
    View(Vec<Mount>),
    Pause,
    Resume,
    EndOrphans,
}

/// The answer to `Build`. It carries the workshop's namespace, the network's wiring, then the context of each overlay.
#[derive(Serialize, Deserialize)]
pub(crate) struct Built {
    pub read_only: Vec<bool>,
    pub listed: Vec<PathBuf>,
    pub sealed: Vec<PathBuf>,
}

struct Init {
    /// This process's folder in the host's `/proc`, which stays usable in every namespace.
    own_proc: OwnedFd,
    workshop: OwnedFd,
    base: OwnedFd,
    mask: Mask,
    wiring: Wiring,
}

/// Returns when the keeper closes the channel or dies, which ends every process in the sandbox.
pub(crate) fn main(keeper: &Channel) {
    let Ok(Some(Order::Build(spec))) = keeper.receive() else { return };
    let (init, root) = match Init::build(&spec) {
        Ok(built) => built,
        Err(error) => return drop(keeper.send(&Err::<Built, _>(error))),
    };
    let contexts = root.refreshers.iter().map(|refresher| refresher.context.as_fd());
    let descriptors: Vec<BorrowedFd<'_>> =
        [init.workshop.as_fd()].into_iter().chain(init.wiring.descriptors()).chain(contexts).collect();
    let read_only = root.refreshers.iter().map(|refresher| refresher.read_only).collect();
    let built = Built { read_only, listed: root.listed, sealed: root.sealed };
    if keeper.send_with(&Ok::<_, SandboxError>(built), &descriptors).is_err() {
        return;
    }
    while let Ok(Some(order)) = keeper.receive() {
        let sent = match init.obey(order) {
            Ok(made) => keeper.send_with(&Ok::<_, SandboxError>(()), &made.iter().map(AsFd::as_fd).collect::<Vec<_>>()),
            Err(error) => keeper.send(&Err::<(), _>(error)),
        };
        // Staying in a view would keep its overlay mounted.
        if sent.is_err() || enter(&init.base).is_err() {
            return;
        }
    }
}

impl Init {
    fn build(spec: &Spec) -> Result<(Self, root::Root)> {
        // SAFETY: no handler is installed. Ignoring SIGCHLD has the kernel reap the orphans that come to us.
        unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }.step("reap orphans")?;
        rustix::mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC).map_err(
            |cause| SandboxError::NoUserNamespaces { cause: format!("they have no right to mount: {cause}") },
        )?;

        let scratch = Path::new(SCRATCH);
        let (space, site) = (mounts::filesystem("tmpfs", &[], INERT)?, scratch.join("root"));
        let prepared = mounts::handle(scratch).and_then(|point| mounts::attach(space, point));
        prepared.and_then(|()| std::fs::create_dir(&site)).step("mount its scratch space")?;
        let mask = Mask::build(scratch.join("mask"), spec)?;
        let network = network::prepare(&scratch.join("shelf"))?;

        let own_proc = mounts::handle(Path::new("/proc/self")).step("open /proc")?;
        let workshop = mount_namespace(&own_proc)?;
        sys::unshare_mounts().step("make a mount namespace")?;
        let root = root::enter(&site, &mask, spec)?;
        let wiring = network.place()?;
        // A filesystem that the host mounts later would arrive writable.
        rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
            .step("detach from the host's mounts")?;
        let base = mount_namespace(&own_proc)?;
        Ok((Self { own_proc, workshop, base, mask, wiring }, root))
    }

    fn obey(&self, order: Order) -> Result<Vec<OwnedFd>> {
        let everyone = nix::unistd::Pid::from_raw(-1);
        match order {
            Order::View(mounts) => return self.view(&mounts),
            // These fail only if there is no process.
            Order::Pause => drop(kill(everyone, Signal::SIGSTOP)),
            Order::Resume => drop(kill(everyone, Signal::SIGCONT)),
            Order::EndOrphans => processes::end_descendants(),
            Order::Build(_) => {}
        }
        Ok(Vec::new())
    }

    fn view(&self, wanted: &[Mount]) -> Result<Vec<OwnedFd>> {
        enter(&self.workshop)?;
        let (mut made, mut contexts) = (Vec::new(), Vec::new());
        for Mount { target, source, layers } in wanted {
            made.push(match layers {
                Some(layers) => {
                    let Overlay { mount, refresher } = self.mask.overlay(target, &[source], Some(layers))?;
                    contexts.push(refresher.context);
                    mount
                }
                None => mounts::bind(source, INERT).step(format_args!("mount {}", source.display()))?,
            });
        }
        enter(&self.base)?;
        sys::unshare_mounts().step("make a mount namespace")?;
        let root = mounts::handle(Path::new("/")).step("open its root")?;
        for (mount, Mount { target, layers, .. }) in made.iter().zip(wanted) {
            mounts::place(mount, &root, target)?;
            if layers.is_none() {
                self.mask.cover_below(target)?;
            }
        }
        Ok([mount_namespace(&self.own_proc)?].into_iter().chain(made).chain(contexts).collect())
    }
}

fn mount_namespace(own_proc: &OwnedFd) -> Result<OwnedFd> {
    rustix::fs::openat(own_proc, "ns/mnt", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
        .step("hold a mount namespace")
}

pub(crate) fn enter(mount_namespace: impl AsFd) -> Result<()> {
    move_into_link_name_space(mount_namespace.as_fd(), Some(LinkNameSpaceType::Mount)).step("enter a mount namespace")
}
