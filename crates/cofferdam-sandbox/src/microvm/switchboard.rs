//! Runs the machine, and connects stand-ins to their commands in it.
//!
//! The guest has one place for the workspace, which its Docker daemon sees too. So it borrows one view at a time, and a
//! command in another view waits. The guest is not trusted: whether it has let go is read off the file servers, and a
//! guest that will not is ended.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::thread::UnshareFlags;

use super::loan::Loan;
use super::machine::Machine;
use super::wire::{self, Event, FromGuest, Launch, Order, Request, ToGuest};
use super::{Accelerator, VM_COMMAND, bad_arguments, number};
use crate::standing_in::{own_program, received};
use crate::{Channel, Ending, Listener};

const TICK: Duration = Duration::from_millis(100);
const TIME_TO_BOOT: Duration = Duration::from_secs(300);
pub(super) const TIME_TO_LET_GO: Duration = Duration::from_secs(60);
/// How long a command waits for background processes in another view.
const PATIENCE: Duration = Duration::from_secs(10);
const OCCUPIED: &str = "the microVM has one stage at a time, and background processes or containers still use another. \
                        End them with `cofferdam sandbox stop`, or use another --sandbox";
const OUTGROWN: &str = "the workspace's layout has changed since the microVM started; run `cofferdam sandbox stop`";

struct Switchboard {
    /// Dropped first, so that the next machine can't start while this one has the disks.
    machine: Machine,
    listener: Listener,
    from_guest: Channel,
    to_guest: Sender<ToGuest>,
    is_ready: bool,
    clients: BTreeMap<u64, Client>,
    next_client: u64,
    /// Commands whose stand-in is gone, and that the guest has been told to kill.
    orphans: BTreeSet<u64>,
    loan: Option<Loan>,
    /// Time since the start, without that spent paused.
    clock: Duration,
    /// When the guest was last found settled.
    settled_at: Duration,
    next_eviction: Duration,
}

struct Client {
    channel: Channel,
    state: State,
}

enum State {
    Idle,
    Settling,
    Waiting {
        launch: Box<Launch>,
        loan: Loan,
        since: Duration,
    },
    Running,
    /// The command has ended, and processes of it have not.
    Lingering,
    /// It keeps the view in use on the host for as long as a container has it mounted.
    Holding,
}

/// Starts the switchboard in the background. `words` are its socket and log, then what [`serve`] takes.
pub(super) fn detach(words: &[OsString]) -> io::Result<()> {
    let [listener, log, rest @ ..] = words else { return Err(bad_arguments()) };
    let (is_root, log) = (rustix::process::geteuid().is_root(), received(log)?);
    let mut switchboard = Command::new(own_program());
    switchboard.args([VM_COMMAND, "switchboard", &is_root.to_string()]).args(rest);
    switchboard.stdin(received(listener)?).stdout(log.try_clone()?).stderr(log);
    // SAFETY: the closure makes two system calls, allocates nothing, and leaves the descriptor table shared.
    unsafe {
        switchboard.pre_exec(move || {
            rustix::process::setsid()?;
            // As uid 0, virtiofsd insists on capabilities. In a namespace with no mapping it takes itself for nobody.
            Ok(if is_root { rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER) } else { Ok(()) }?)
        })
    };
    switchboard.spawn().map(drop)
}

/// Returns when the machine fails. Standard input is the listening socket.
pub(super) fn serve(words: &[OsString]) -> io::Result<()> {
    let [is_root, qemu, accelerator, slots] = words else { return Err(bad_arguments()) };
    crate::close_inherited().map_err(io::Error::other)?;
    let accelerator = accelerator.to_str().and_then(Accelerator::named).ok_or_else(bad_arguments)?;
    let (machine, agent) = Machine::start(qemu, accelerator, number(slots)?, number(is_root)?)?;
    let (from_guest, to_guest) = converse(agent)?;
    let mut switchboard = Switchboard {
        machine,
        listener: rustix::stdio::stdin().try_clone_to_owned()?.into(),
        from_guest,
        to_guest,
        is_ready: false,
        clients: BTreeMap::new(),
        next_client: 0,
        orphans: BTreeSet::new(),
        loan: None,
        clock: Duration::ZERO,
        settled_at: Duration::ZERO,
        next_eviction: Duration::ZERO,
    };
    loop {
        switchboard.listen()?;
        switchboard.tend()?;
    }
}

