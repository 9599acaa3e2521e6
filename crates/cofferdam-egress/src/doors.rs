//! Keeps a listener open for everything that the rules allow, and for nothing else.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use cofferdam_policy::{Endpoint, Host, HostPattern, NetworkPolicy};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::loopback::LOOPBACKS;
use crate::rules::{Context, Rules};
use crate::{Event, RELAY_HOST, RELAY_PORT, Refusal, connection, loopback};

/// A wildcard allows endless names. The oldest loses its address, and gets another when it is next asked for.
const MOST_NAMES: usize = 1024;
/// Stand-in addresses come from the range that is set aside for benchmarks, which no real host has.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 1, 1);
const LAST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 255, 254);
const PAUSE_WHEN_OUT_OF_FILES: Duration = Duration::from_millis(50);

/// The stand-in address of each name that was asked for, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names(VecDeque<(Host, Ipv4Addr)>);

impl Names {
    /// Returns the name that had to make room.
    pub fn add(&mut self, host: Host, address: Ipv4Addr) -> Option<Host> {
        self.0.push_back((host, address));
        (self.0.len() > MOST_NAMES).then(|| self.0.pop_front()).flatten().map(|(host, _)| host)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The host that a client means by `address`. `None` for a stand-in that is no longer known.
    pub fn host_at(&self, address: Ipv4Addr) -> Option<Host> {
        if !(FIRST_ADDRESS..=LAST_ADDRESS).contains(&address) {
            return Some(address.into());
        }
        self.0.iter().find(|(_, given)| *given == address).map(|(host, _)| host.clone())
    }

    fn address_of(&self, host: &Host) -> Option<Ipv4Addr> {
        self.0.iter().find(|(known, _)| known == host).map(|&(_, address)| address)
    }

    fn next_address(&self) -> Ipv4Addr {
        let latest = self.0.back().map(|&(_, address)| address).filter(|&address| address < LAST_ADDRESS);
        latest.map_or(FIRST_ADDRESS, |address| Ipv4Addr::from_bits(address.to_bits() + 1))
    }
}

/// Where a listener's connections go.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Door {
    Out(Endpoint),
    HostPort(u16),
    Published(u16),
}

pub(crate) struct Doors {
    context: Arc<Context>,
    names: Names,
    /// Dropping the tasks closes their listeners. Connections end by themselves when their rule goes.
    open: BTreeMap<Door, JoinSet<()>>,
    /// Reported once, and tried again.
    stuck: BTreeSet<Door>,
    /// The kernel would not list the sandbox's servers, which has been reported.
    is_blind: bool,
}

impl Doors {
    pub fn new(context: Arc<Context>, names: Names) -> Self {
        Self { context, names, open: BTreeMap::new(), stuck: BTreeSet::new(), is_blind: false }
    }

