//! The proxy's main loop.

use std::collections::BTreeSet;
use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

use crate::doors::Doors;
use crate::rules::Context;
use crate::{Event, Names, Settings, dns};

/// How often to look for a person's new choices, and for new servers to publish.
const TICK: Duration = Duration::from_millis(300);
const LONGEST_QUERY: usize = 4096;

/// Makes sockets in the sandbox's network.
pub trait Inside: Send + Sync {
    /// Takes the connections that programs inside make to `address`, which may be any address at all.
    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener>;

    /// A TCP socket, not yet connected, of the same family as `address`.
    fn socket(&self, address: SocketAddr) -> io::Result<OwnedFd>;

    /// The TCP ports on which something listens at the sandbox's `localhost`.
    fn served_ports(&self) -> io::Result<BTreeSet<u16>>;
}

pub struct Proxy {
    /// Bound inside, where the resolver sends its queries.
    pub dns: UdpSocket,
    pub inside: Box<dyn Inside>,
    pub settings: Settings,
    /// The addresses that an earlier proxy gave out, which clients may remember.
    pub names: Names,
    pub report: Box<dyn Fn(Event) + Send + Sync>,
}

impl Proxy {
    /// Serves until `updates`, which may block, comes to its end.
    pub fn run(self, mut updates: impl Iterator<Item = Settings> + Send + 'static) -> io::Result<()> {
        let files = getrlimit(Resource::Nofile);
        // With the usual limit, fewer connections fit, and that is all.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        let (sender, receiver) = mpsc::unbounded_channel();
        std::thread::Builder::new().spawn(move || updates.try_for_each(|settings| sender.send(settings).ok()))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ended = runtime.block_on(self.serve(receiver));
        // A look-up of a name can't be cancelled, and is not worth waiting for.
        runtime.shutdown_background();
        ended
    }

    async fn serve(self, mut updates: mpsc::UnboundedReceiver<Settings>) -> io::Result<()> {
        self.dns.set_nonblocking(true)?;
        let socket = tokio::net::UdpSocket::from_std(self.dns)?;
        let context = Arc::new(Context::new(self.settings, self.inside, self.report));
        let mut changes = context.changes();
        let mut doors = Doors::new(context.clone(), self.names);
        doors.follow_rules();
        (context.report)(Event::Configured);

        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut query = [0; LONGEST_QUERY];
        loop {
            tokio::select! {
                // Settings come first: a command's query must meet that command's rules.
                biased;
                update = updates.recv() => {
                    let Some(settings) = update else { return Ok(()) };
                    context.configure(Arc::new(settings));
                    changes.mark_unchanged();
                    doors.follow_rules();
                    (context.report)(Event::Configured);
                }
                _ = changes.changed() => doors.follow_rules(),
                _ = ticks.tick() => doors.publish(&context.rules().network),
                Ok((length, client)) = socket.recv_from(&mut query) => {
                    if let Some(reply) = dns::reply(&query[..length], |host| doors.address_of(host)) {
                        let _ = socket.send_to(&reply, client).await;
                    }
                }
            }
        }
    }
}
