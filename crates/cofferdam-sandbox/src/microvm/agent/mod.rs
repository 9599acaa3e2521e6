//! The guest's side: this same program, started as root by the guest's `init`.

mod docker;
mod process;
mod session;
mod workspace;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use self::docker::Docker;
use self::workspace::Workspace;
use super::bad_arguments;
use super::wire::{self, CHUNK, FromGuest, Order, ToGuest};
use crate::Channel;

/// `init` makes this. Anywhere else the agent would mount over the user's folders and set the clock.
const MARK_OF_GUEST: &str = "/run/cofferdam/agent";

struct Agent {
    port: Mutex<File>,
    workspace: Workspace,
    docker: Docker,
}

pub(super) fn main() -> io::Result<()> {
    fs::metadata(MARK_OF_GUEST).map_err(|_| bad_arguments())?;
    let port = open_port()?;
    let mut reader = BufReader::with_capacity(2 * CHUNK, port.try_clone()?);
    let agent = Arc::new(Agent { port: Mutex::new(port), workspace: Workspace::default(), docker: Docker::offer()? });
    agent.tell(&FromGuest::Ready)?;
    let mut sessions: HashMap<u64, Channel> = HashMap::new();
    loop {
        match wire::read_frame(&mut reader)? {
            ToGuest::Command(id, Order::Start(launch)) => {
                sessions.retain(|_, session| !session::is_over(session));
                let ((session, orders), agent) = (Channel::pair()?, agent.clone());
                sessions.insert(id, session);
                thread::spawn(move || session::serve(&agent, id, &launch, &orders));
            }
            // A session may have ended meanwhile.
            ToGuest::Command(id, order) => drop(sessions.get(&id).map(|session| session.send(&order))),
            ToGuest::Evict => workspace::evict(),
        }
    }
}

impl Agent {
    fn tell(&self, message: &FromGuest) -> io::Result<()> {
        wire::write_frame(&*self.port.lock().unwrap_or_else(PoisonError::into_inner), message)
    }
}

/// The machine's one serial port appears a moment after its driver is loaded.
fn open_port() -> io::Result<File> {
    loop {
        let mut devices = fs::read_dir("/dev")?.flatten();
        match devices.find(|device| device.file_name().as_encoded_bytes().starts_with(b"vport")) {
            Some(port) => return File::options().read(true).write(true).open(port.path()),
            None => thread::sleep(Duration::from_millis(10)),
        }
    }
}