    /// The address to answer a query with, whose ports are open by the time this returns.
    pub fn address_of(&mut self, host: &Host) -> Option<Ipv4Addr> {
        if host.is_loopback() {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let doors: Vec<Door> = doors_to(host, &self.context.rules()).collect();
        if doors.is_empty() {
            // Some programs look up the machine's own name, and fail without it.
            if rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(host.as_str().as_bytes()) {
                return Some(Ipv4Addr::LOCALHOST);
            }
            self.context.refuse(Refusal::Closed { host: host.clone(), port: None });
            return None;
        }
        let address = self.names.address_of(host).unwrap_or_else(|| self.name(host));
        doors.into_iter().for_each(|door| self.open(door));
        Some(address)
    }

    fn name(&mut self, host: &Host) -> Ipv4Addr {
        let address = self.names.next_address();
        if let Some(oldest) = self.names.add(host.clone(), address) {
            self.open.retain(|door, _| !matches!(door, Door::Out(endpoint) if endpoint.host == oldest));
        }
        (self.context.report)(Event::Named(host.clone(), address));
        address
    }

    pub fn follow_rules(&mut self) {
        let rules = self.context.rules();
        let literals = rules.network.allow.iter().filter_map(HostPattern::single).filter(|h| h.address().is_some());
        let hosts = self.names.0.iter().map(|(host, _)| host).chain(literals);
        let host_ports = rules.network.open_host_ports().map(Door::HostPort);
        let wanted = hosts.flat_map(|host| doors_to(host, &rules)).chain(host_ports).collect();
        self.stuck.clear();
        self.replace(|door| !matches!(door, Door::Published(_)), wanted);
        self.publish(&rules.network);
    }

    pub fn publish(&mut self, network: &NetworkPolicy) {
        let served =
            network.publish_all.then(|| self.context.inside.served_ports()).transpose().unwrap_or_else(|cause| {
                if !std::mem::replace(&mut self.is_blind, true) {
                    self.context.refuse(Refusal::failed("find the ports to publish; list them in `publish`", cause));
                }
                None
            });
        let ports = network.publish.iter().copied().chain(served.into_iter().flatten());
        // A port that went both ways would lead back to itself.
        let wanted = ports.filter(|port| !network.host_ports.contains(port)).map(Door::Published).collect();
        self.replace(|door| matches!(door, Door::Published(_)), wanted);
    }

    fn replace(&mut self, is_of_kind: impl Fn(&Door) -> bool, wanted: BTreeSet<Door>) {
        self.open.retain(|door, _| !is_of_kind(door) || wanted.contains(door));
        wanted.into_iter().for_each(|door| self.open(door));
    }

    fn open(&mut self, door: Door) {
        if self.open.contains_key(&door) {
            return;
        }
        match self.listen(&door) {
            Ok(listeners) => {
                let accept = |listener| accept(listener, door.clone(), self.context.clone());
                let tasks = listeners.into_iter().map(accept).collect();
                self.open.insert(door, tasks);
            }
            Err(cause) if self.stuck.insert(door.clone()) => self.context.refuse(match door {
                Door::Out(endpoint) => Refusal::failed(format_args!("open the way to {endpoint}"), cause),
                Door::HostPort(port) => Refusal::failed(format_args!("show the host's port {port} inside"), cause),
                Door::Published(port) => Refusal::failed(format_args!("publish port {port} on the host"), cause),
            }),
            Err(_) => {}
        }
    }

    fn listen(&self, door: &Door) -> io::Result<Vec<tokio::net::TcpListener>> {
        let inside = |address: SocketAddr| self.context.inside.listen(address);
        let listeners = match door {
            Door::Out(Endpoint { host, port }) => {
                let address = host.address().or_else(|| self.names.address_of(host));
                vec![inside((address.ok_or(io::ErrorKind::AddrNotAvailable)?, *port).into())?]
            }
            Door::HostPort(port) => on_loopback(*port, inside)?,
            Door::Published(port) => on_loopback(*port, TcpListener::bind)?,
        };
        let register = |listener: TcpListener| {
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener)
        };
        listeners.into_iter().map(register).collect()
    }
}

fn doors_to(host: &Host, rules: &Rules) -> impl Iterator<Item = Door> {
    let ports = match host.as_str() {
        RELAY_HOST => (!rules.settings.relay.is_empty()).then_some(RELAY_PORT).into_iter().collect(),
        _ => rules.network.open_ports(host),
    };
    ports.into_iter().map(|port| Door::Out(Endpoint { host: host.clone(), port }))
}

/// A machine may have no IPv6.
fn on_loopback(port: u16, listen: impl Fn(SocketAddr) -> io::Result<TcpListener>) -> io::Result<Vec<TcpListener>> {
    let [first, second] = LOOPBACKS.map(|address: IpAddr| listen((address, port).into()));
    Ok([first?].into_iter().chain(second).collect())
}

async fn accept(listener: tokio::net::TcpListener, door: Door, context: Arc<Context>) {
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_WHEN_OUT_OF_FILES).await;
            continue;
        };
        let _ = client.set_nodelay(true);
        match door.clone() {
            Door::Out(endpoint) => tokio::spawn(connection::serve(client, endpoint, context.clone())),
            Door::HostPort(port) => tokio::spawn(loopback::to_host(client, port, context.clone())),
            Door::Published(port) => tokio::spawn(loopback::to_sandbox(client, port, context.clone())),
        };
    }
}
