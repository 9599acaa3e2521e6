//! One command in the guest, from its start until its last process is gone.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, SystemTime};

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal};
use rustix::time::{ClockId, clock_settime};

use super::Agent;
use super::process::{Cgroup, Process};
use crate::microvm::wire::{self, CHUNK, Event, FromGuest, Launch, Order, Stream, WINDOW};
use crate::{Channel, Ending};

const STREAMS: [Stream; 2] = [Stream::Out, Stream::Err];
/// What a pipe can hold. A background process may never let it run dry.
const LONGEST_TAIL: usize = 1024 * 1024;
/// The host stamps the workspace's files, and build tools compare those times with the clock.
const MOST_LAG: Duration = Duration::from_millis(10);

struct Session<'a> {
    agent: &'a Agent,
    id: u64,
    orders: &'a Channel,
    cgroup: &'a Cgroup,
    process: Process,
    input: VecDeque<Vec<u8>>,
    /// How many more chunks the host takes. `None` once nobody listens, and output is dropped.
    room: Option<usize>,
}

pub(super) fn serve(agent: &Agent, id: u64, launch: &Launch, orders: &Channel) {
    catch_up_with(launch.now);
    let run = |cgroup: Cgroup| match Process::start(launch, &cgroup) {
        Ok(process) => {
            let mut session =
                Session { agent, id, orders, cgroup: &cgroup, process, input: VecDeque::new(), room: Some(WINDOW) };
            session.run().inspect_err(|_| cgroup.kill())
        }
        Err(error) => {
            Ok(Event::Ended { ending: Ending::NotStarted(error.raw_os_error().ok_or(error)?), leftovers: false })
        }
    };
    let last = agent.workspace.enter(&launch.workspace).and_then(|()| Cgroup::new(id)).and_then(run);
    let failure = |cause| Event::Ended { ending: Ending::Failed(format!("in the microVM: {cause}")), leftovers: false };
    agent.workspace.leave();
    let _ = agent.tell(&FromGuest::Command(id, last.unwrap_or_else(failure)));
}

/// Whether the session at the other end of `orders` has ended.
pub(super) fn is_over(orders: &Channel) -> bool {
    wire::wait(&[Some((orders.as_fd(), PollFlags::IN))], Some(Duration::ZERO)).is_ok_and(|ready| !ready[0].is_empty())
}

fn catch_up_with(host: SystemTime) {
    let is_behind = host.duration_since(SystemTime::now()).is_ok_and(|lag| lag > MOST_LAG);
    if let Some(Ok(now)) = host.duration_since(SystemTime::UNIX_EPOCH).ok().filter(|_| is_behind).map(TryInto::try_into)
    {
        let _ = clock_settime(ClockId::Realtime, now);
    }
}

fn when(fd: &Option<OwnedFd>, is_wanted: bool, flags: PollFlags) -> Option<(BorrowedFd<'_>, PollFlags)> {
    fd.as_ref().filter(|_| is_wanted).map(|fd| (fd.as_fd(), flags))
}

