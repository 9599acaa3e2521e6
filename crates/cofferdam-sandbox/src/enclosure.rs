//! The keeper's handle on a sandbox's namespaces.

use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal};
use rustix::thread::UnshareFlags;
use serde::de::DeserializeOwned;

use crate::error::Step;
use crate::init::{self, Built, Order};
use crate::mounts::Refresher;
use crate::{Channel, Mount, Result, SandboxError, Spec, Usage, Wiring, network, processes, sys};

const NAMESPACES: UnshareFlags = UnshareFlags::NEWUSER
    .union(UnshareFlags::NEWNS)
    .union(UnshareFlags::NEWPID)
    .union(UnshareFlags::NEWNET)
    .union(UnshareFlags::NEWIPC)
    .union(UnshareFlags::NEWUTS);
const TIME_TO_END: Duration = Duration::from_secs(3);

/// The namespaces of one sandbox. Dropping it ends every process in them.
#[derive(Debug)]
pub struct Enclosure {
    pid: Pid,
    init: OwnedFd,
    orders: Channel,
    workshop: OwnedFd,
    wiring: Wiring,
    refreshers: Vec<Refresher>,
    listed: Vec<(PathBuf, Option<SystemTime>)>,
    sealed: Vec<PathBuf>,
    work_folders: Vec<PathBuf>,
}

/// A mount namespace with a workspace in place. Its overlays stay mounted while it is held or a process is in it.
#[derive(Debug)]
pub struct View {
    namespace: OwnedFd,
    roots: Vec<OwnedFd>,
    refreshers: Vec<Refresher>,
}

impl Enclosure {
    /// Must be called before this process starts a thread.
    pub fn start(spec: &Spec) -> Result<Self> {
        let (orders, far_end) = Channel::pair().step("make a socket")?;
        let refused = |cause: io::Error| SandboxError::NoUserNamespaces { cause: cause.to_string() };
        let pid = sys::fork(NAMESPACES, || {
            // SAFETY: init uses no descriptor of the keeper's but its channel, and never returns to their owners.
            unsafe { sys::close_all_but([0, 1, 2, far_end.as_fd().as_raw_fd()]) };
            sys::set_title("cofferdam init");
            init::main(&far_end);
        })
        .map_err(refused)?;
        drop(far_end);
        let init = process::pidfd_open(pid, PidfdFlags::empty()).step("watch its first process")?;
        map_own_ids(pid).map_err(refused)?;

        let (built, descriptors): (Built, _) = ask(&orders, &Order::Build(spec.clone()))?;
        let mut descriptors = descriptors.into_iter();
        let workshop = descriptors.next().ok_or(SandboxError::Gone)?;
        let wiring = Wiring::from_descriptors(&mut descriptors)?;
        let refreshers =
            descriptors.zip(built.read_only).map(|(context, read_only)| Refresher { context, read_only }).collect();
        let listed = built
            .listed
            .into_iter()
            .chain(network::covered_files())
            .map(|folder| (folder.clone(), modified(&folder)))
            .collect();
        let work_folders = spec.caches.iter().map(|cache| cache.layers.work.clone()).collect();
        Ok(Self { work_folders, pid, init, orders, workshop, wiring, refreshers, listed, sealed: built.sealed })
    }

    pub fn view(&self, mounts: &[Mount]) -> Result<View> {
        let ((), descriptors) = ask(&self.orders, &Order::View(mounts.to_vec()))?;
        let mut descriptors = descriptors.into_iter();
        Ok(View {
            namespace: descriptors.next().ok_or(SandboxError::Gone)?,
            roots: descriptors.by_ref().take(mounts.len()).collect(),
            refreshers: descriptors.map(|context| Refresher { context, read_only: false }).collect(),
        })
    }