/// A thread for each direction, so that a guest which stalls in mid-message can't stall the loop.
fn converse(agent: UnixStream) -> io::Result<(Channel, Sender<ToGuest>)> {
    let ((from_guest, inbox), (to_guest, outbox)) = (Channel::pair()?, mpsc::channel::<ToGuest>());
    let mut reader = BufReader::new(agent.try_clone()?);
    thread::spawn(move || while wire::read_frame::<FromGuest>(&mut reader).and_then(|it| inbox.send(&it)).is_ok() {});
    thread::spawn(move || outbox.iter().try_for_each(|message| wire::write_frame(&agent, &message)));
    Ok((from_guest, to_guest))
}

impl Switchboard {
    fn listen(&mut self) -> io::Result<()> {
        let ids: Vec<u64> = self.clients.keys().copied().collect();
        let sources = [self.listener.as_fd(), self.from_guest.as_fd()].into_iter();
        let sources = sources.chain(self.clients.values().map(|client| client.channel.as_fd()));
        let sources = sources.chain(self.machine.endings.iter().map(AsFd::as_fd));
        let sources: Vec<_> = sources.map(|fd| Some((fd, PollFlags::IN))).collect();
        let is_due = !self.is_settled() || self.any(|state| matches!(state, State::Waiting { .. } | State::Holding));
        let began = Instant::now();
        let ready = wire::wait(&sources, is_due.then_some(TICK))?;
        self.clock += began.elapsed().min(TICK);

        let (clients, endings) = ready[2..].split_at(ids.len());
        if endings.iter().any(|flags| !flags.is_empty()) {
            return Err(io::Error::other("QEMU or virtiofsd has ended"));
        }
        for (&id, flags) in ids.iter().zip(clients).filter(|(_, flags)| !flags.is_empty()) {
            let channel = &self.clients[&id].channel;
            match (!flags.contains(PollFlags::HUP)).then(|| channel.receive_with()) {
                Some(Ok(Some((request, descriptors)))) => self.serve(id, request, descriptors),
                _ => self.hang_up(id),
            }
        }
        if !ready[1].is_empty() {
            match self.from_guest.receive()?.ok_or_else(|| io::Error::other("the guest has ended or talks nonsense"))? {
                FromGuest::Ready if !self.is_ready => (self.is_ready, self.settled_at) = (true, self.clock),
                FromGuest::Ready => {}
                FromGuest::Command(id, event) => self.hear(id, event)?,
            }
        }
        if !ready[0].is_empty() {
            self.next_client += 1;
            self.clients.insert(self.next_client, Client { channel: self.listener.accept()?, state: State::Idle });
        }
        Ok(())
    }

    fn serve(&mut self, id: u64, request: Request, descriptors: Vec<OwnedFd>) {
        let Some(client) = self.clients.get_mut(&id) else { return };
        match (request, &client.state) {
            (Request::Settle, State::Idle) => client.state = State::Settling,
            (Request::Command(Order::Start(launch)), State::Idle) => match Loan::new(descriptors) {
                Ok(loan) if self.machine.has_room_for(&loan) => {
                    client.state = State::Waiting { launch, loan, since: self.clock };
                }
                Ok(_) => self.turn_away(id, Ending::Failed(OUTGROWN.into())),
                Err(cause) => self.turn_away(id, Ending::Failed(format!("cannot share the workspace: {cause}"))),
            },
            (Request::Command(Order::Signal(signal)), State::Waiting { .. }) => {
                self.turn_away(id, Ending::Signalled(signal));
            }
            (Request::Command(order), State::Running) => self.order(id, order),
            _ => {}
        }
    }

    fn hang_up(&mut self, id: u64) {
        if self.clients.remove(&id).is_some_and(|client| client.state.is_in_guest()) {
            self.orphans.insert(id);
            self.order(id, Order::Kill);
        }
    }

