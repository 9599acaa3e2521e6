//! Just enough netlink to add an address, a route and a few nftables rules.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;

use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

const HEADER: usize = 16;
const LOOPBACK_INDEX: u32 = 1;
pub(super) const ACKNOWLEDGE: u16 = libc::NLM_F_ACK as u16;
pub(super) const CREATE: u16 = libc::NLM_F_CREATE as u16 | ACKNOWLEDGE;

pub(super) fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

pub(super) fn nested(kind: u16, attributes: &[Vec<u8>]) -> Vec<u8> {
    attribute(kind | libc::NLA_F_NESTED as u16, &attributes.concat())
}

pub(super) fn message(kind: u16, flags: u16, header: &[u8], attributes: &[Vec<u8>]) -> Vec<u8> {
    let body = [header, &attributes.concat()].concat();
    let (length, flags) = ((HEADER + body.len()) as u32, flags | libc::NLM_F_REQUEST as u16);
    [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat()
}

pub(super) fn socket(protocol: Option<Protocol>) -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, protocol)?)
}

/// The kernel has queued every answer by the time the messages are sent. Returns the first error among them.
pub(super) fn exchange(socket: &OwnedFd, messages: &[Vec<u8>]) -> io::Result<()> {
    net::send(socket, &messages.concat(), SendFlags::empty())?;
    let (mut answer, mut outcome) = ([0; HEADER + 4], Ok(()));
    while net::recv(socket, &mut answer, RecvFlags::DONTWAIT).is_ok() {
        let [.., a, b, c, d] = answer;
        let code = i32::from_ne_bytes([a, b, c, d]);
        if code < 0 {
            outcome = outcome.and(Err(io::Error::from_raw_os_error(-code)));
        }
    }
    outcome
}

/// `ip address add OWN dev lo`, then `ip route add local 0.0.0.0/0 dev lo src OWN`.
pub(super) fn claim_every_address(own: Ipv4Addr) -> io::Result<()> {
    let (family, index) = (libc::AF_INET as u8, LOOPBACK_INDEX.to_ne_bytes());
    let address = [[family, 32, 0, libc::RT_SCOPE_UNIVERSE], index].concat();
    let route =
        [[family, 0, 0, 0], [libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL], [0; 4]];
    let way = [attribute(libc::RTA_OIF, &index), attribute(libc::RTA_PREFSRC, &own.octets())];
    let messages = [
        message(libc::RTM_NEWADDR, CREATE, &address, &[attribute(libc::IFA_LOCAL, &own.octets())]),
        message(libc::RTM_NEWROUTE, CREATE, route.as_flattened(), &way),
    ];
    exchange(&socket(None)?, &messages)
}
