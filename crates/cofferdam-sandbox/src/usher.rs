//! The usher joins the sandbox's namespaces and starts the warden.
//!
//! It is a process of its own because joining a PID namespace takes effect only for children, and because the caller
//! must stay on the host to land the result. It remains outside that namespace, where no command can signal it.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::mount::MountAttrFlags;
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::{ThreadNameSpaceType as Namespace, UnshareFlags, move_into_thread_name_spaces};

use crate::error::Step;
use crate::inherited::{Inherited, Twin};
use crate::mounts::{self, INERT, READ_ONLY};
use crate::terminal::Group;
use crate::warden::{Report, Warden};
use crate::{Bind, Door, Result, host_sockets, init, sys};

const JOINED: Namespace = Namespace::USER
    .union(Namespace::PROCESS_ID)
    .union(Namespace::NETWORK)
    .union(Namespace::INTER_PROCESS_COMMUNICATION)
    .union(Namespace::HOST_NAME_AND_NIS_DOMAIN_NAME);

pub(crate) struct Usher<'a> {
    pub door: &'a Door,
    pub inherited: &'a Inherited,
    pub host_sockets: &'a BTreeSet<PathBuf>,
    pub warden: Warden<'a>,
}

impl Usher<'_> {
    pub fn main(self) {
        match self.start_warden() {
            Ok((warden, twins)) => {
                let twin_numbers = twins.iter().flat_map(|twin| [twin.original.as_raw_fd(), twin.copy.as_raw_fd()]);
                // If the warden is killed, the keeper must not hear of it before its children have passed to init.
                let lifeline = self.warden.keeper.map(|keeper| keeper.as_fd().as_raw_fd());
                // SAFETY: only the twins are used from here on, and this process ends without dropping the rest.
                unsafe { sys::close_all_but(twin_numbers.chain(lifeline)) };
                wait_for(warden);
                twins.into_iter().for_each(Twin::pass_position_back);
            }
            Err(error) => drop(self.warden.client.send(&Report::Failed(error))),
        }
    }

    fn start_warden(&self) -> Result<(Pid, Vec<Twin>)> {
        sys::set_title("cofferdam warden");
        if self.warden.group == Group::Detached {
            process::setsid().step("leave the caller's process group")?;
        }
        move_into_thread_name_spaces(self.door.init.as_fd(), JOINED).step("join its namespaces")?;
        let (mut console, mut twins) = (None, Vec::new());
        let wanted = &self.warden.command.binds;
        if self.inherited.needs_the_hosts_mounts() || !wanted.is_empty() {
            init::enter(&self.door.workshop)?;
            (console, twins) = (self.inherited.console(), self.inherited.swap_for_twins()?);
        }
        let copy = |Bind { source, is_writable, .. }: &Bind| {
            let attributes = match source.metadata() {
                Ok(found) if found.file_type().is_char_device() => MountAttrFlags::MOUNT_ATTR_NOSUID,
                _ if *is_writable => INERT,
                _ => READ_ONLY,
            };
            mounts::bind(source, attributes).step(format_args!("show {}", source.display()))
        };
        let copies = wanted.iter().map(copy).collect::<Result<_>>()?;
        init::enter(&self.door.view)?;
        self.adjust_mounts(console, copies)?;
        let warden = sys::fork(UnshareFlags::empty(), || self.warden.main(&self.inherited.numbers));
        Ok((warden.step("start a process")?, twins))
    }

    /// What differs between commands goes into a copy of the view, which most commands don't need.
    fn adjust_mounts(&self, console: Option<OwnedFd>, copies: Vec<OwnedFd>) -> Result<()> {
        let read_only = &self.warden.command.read_only;
        if console.is_none() && self.host_sockets.is_empty() && read_only.is_empty() && copies.is_empty() {
            return Ok(());
        }
        sys::unshare_mounts().step("make a mount namespace")?;
        for folder in read_only {
            let protected = mounts::handle(folder).and_then(|mount| sys::restrict_mount(mount, READ_ONLY));
            protected.step(format_args!("make {} read-only", folder.display()))?;
        }
        for (copy, Bind { target, .. }) in copies.into_iter().zip(&self.warden.command.binds) {
            mounts::place(copy, mounts::handle(Path::new("/")).step("open its root")?, target)?;
        }
        if let Some(console) = console {
            mounts::place(console, mounts::handle(Path::new("/dev")).step("open /dev")?, Path::new("console"))?;
        }
        host_sockets::cover(self.host_sockets)
    }
}

/// A stopped warden could not enforce a timeout, so it is woken whoever stopped it.
fn wait_for(warden: Pid) {
    loop {
        match process::waitpid(Some(warden), WaitOptions::UNTRACED) {
            Ok(Some((_, status))) if status.stopped() => drop(process::kill_process(warden, Signal::CONT)),
            Err(Errno::INTR) => {}
            _ => return,
        }
    }
}
