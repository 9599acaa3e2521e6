//! Notices the connections that the kernel refuses, so that they can be explained.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::{BPF_ABS, BPF_B, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET, BPF_W, sock_filter};
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType, ipproto};

use super::OWN_ADDRESS;
use crate::sys::checked;

const KEPT_BYTES: usize = 64;
const RESET_AND_ACKNOWLEDGE: u32 = 0x14;

/// Keeps the reset that answers a SYN, which alone has sequence number 0, unless it comes from 127.0.0.0/8.
const FILTER: [sock_filter; 9] = [
    step(BPF_LD | BPF_B | BPF_ABS, 12, 0, 0),
    step(BPF_JMP | BPF_JEQ, 127, 6, 0),
    step(BPF_LDX | BPF_B | BPF_MSH, 0, 0, 0),
    step(BPF_LD | BPF_B | BPF_IND, 13, 0, 0),
    step(BPF_JMP | BPF_JEQ, RESET_AND_ACKNOWLEDGE, 0, 3),
    step(BPF_LD | BPF_W | BPF_IND, 4, 0, 0),
    step(BPF_JMP | BPF_JEQ, 0, 0, 1),
    step(BPF_RET, KEPT_BYTES as u32, 0, 0),
    step(BPF_RET, 0, 0, 0),
];

const fn step(code: u32, k: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: skip_if_true, jf: skip_if_false, k }
}

/// Readable once a program has tried an address and port where nothing listens.
#[derive(Debug)]
pub struct Tripwire(pub(super) OwnedFd);

impl Tripwire {
    pub(super) fn new() -> io::Result<Self> {
        let socket = net::socket_with(AddressFamily::INET, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::TCP))?;
        let code = FILTER;
        let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
        let (option, size) = ((&raw const program).cast(), size_of_val(&program) as libc::socklen_t);
        // SAFETY: the kernel only reads `program` and the `len` instructions of `code`, which outlive the call.
        checked(unsafe {
            libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, option, size)
        })?;
        Ok(Self(socket))
    }

    /// What has been tried since the last call. It never waits.
    pub fn attempts(&self) -> impl Iterator<Item = SocketAddrV4> {
        let next = || {
            let mut packet = [0; KEPT_BYTES];
            net::recv(&self.0, &mut packet, RecvFlags::DONTWAIT).ok()?;
            let tcp = usize::from(packet[0] & 0xf) * 4;
            let address = Ipv4Addr::new(packet[12], packet[13], packet[14], packet[15]);
            Some(SocketAddrV4::new(address, u16::from_be_bytes([packet[tcp], packet[tcp + 1]])))
        };
        std::iter::from_fn(next).filter(|attempt| *attempt.ip() != OWN_ADDRESS)
    }
}

impl AsFd for Tripwire {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