    fn hear(&mut self, id: u64, mut event: Event) -> io::Result<()> {
        let is_last = matches!(event, Event::Gone | Event::Ended { leftovers: false, .. });
        let Some(client) = self.clients.get_mut(&id).filter(|client| client.state.is_in_guest()) else {
            self.orphans.retain(|&orphan| orphan != id || !is_last);
            return Ok(());
        };
        if is_last {
            client.state = State::Idle;
        } else if matches!(event, Event::Ended { .. }) {
            client.state = State::Lingering;
        }
        // The view must be free before the host hears of the end, and may mount that stage anew.
        let must_hold = is_last && self.reclaim()? && self.is_unattended();
        if let Event::Ended { leftovers, .. } = &mut event {
            *leftovers |= must_hold;
        }
        let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
        // A stand-in that is gone is noticed by its closed channel.
        let _ = client.channel.send(&event);
        if must_hold {
            client.state = State::Holding;
        } else if is_last {
            self.clients.remove(&id);
        }
        Ok(())
    }

    /// Takes the view back if the guest is done with it. Returns whether it is still lent.
    fn reclaim(&mut self) -> io::Result<bool> {
        let has_commands = self.any(State::is_in_guest) || !self.orphans.is_empty();
        if self.loan.take_if(|loan| !has_commands && !self.machine.uses(loan)).is_some() {
            self.machine.offer(&[])?;
            self.clients.retain(|_, client| !matches!(client.state, State::Holding));
        }
        Ok(self.loan.is_some())
    }

    fn tend(&mut self) -> io::Result<()> {
        if self.reclaim()? && self.is_unattended() && self.clock >= self.next_eviction {
            self.next_eviction = self.clock + 10 * TICK;
            let _ = self.to_guest.send(ToGuest::Evict);
        }
        if !self.is_settled() {
            return match (self.is_ready, self.clock - self.settled_at) {
                (false, waited) if waited > TIME_TO_BOOT => Err(io::Error::other("the guest did not boot in time")),
                (true, waited) if waited > TIME_TO_LET_GO => Err(io::Error::other("the guest kept a killed command")),
                _ => Ok(()),
            };
        }
        self.settled_at = self.clock;
        self.clients.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|id| self.advance(id))
    }

    fn advance(&mut self, id: u64) -> io::Result<()> {
        let has_foreground = self.any(|state| matches!(state, State::Running));
        let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
        match std::mem::replace(&mut client.state, State::Idle) {
            State::Settling => drop(client.channel.send(&true)),
            State::Waiting { launch, loan, .. } if self.loan.as_ref().is_none_or(|lent| lent.is_same_view(&loan)) => {
                client.state = State::Running;
                // It may send input from now on.
                let _ = client.channel.send(&Event::InputTaken);
                if self.loan.is_none() {
                    self.machine.offer(&loan.folders)?;
                    self.loan = Some(loan);
                }
                self.order(id, Order::Start(launch));
            }
            State::Waiting { launch, loan, .. } if has_foreground => {
                client.state = State::Waiting { launch, loan, since: self.clock };
            }
            State::Waiting { since, .. } if self.clock - since > PATIENCE => {
                self.turn_away(id, Ending::Failed(OCCUPIED.into()));
            }
            unchanged => client.state = unchanged,
        }
        Ok(())
    }

    fn turn_away(&mut self, id: u64, ending: Ending) {
        let _ = self.clients.remove(&id).map(|client| client.channel.send(&Event::Ended { ending, leftovers: false }));
    }

    fn order(&self, id: u64, order: Order) {
        // A guest that is gone is noticed by the other direction.
        let _ = self.to_guest.send(ToGuest::Command(id, order));
    }

    fn any(&self, test: impl Fn(&State) -> bool) -> bool {
        self.clients.values().any(|client| test(&client.state))
    }

    /// No process on the host answers for the view.
    fn is_unattended(&self) -> bool {
        !self.any(|state| state.is_in_guest() || matches!(state, State::Holding))
    }

    fn is_settled(&self) -> bool {
        self.is_ready && self.orphans.is_empty() && (self.loan.is_none() || !self.is_unattended())
    }
}

impl State {
    fn is_in_guest(&self) -> bool {
        matches!(self, Self::Running | Self::Lingering)
    }
}