impl Session<'_> {
    /// Returns the last event, which is to be sent once the workspace has been left.
    fn run(&mut self) -> io::Result<Event> {
        while !self.relay(true)? {}
        let status = self.process.child.wait()?;
        let ending = status.code().map_or(Ending::Signalled(status.signal().unwrap_or(libc::SIGKILL)), Ending::Exited);
        if status.code().is_none() {
            self.cgroup.kill();
        }
        self.process.input = None;
        (0..STREAMS.len()).try_for_each(|stream| self.drain(stream))?;
        self.room = None;
        self.agent.docker.flush();

        let leftovers = status.code().is_some() && self.cgroup.is_populated();
        if leftovers {
            self.agent.workspace.flush();
            self.tell(Event::Ended { ending: ending.clone(), leftovers })?;
        }
        while self.cgroup.is_populated() {
            self.relay(false)?;
        }
        Ok(if leftovers { Event::Gone } else { Event::Ended { ending, leftovers } })
    }

    /// Does one round of work. Returns whether the command has ended or, once it has, whether its cgroup has changed.
    fn relay(&mut self, is_running: bool) -> io::Result<bool> {
        let Process { ending, input, outputs, .. } = &self.process;
        let end =
            if is_running { (ending.as_fd(), PollFlags::IN) } else { (self.cgroup.events.as_fd(), PollFlags::PRI) };
        let [out, err] = outputs.each_ref().map(|output| when(output, self.room != Some(0), PollFlags::IN));
        let input = when(input, !self.input.is_empty(), PollFlags::OUT);
        let ready = wire::wait(&[out, err, input, Some((self.orders.as_fd(), PollFlags::IN)), Some(end)], None)?;
        for stream in (0..STREAMS.len()).filter(|&stream| !ready[stream].is_empty()) {
            self.pass_output(stream)?;
        }
        if !ready[2].is_empty() {
            self.pass_input()?;
        }
        if !ready[3].is_empty() {
            self.obey()?;
        }
        Ok(!ready[4].is_empty())
    }

    /// Sends what the command wrote before it ended.
    fn drain(&mut self, stream: usize) -> io::Result<()> {
        let mut sent = 0;
        while sent < LONGEST_TAIL {
            while self.room == Some(0) {
                self.obey()?;
            }
            match self.pass_output(stream)? {
                0 => break,
                length => sent += length,
            }
        }
        Ok(())
    }

    /// Returns how many bytes there were.
    fn pass_output(&mut self, stream: usize) -> io::Result<usize> {
        let Some((output, _)) = when(&self.process.outputs[stream], self.room != Some(0), PollFlags::IN) else {
            return Ok(0);
        };
        let mut chunk = Vec::with_capacity(CHUNK);
        match rustix::io::read(output, rustix::buffer::spare_capacity(&mut chunk)) {
            Err(Errno::AGAIN) => Ok(0),
            Ok(0) | Err(_) => {
                self.process.outputs[stream] = None;
                Ok(0)
            }
            Ok(length) => {
                if let Some(room) = &mut self.room {
                    *room -= 1;
                    self.tell(Event::Output(STREAMS[stream], chunk))?;
                }
                Ok(length)
            }
        }
    }

    fn pass_input(&mut self) -> io::Result<()> {
        let (Some(input), Some(chunk)) = (&self.process.input, self.input.front_mut()) else { return Ok(()) };
        match rustix::io::write(input, chunk) {
            Err(Errno::AGAIN) => {}
            // The empty chunk is the end of the input.
            Ok(0) | Err(_) => self.process.input = None,
            Ok(length) if length < chunk.len() => drop(chunk.drain(..length)),
            Ok(_) => {
                self.input.pop_front();
                self.tell(Event::InputTaken)?;
            }
        }
        Ok(())
    }

    fn obey(&mut self) -> io::Result<()> {
        let pid = Pid::from_child(&self.process.child);
        match self.orders.receive()?.ok_or(io::ErrorKind::UnexpectedEof)? {
            Order::Input(chunk) => self.input.push_back(chunk),
            Order::OutputTaken => self.room = self.room.map(|room| room + 1),
            Order::Close(stream) => self.process.outputs[stream as usize] = None,
            Order::Signal(number) => match Signal::from_named_raw(number) {
                Some(signal @ (Signal::INT | Signal::TERM | Signal::HUP | Signal::QUIT)) => {
                    let _ = process::kill_process_group(pid, signal);
                }
                signal => drop(signal.map(|signal| process::pidfd_send_signal(&self.process.ending, signal))),
            },
            Order::Resize(size) => {
                let _ = self.process.input.as_ref().map(|input| rustix::termios::tcsetwinsize(input, size.into()));
            }
            Order::Kill => {
                self.room = None;
                self.cgroup.kill();
            }
            Order::Start(_) => {}
        }
        Ok(())
    }

    fn tell(&self, event: Event) -> io::Result<()> {
        self.agent.tell(&FromGuest::Command(self.id, event))
    }
}
