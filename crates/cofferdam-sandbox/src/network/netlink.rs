//! Just enough netlink to add an address, a route and a few nftables rules, and to list what listens.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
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

/// `ss --listening --tcp`. Reading `/proc/net/tcp` would walk every connection of the machine, for milliseconds.
pub(super) fn ports_at_localhost(diagnostics: &OwnedFd) -> io::Result<BTreeSet<u16>> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const LISTENING: u32 = 1 << 10;
    let (mut ports, mut batch) = (BTreeSet::new(), vec![0; 32 << 10]);
    for family in [libc::AF_INET, libc::AF_INET6] {
        // An `inet_diag_req_v2` that names no one socket.
        let request = [&[family as u8, libc::IPPROTO_TCP as u8, 0, 0], &LISTENING.to_ne_bytes(), &[0; 48][..]].concat();
        let request = message(SOCK_DIAG_BY_FAMILY, libc::NLM_F_DUMP as u16, &request, &[]);
        net::send(diagnostics, &request, SendFlags::empty())?;
        'dump: loop {
            let (length, _) = net::recv(diagnostics, &mut batch[..], RecvFlags::empty())?;
            for (kind, body) in messages_in(&batch[..length]) {
                match i32::from(kind) {
                    libc::NLMSG_ERROR if family == libc::AF_INET => return Err(io::ErrorKind::Unsupported.into()),
                    libc::NLMSG_ERROR | libc::NLMSG_DONE => break 'dump,
                    _ => ports.extend(port_at_localhost(body)),
                }
            }
        }
    }
    Ok(ports)
}

/// The kind and the body of each.
fn messages_in(mut batch: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = u32::from_ne_bytes(*batch.first_chunk()?) as usize;
        let found = (u16::from_ne_bytes(*batch.get(4..)?.first_chunk()?), batch.get(HEADER..length)?);
        batch = batch.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(found)
    })
}

/// An `inet_diag_msg` has the family first, the port at byte 4 and the address at byte 8.
fn port_at_localhost(socket: &[u8]) -> Option<u16> {
    let address: IpAddr = match i32::from(*socket.first()?) {
        libc::AF_INET => Ipv4Addr::from(*socket.get(8..)?.first_chunk::<4>()?).into(),
        _ => Ipv6Addr::from(*socket.get(8..)?.first_chunk::<16>()?).to_canonical(),
    };
    let is_localhost = address.is_unspecified() || address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST;
    is_localhost.then_some(u16::from_be_bytes(*socket.get(4..)?.first_chunk()?))
}
