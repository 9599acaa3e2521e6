//! The keeper's loop.

mod requests;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use cofferdam_sandbox::{Channel, Enclosure, Listener};
use cofferdam_stage::Layout;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::chores::{Chore, RunningChore};
use super::janitor::Janitor;
use super::protocol::Reply;
use super::tenancy::Tenancy;
use super::watcher::Watcher;
use super::{Limits, SOCKET, Setup};
use crate::error::Doing;
use crate::network::Gateway;
use crate::sandbox::{SETTINGS, SPARE};
use crate::{Result, Sandbox};

/// The hidden subcommand that leads to [`serve`]. Its arguments are the workspace and the sandbox's name.
pub const KEEPER_COMMAND: &str = "__keeper";

const BUSY_TICK: Duration = Duration::from_millis(50);
const IDLE_TICK: Duration = Duration::from_secs(1);
/// A keeper that nobody asks for anything, because its client died, goes after this long.
const FIRST_IDLE: Duration = Duration::from_secs(10);
const TIME_TO_CLOSE: Duration = Duration::from_secs(10);
const UPKEEP_DELAY: Duration = Duration::from_secs(20);
const MOST_NOTICES: usize = 5;

struct Keeper<'w> {
    sandbox: &'w Sandbox<'w>,
    /// Of the tree that stages lie on.
    layout: Layout,
    listener: Listener,
    shutdown: SignalFd,
    /// Made for the first command, which says how.
    enclosure: Option<(Enclosure, Setup)>,
    clients: BTreeMap<u64, Client>,
    next_client: u64,
    tenancies: Vec<Tenancy>,
    notices: Vec<String>,
    limits: Limits,
    is_paused: bool,
    idle: Duration,
    last_busy: Instant,
    expires: Option<SystemTime>,
    /// Set once the processes have been ended for good.
    closing_since: Option<Instant>,
    upkeep_due: Option<Instant>,
    upkeep: Option<RunningChore>,
    watcher: Watcher,
    janitor: Janitor,
    gateway: Gateway,
}

struct Client {
    channel: Channel,
    /// It waits for the processes on this stage to be gone.
    evicts: Option<PathBuf>,
}

#[derive(Clone, Copy)]
enum Source {
    Lifeline { tenancy: usize, lifeline: usize },
    Client(u64),
    Listener,
    Network,
    Shutdown,
}

/// Serves until stopped or idle. Standard input is the listening socket, and standard output the locked lock file.
pub fn serve(sandbox: &Sandbox<'_>) -> Result<()> {
    let (listener, lock) = detach()?;
    let shutdown = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    let shutdown = shutdown.thread_block().and_then(|()| SignalFd::with_flags(&shutdown, SfdFlags::SFD_CLOEXEC));
    let expires = sandbox.settings()?.expires;
    if expires.is_some_and(|end| end <= SystemTime::now()) {
        // Being used again starts its life afresh.
        let _ = fs::remove_file(sandbox.folder.join(SETTINGS));
    }
    let mut keeper = Keeper {
        sandbox,
        layout: sandbox.workspace.layout.clone(),
        listener,
        shutdown: shutdown.doing("catch signals")?,
        enclosure: None,
        clients: BTreeMap::new(),
        next_client: 0,
        tenancies: Vec::new(),
        notices: Vec::new(),
        limits: Limits::default(),
        is_paused: false,
        idle: FIRST_IDLE,
        last_busy: Instant::now(),
        expires: expires.filter(|end| *end > SystemTime::now()),
        closing_since: None,
        upkeep_due: Some(Instant::now() + UPKEEP_DELAY),
        upkeep: None,
        watcher: Watcher::default(),
        janitor: Janitor::default(),
        gateway: Gateway::default(),
    };
    while !keeper.is_done() {
        keeper.wait().doing("wait for requests")?.into_iter().for_each(|source| keeper.handle(source));
        keeper.tend(&lock);
    }
    keeper.leave(lock);
    Ok(())
}

fn detach() -> Result<(Listener, File)> {
    cofferdam_sandbox::close_inherited()?;
    let take = || {
        let (listener, lock) =
            (rustix::stdio::stdin().try_clone_to_owned()?, rustix::stdio::stdout().try_clone_to_owned()?);
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&nothing).and(rustix::stdio::dup2_stdout(&nothing))?;
        rustix::process::setsid()?;
        rustix::thread::set_name(c"cofferdam")?;
        std::io::Result::Ok((listener.into(), lock.into()))
    };
    take().doing("detach the keeper")
}

