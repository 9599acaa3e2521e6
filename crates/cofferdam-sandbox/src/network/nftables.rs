//! Sends the connections for one address and port to another. The numbers are those of `linux/netfilter/nf_tables.h`.

use std::io;
use std::net::SocketAddrV4;
use std::os::fd::OwnedFd;

use super::netlink::{self, ACKNOWLEDGE, CREATE, attribute, message, nested};

/// Of both the table and its chain.
const NAME: &[u8] = b"cofferdam\0";
const DESTINATION_NAT_PRIORITY: i32 = -100;

pub(super) struct Redirects(OwnedFd);

impl Redirects {
    /// Starts with no rule, whatever an earlier proxy left.
    pub fn new() -> io::Result<Self> {
        const TABLE_NAME: u16 = 1;
        const CHAIN: [u16; 4] = [1, 3, 4, 7];
        const HOOK: [u16; 2] = [1, 2];
        let table = |kind, flags| request(kind, flags, &[attribute(TABLE_NAME, NAME)]);
        let ([in_table, name, hook, kind], [place, priority]) = (CHAIN, HOOK);
        let chain = [
            attribute(in_table, NAME),
            attribute(name, NAME),
            nested(hook, &[number(place, libc::NF_INET_LOCAL_OUT), number(priority, DESTINATION_NAT_PRIORITY)]),
            attribute(kind, b"nat\0"),
        ];
        let redirects = Self(netlink::socket(Some(rustix::net::netlink::NETFILTER))?);
        redirects.commit(&[
            table(libc::NFT_MSG_NEWTABLE, CREATE),
            table(libc::NFT_MSG_DELTABLE, ACKNOWLEDGE),
            table(libc::NFT_MSG_NEWTABLE, CREATE),
            request(libc::NFT_MSG_NEWCHAIN, CREATE, &chain),
        ])?;
        Ok(redirects)
    }

    /// `ip protocol tcp ip daddr A tcp dport P dnat to B:Q`
    pub fn add(&self, from: SocketAddrV4, to: SocketAddrV4) -> io::Result<()> {
        const RULE: [u16; 3] = [1, 2, 4];
        let [table, chain, expressions] = RULE;
        let steps = [
            require(libc::NFT_PAYLOAD_NETWORK_HEADER, 9, &[libc::IPPROTO_TCP as u8]),
            require(libc::NFT_PAYLOAD_NETWORK_HEADER, 16, &from.ip().octets()),
            require(libc::NFT_PAYLOAD_TRANSPORT_HEADER, 2, &from.port().to_be_bytes()),
            translate(to),
        ];
        let rule = [attribute(table, NAME), attribute(chain, NAME), nested(expressions, &steps)];
        self.commit(&[request(libc::NFT_MSG_NEWRULE, CREATE, &rule)])
    }

    fn commit(&self, requests: &[Vec<u8>]) -> io::Result<()> {
        let mark = |kind: i32| message(kind as u16, 0, &[0, 0, 0, libc::NFNL_SUBSYS_NFTABLES as u8], &[]);
        let batch = [mark(libc::NFNL_MSG_BATCH_BEGIN), requests.concat(), mark(libc::NFNL_MSG_BATCH_END)];
        netlink::exchange(&self.0, &batch)
    }
}

fn request(kind: i32, flags: u16, attributes: &[Vec<u8>]) -> Vec<u8> {
    message((libc::NFNL_SUBSYS_NFTABLES << 8 | kind) as u16, flags, &[libc::NFPROTO_IPV4 as u8, 0, 0, 0], attributes)
}

/// Goes on only if the packet has these bytes at this offset of this header.
fn require(header: i32, offset: i32, bytes: &[u8]) -> Vec<u8> {
    const PAYLOAD: [u16; 4] = [1, 2, 3, 4];
    const COMPARE: [u16; 3] = [1, 2, 3];
    let ([into, base, at, length], [from, operator, with]) = (PAYLOAD, COMPARE);
    let register = libc::NFT_REG_1;
    let load = [number(into, register), number(base, header), number(at, offset), number(length, bytes.len() as i32)];
    let compare = [number(from, register), number(operator, libc::NFT_CMP_EQ), data(with, bytes)];
    [expression(b"payload\0", &load), expression(b"cmp\0", &compare)].concat()
}

fn translate(to: SocketAddrV4) -> Vec<u8> {
    const IMMEDIATE: [u16; 2] = [1, 2];
    const NAT: [u16; 4] = [1, 2, 3, 5];
    let ([into, value], [kind, family, address, port]) = (IMMEDIATE, NAT);
    let set = |register, bytes: &[u8]| expression(b"immediate\0", &[number(into, register), data(value, bytes)]);
    let nat = [
        number(kind, libc::NFT_NAT_DNAT),
        number(family, libc::NFPROTO_IPV4),
        number(address, libc::NFT_REG_1),
        number(port, libc::NFT_REG_2),
    ];
    [
        set(libc::NFT_REG_1, &to.ip().octets()),
        set(libc::NFT_REG_2, &to.port().to_be_bytes()),
        expression(b"nat\0", &nat),
    ]
    .concat()
}

fn expression(name: &[u8], attributes: &[Vec<u8>]) -> Vec<u8> {
    const LIST_ELEMENT: u16 = 1;
    const EXPRESSION: [u16; 2] = [1, 2];
    let [called, given] = EXPRESSION;
    nested(LIST_ELEMENT, &[attribute(called, name), nested(given, attributes)])
}

fn data(kind: u16, bytes: &[u8]) -> Vec<u8> {
    const VALUE: u16 = 1;
    nested(kind, &[attribute(VALUE, bytes)])
}

fn number(kind: u16, value: i32) -> Vec<u8> {
    attribute(kind, &value.to_be_bytes())
}
