//! The proxy's process, from both sides. Settings travel only over its socket, never in a file or an argument.

use std::collections::BTreeSet;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_egress::{Event, Inside, Names, Proxy, Settings};
use cofferdam_sandbox::{Channel, Enclosure, Porter, SandboxError};
use nix::sys::signal::SigSet;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit};

use crate::Result;
use crate::error::Doing;
use crate::keeper::own_program;

/// The hidden subcommand that leads to [`serve_proxy`].
pub const PROXY_COMMAND: &str = "__proxy";
const TIME_TO_CONFIGURE: Duration = Duration::from_secs(10);
/// So that a flood of refusals leaves the keeper time for its other work.
const MOST_EVENTS_AT_ONCE: usize = 1024;

/// Dropping it ends the process, and with it every connection.
pub(super) struct RunningProxy {
    child: Child,
    channel: Channel,
    settings: Settings,
}

impl RunningProxy {
    pub fn start(settings: Settings, names: &Names, enclosure: &Enclosure) -> io::Result<Self> {
        let (channel, far_end) = Channel::pair()?;
        let child = own_program().arg(PROXY_COMMAND).stdin(OwnedFd::from(far_end)).spawn()?;
        let proxy = Self { child, channel, settings };
        proxy.channel.send_with(&(&proxy.settings, names), &[enclosure.wiring().dns.as_fd(), enclosure.as_fd()])?;
        Ok(proxy)
    }

    pub fn configure(&mut self, settings: Settings, heard: &mut dyn FnMut(Event)) -> io::Result<()> {
        if settings == self.settings {
            return Ok(());
        }
        self.channel.send(&settings)?;
        self.settings = settings;
        self.until_configured(heard)
    }

    pub fn until_configured(&mut self, heard: &mut dyn FnMut(Event)) -> io::Result<()> {
        let deadline = Instant::now() + TIME_TO_CONFIGURE;
        while becomes_readable(&self.channel, deadline.saturating_duration_since(Instant::now())) {
            match self.next_event()? {
                Event::Configured => return Ok(()),
                event => heard(event),
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    /// What it has reported so far. This never waits.
    pub fn news(&mut self, heard: &mut dyn FnMut(Event)) -> io::Result<()> {
        let mut waiting = (0..MOST_EVENTS_AT_ONCE).take_while(|_| is_readable(&self.channel));
        waiting.try_for_each(|_| self.next_event().map(&mut *heard))
    }

    fn next_event(&self) -> io::Result<Event> {
        self.channel.receive()?.ok_or_else(|| io::Error::other("it ended"))
    }
}

impl AsFd for RunningProxy {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

impl Drop for RunningProxy {
    fn drop(&mut self) {
        let _ = self.child.kill().and(self.child.wait());
    }
}

pub(super) fn is_readable(source: impl AsFd) -> bool {
    becomes_readable(source, Duration::ZERO)
}

fn becomes_readable(source: impl AsFd, within: Duration) -> bool {
    let limit = Timespec::try_from(within).ok();
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&source, PollFlags::IN)], limit.as_ref())) == Ok(1)
}

/// Serves until the keeper, whose channel is standard input, goes away.
pub fn serve_proxy() -> Result<()> {
    let prepare = || {
        // The keeper's blocked signals would pass on to every program that the proxy starts.
        SigSet::empty().thread_set_mask()?;
        // A core dump would put the credentials on disk.
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        rustix::thread::set_name(c"cofferdam")?;
        let keeper = Channel::from(rustix::stdio::stdin().try_clone_to_owned()?);
        io::Result::Ok((keeper.receive_with()?, Arc::new(keeper)))
    };
    let (start, keeper) = prepare().doing("start the proxy")?;
    let ((settings, names), descriptors) = start.ok_or(SandboxError::Gone)?;
    let [dns, enclosure] = <[OwnedFd; 2]>::try_from(descriptors).or(Err(SandboxError::Gone))?;
    let inside = Box::new(Sockets(Porter::start(enclosure.as_fd())?));
    let listener = keeper.clone();
    let report = Box::new(move |event| drop(listener.send(&event)));
    let updates = std::iter::from_fn(move || keeper.receive().ok().flatten());
    Proxy { dns: dns.into(), inside, settings, names, report }.run(updates).doing("run the proxy")
}

struct Sockets(Porter);

impl Inside for Sockets {
    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        self.0.listen(address)
    }

    fn socket(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        self.0.socket(address)
    }

    fn served_ports(&self) -> io::Result<BTreeSet<u16>> {
        self.0.served_ports()
    }
}