impl Keeper<'_> {
    /// Lifelines come first, so that a client who has seen its warden end finds that the keeper has too.
    fn wait(&self) -> rustix::io::Result<Vec<Source>> {
        let mut sources: Vec<(Source, BorrowedFd<'_>)> = Vec::new();
        for (tenancy, Tenancy { lifelines, .. }) in self.tenancies.iter().enumerate() {
            // From the back, since hearing one may remove it.
            let lines = lifelines.iter().enumerate().rev();
            sources.extend(lines.map(|(lifeline, line)| (Source::Lifeline { tenancy, lifeline }, line.as_fd())));
        }
        sources.extend(self.clients.iter().map(|(&number, client)| (Source::Client(number), client.channel.as_fd())));
        sources.push((Source::Listener, self.listener.as_fd()));
        if self.closing_since.is_none() {
            sources.push((Source::Shutdown, self.shutdown.as_fd()));
            sources.extend(self.enclosure.iter().map(|(enclosure, _)| (Source::Shutdown, enclosure.as_fd())));
        }
        let network = self.enclosure.iter().flat_map(|(enclosure, _)| self.gateway.sources(enclosure));
        sources.extend(network.map(|source| (Source::Network, source)));
        let mut polled: Vec<PollFd<'_>> = sources.iter().map(|(_, fd)| PollFd::new(fd, PollFlags::IN)).collect();
        let tick =
            Timespec::try_from(if self.tenancies.is_empty() { IDLE_TICK.min(self.idle) } else { BUSY_TICK }).ok();
        rustix::io::retry_on_intr(|| poll(&mut polled, tick.as_ref()))?;
        let ready = sources.iter().zip(&polled).filter(|(_, fd)| !fd.revents().is_empty());
        Ok(ready.map(|((source, _), _)| *source).collect())
    }

    fn handle(&mut self, source: Source) {
        match source {
            Source::Lifeline { tenancy, lifeline } => {
                if !self.tenancies[tenancy].hear(lifeline) {
                    let _ = self.enclosure.as_ref().map(|(enclosure, _)| enclosure.end_orphans());
                }
            }
            Source::Client(number) => self.serve_client(number),
            Source::Listener => {
                if let Ok(channel) = self.listener.accept() {
                    self.next_client += 1;
                    self.clients.insert(self.next_client, Client { channel, evicts: None });
                }
            }
            Source::Network => self.enclosure.iter().for_each(|(enclosure, _)| self.gateway.attend(enclosure)),
            Source::Shutdown => self.close(),
        }
    }

    fn tend(&mut self, lock: &File) {
        for tenancy in &mut self.tenancies {
            let notice = tenancy.tend(self.sandbox, &self.layout, self.limits.staged);
            if let Some(notice) =
                notice.filter(|notice| !self.notices.contains(notice) && self.notices.len() < MOST_NOTICES)
            {
                self.notices.push(notice);
            }
        }
        for over in self.tenancies.extract_if(.., |tenancy| tenancy.is_over()).filter(|over| over.remove_stage) {
            self.janitor.take_over(over.premises, &self.sandbox.folder.join(SPARE));
        }
        for client in self.clients.values_mut() {
            let is_free =
                |stage: &mut PathBuf| !self.tenancies.iter().any(|tenancy| tenancy.is_on(stage) && tenancy.is_live());
            if client.evicts.take_if(is_free).is_some() {
                let _ = client.channel.send(&Reply::Done);
            }
        }
        if let Some((enclosure, setup)) = &self.enclosure {
            self.gateway.follow_choices(enclosure);
            self.watcher.attend(&self.tenancies, self.sandbox, &self.layout, &setup.hidden);
            if let Some(reason) =
                self.tenancies.iter().any(Tenancy::is_live).then(|| self.limits.breach(enclosure)).flatten()
            {
                self.tenancies.iter_mut().for_each(|tenancy| tenancy.end_all(&reason));
            }
        }
        self.keep_house();

        if !self.tenancies.is_empty() {
            self.last_busy = Instant::now();
        }
        let is_removed = rustix::fs::fstat(lock).is_ok_and(|stat| stat.st_nlink == 0);
        if is_removed
            || self.last_busy.elapsed() > self.idle
            || self.expires.is_some_and(|end| end <= SystemTime::now())
        {
            self.close();
        }
    }

    fn keep_house(&mut self) {
        if self.upkeep_due.take_if(|due| *due <= Instant::now()).is_some() {
            self.upkeep = Chore::Upkeep.start(self.sandbox);
        }
        self.upkeep.take_if(|chore| chore.result().is_some());
    }

    /// Ends every process. The loop goes on until what they wrote is sealed.
    fn close(&mut self) {
        self.closing_since.get_or_insert_with(Instant::now);
        self.enclosure = None;
        self.gateway.close();
    }

    fn is_done(&self) -> bool {
        self.closing_since.is_some_and(|since| self.tenancies.is_empty() || since.elapsed() > TIME_TO_CLOSE)
    }

    /// Whoever asked for the stop is hung up on last, when the next keeper can start.
    fn leave(self, lock: File) {
        let Self { sandbox, listener, clients, janitor, tenancies, .. } = self;
        let _ = fs::remove_file(sandbox.folder.join(SOCKET));
        drop((listener, tenancies, janitor));
        // The stages were mounted without syncing. A task's is about to be deleted, and is made anew after a crash.
        let is_on_disk =
            !sandbox.holds_work().unwrap_or(true) || sandbox.task().is_none() && rustix::fs::syncfs(&lock).is_ok();
        if is_on_disk {
            let _ = lock.set_len(0);
        }
        drop((lock, clients));
    }
}
