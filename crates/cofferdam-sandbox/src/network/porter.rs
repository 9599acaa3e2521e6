//! Makes sockets in a sandbox's network for the proxy, which must itself stay in the host's.
//!
//! The porter joins only the user and network namespaces, so no command can see or signal it.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::thread::{ThreadNameSpaceType as Namespace, UnshareFlags, move_into_thread_name_spaces};
use serde::{Deserialize, Serialize};

use super::netlink;
use super::nftables::Redirects;
use crate::error::Step;
use crate::{Channel, Result, sys};

/// No command may bind a lower port, so a listener there is in nobody's way.
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
/// The listeners for higher ports stand at this address and those after it.
const FIRST_SIDE_DOOR: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(198, 19, 0, 1), 1);

#[derive(Serialize, Deserialize)]
enum Errand {
    Listen(SocketAddr),
    Socket(SocketAddr),
    Diagnostics,
}

/// It ends when this is dropped.
#[derive(Debug)]
pub struct Porter(Mutex<Channel>);

impl Porter {
    /// `enclosure` is the descriptor of an [`Enclosure`](crate::Enclosure). The caller must have no threads.
    pub fn start(enclosure: BorrowedFd<'_>) -> Result<Self> {
        let (channel, far_end) = Channel::pair().step("make a socket")?;
        let started = sys::fork(UnshareFlags::empty(), || {
            // SAFETY: the porter uses no other descriptor of the caller's, and never returns to their owners.
            unsafe { sys::close_all_but([2, far_end.as_fd().as_raw_fd(), enclosure.as_raw_fd()]) };
            sys::set_title("cofferdam porter");
            if move_into_thread_name_spaces(enclosure, Namespace::USER | Namespace::NETWORK).is_ok() {
                serve(&far_end);
            }
        });
        started.map(|_| Self(Mutex::new(channel))).step("start a process")
    }

    /// Takes the connections that commands make to `address`.
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        self.ask(&Errand::Listen(address)).map(TcpListener::from)
    }

    /// A TCP socket that can be connected to `address` inside.
    pub fn socket(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        self.ask(&Errand::Socket(address))
    }

    /// The ports on which something listens at the sandbox's `localhost`.
    pub fn served_ports(&self) -> io::Result<BTreeSet<u16>> {
        netlink::ports_at_localhost(&self.ask(&Errand::Diagnostics)?)
    }

    fn ask(&self, errand: &Errand) -> io::Result<OwnedFd> {
        let channel = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        channel.send(errand)?;
        match channel.receive_with::<Result<(), String>>()? {
            Some((Ok(()), mut socket)) => socket.pop().ok_or_else(|| io::Error::other("too many open files")),
            Some((Err(cause), _)) => Err(io::Error::other(cause)),
            None => Err(io::Error::other("the sandbox's network is gone")),
        }
    }
}

fn serve(proxy: &Channel) {
    let mut side_doors = SideDoors::default();
    while let Ok(Some(errand)) = proxy.receive() {
        let made = match errand {
            Errand::Listen(address) => TcpListener::bind(side_doors.place_for(address)).and_then(with_long_queue),
            Errand::Diagnostics => netlink::socket(Some(rustix::net::netlink::SOCK_DIAG)),
            Errand::Socket(address) => {
                let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
                rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None).map_err(Into::into)
            }
        };
        let sent = match made.inspect(stop_pacing) {
            Ok(socket) => proxy.send_with(&Ok::<_, String>(()), &[socket.as_fd()]),
            Err(cause) => proxy.send(&Err::<(), _>(cause.to_string())),
        };
        if sent.is_err() {
            return;
        }
    }
}

/// Nothing inside is ever congested. BBR, where it is the host's choice, would halve the speed of a download.
fn stop_pacing(socket: &OwnedFd) {
    let _ = rustix::net::sockopt::set_tcp_congestion(socket, "reno");
}

/// Package managers open connections by the hundred, and one that finds the queue full waits a second.
fn with_long_queue(listener: TcpListener) -> io::Result<OwnedFd> {
    rustix::net::listen(&listener, 4096)?;
    Ok(listener.into())
}

/// A listener on port 5432 of any address would keep a server inside from binding `0.0.0.0:5432`. So it stands
/// elsewhere, and nftables leads there. On a kernel without nftables it stands in place, and only that is lost.
#[derive(Default)]
struct SideDoors {
    redirects: Option<io::Result<Redirects>>,
    made: HashMap<SocketAddrV4, SocketAddrV4>,
}

impl SideDoors {
    fn place_for(&mut self, address: SocketAddr) -> SocketAddr {
        match address {
            SocketAddr::V4(wanted) if wanted.port() >= FIRST_UNPRIVILEGED_PORT && !wanted.ip().is_loopback() => {
                self.made.get(&wanted).copied().or_else(|| self.make(wanted)).unwrap_or(wanted).into()
            }
            _ => address,
        }
    }

    fn make(&mut self, wanted: SocketAddrV4) -> Option<SocketAddrV4> {
        let address = FIRST_SIDE_DOOR.ip().to_bits() + u32::from(u16::try_from(self.made.len()).ok()?);
        let door = SocketAddrV4::new(address.into(), FIRST_SIDE_DOOR.port());
        self.redirects.get_or_insert_with(Redirects::new).as_ref().ok()?.add(wanted, door).ok()?;
        self.made.insert(wanted, door);
        Some(door)
    }
}