    /// The descriptors that [`Door::new`](crate::Door::new) takes, to be sent to the process that launches a command.
    pub fn keys<'a>(&'a self, view: &'a View) -> [BorrowedFd<'a>; 3] {
        [self.init.as_fd(), self.workshop.as_fd(), view.namespace.as_fd()]
    }

    pub fn wiring(&self) -> &Wiring {
        &self.wiring
    }

    /// The folders below which no socket of the host's can be reached.
    pub fn sealed_folders(&self) -> &[PathBuf] {
        &self.sealed
    }

    /// Lets the home folder and the caches show the host's latest edits.
    pub fn refresh(&self) -> Result<()> {
        self.refreshers.iter().try_for_each(Refresher::refresh)
    }

    /// Whether the host has changed in a way that only a new enclosure can show.
    pub fn is_outdated(&self) -> bool {
        self.listed.iter().any(|(folder, when)| modified(folder) != *when)
    }

    pub fn pause(&self) -> Result<()> {
        ask(&self.orders, &Order::Pause).map(|((), _)| ())
    }

    pub fn resume(&self) -> Result<()> {
        ask(&self.orders, &Order::Resume).map(|((), _)| ())
    }

    /// Ends the processes whose warden was killed, which nothing else would account for.
    pub fn end_orphans(&self) -> Result<()> {
        ask(&self.orders, &Order::EndOrphans).map(|((), _)| ())
    }

    /// What the commands' processes use, without cofferdam's own.
    pub fn usage(&self) -> Usage {
        processes::usage(&PathBuf::from(format!("/proc/{}/root/proc", self.pid.as_raw_nonzero())))
    }
}

/// Readable once init has ended.
impl AsFd for Enclosure {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.init.as_fd()
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        let _ = process::pidfd_send_signal(&self.init, Signal::KILL);
        // Init is the last to go. The wait is bounded, because a process can be stuck in the kernel.
        let limit = Timespec::try_from(TIME_TO_END).ok();
        let _ = poll(&mut [PollFd::new(&self.init, PollFlags::IN)], limit.as_ref());
        let _ = process::waitpid(Some(self.pid), process::WaitOptions::NOHANG);
        // The next start would have to, and somebody waits for that.
        self.work_folders.iter().for_each(|folder| drop(crate::mounts::prepare_work_folder(folder)));
    }
}

impl View {
    /// Each mounted folder as commands see it, in the order asked for. A write below one raises inotify events inside.
    pub fn roots(&self) -> &[OwnedFd] {
        &self.roots
    }

    /// Lets the workspace show the host's latest edits.
    pub fn refresh(&self) -> Result<()> {
        self.refreshers.iter().try_for_each(Refresher::refresh)
    }
}

fn ask<T: DeserializeOwned>(init: &Channel, order: &Order) -> Result<(T, Vec<OwnedFd>)> {
    init.send(order).step("reach its first process")?;
    let answer = init.receive_with::<Result<T>>().step("hear from its first process")?;
    let (answer, descriptors) = answer.ok_or(SandboxError::Gone)?;
    Ok((answer?, descriptors))
}

fn modified(folder: &std::path::Path) -> Option<SystemTime> {
    fs::metadata(folder).and_then(|found| found.modified()).ok()
}

/// Ids mean the same inside as outside. Root can map them all, which lets it stage files of any owner.
fn map_own_ids(pid: Pid) -> io::Result<()> {
    let file = |name: &str| format!("/proc/{}/{name}", pid.as_raw_nonzero());
    fs::write(file("setgroups"), "deny")?;
    for (map, own) in [("uid_map", process::geteuid().as_raw()), ("gid_map", process::getegid().as_raw())] {
        if !process::geteuid().is_root() || every_id(map).and_then(|all| fs::write(file(map), all)).is_err() {
            fs::write(file(map), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

fn every_id(map: &str) -> io::Result<String> {
    let ours = fs::read_to_string(format!("/proc/self/{map}"))?;
    let identity = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [first, _, count] => Some(format!("{first} {first} {count}\n")),
        _ => None,
    };
    Ok(ours.lines().filter_map(identity).collect())
}
