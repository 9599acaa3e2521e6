//! Finding, starting and talking to a keeper.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cofferdam_egress::Refusal;
use cofferdam_sandbox::{Channel, Listener};
use cofferdam_stage::{Folder, Start, remove_tree};

use super::protocol::{Admission, Occupancy, Reply, Request};
use super::{Entry, KEEPER_COMMAND, LOCK, LOG, Parting, Presence, SOCKET, boot_id, own_program};
use crate::error::Doing;
use crate::{EngineError, Result, Sandbox};

/// How long a keeper that is on its way out, or that keeps failing, is waited for.
const PATIENCE: Duration = Duration::from_secs(15);
const MOST_STARTS: usize = 3;

pub(crate) struct Connection {
    channel: Channel,
    log: PathBuf,
}

/// How a stage is being used.
pub(crate) struct Tenure {
    /// The start of the oldest command whose writes may not be sealed yet.
    pub start: Start,
    pub is_live: bool,
}

impl Sandbox<'_> {
    /// `None` if no keeper is running.
    pub(crate) fn keeper(&self) -> Result<Option<Connection>> {
        let channel = match Folder::open(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            folder => folder.and_then(|folder| Channel::connect(folder, SOCKET)).doing("reach the sandbox's keeper")?,
        };
        Ok(channel.map(|channel| Connection { channel, log: self.folder.join(LOG) }))
    }

    /// Gets a view for a command, starting the keeper if need be.
    pub(crate) fn admit(
        &self,
        entry: &Entry,
        lifeline: &Channel,
        index: Option<&File>,
    ) -> Result<(Connection, Admission, Vec<OwnedFd>)> {
        let request = Request::Enter(Box::new(entry.clone()));
        let descriptors: Vec<BorrowedFd<'_>> = [lifeline.as_fd()].into_iter().chain(index.map(AsFd::as_fd)).collect();
        let (deadline, mut starts) = (Instant::now() + PATIENCE, 0);
        while Instant::now() < deadline {
            match self.keeper()? {
                Some(keeper) => match keeper.ask(&request, &descriptors)? {
                    Some((Reply::Admitted(admission), keys)) => return Ok((keeper, admission, keys)),
                    Some(_) => break,
                    // It is on its way out.
                    None => {}
                },
                None if starts == MOST_STARTS => break,
                None if self.start_keeper().doing("start the sandbox's keeper")? => {
                    starts += 1;
                    continue;
                }
                None => {}
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(EngineError::KeeperSilent(self.folder.join(LOG).display().to_string()))
    }

    /// False if another keeper has the lock. The socket is bound here, so there is no waiting for the new one.
    fn start_keeper(&self) -> io::Result<bool> {
        let lock = File::options().create(true).truncate(false).write(true).open(self.folder.join(LOCK))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(false),
            locked => locked?,
        }
        self.note_crash_of_machine().map_err(io::Error::other)?;
        fs::write(self.folder.join(LOCK), boot_id())?;
        let listener = OwnedFd::from(Listener::bind(Folder::open(&self.folder)?, SOCKET)?);
        let log = File::create(self.folder.join(LOG))?;
        let mut keeper = own_program();
        keeper.arg(KEEPER_COMMAND).arg(self.workspace.root()).arg(&self.name).current_dir("/");
        keeper.stdin(listener).stdout(lock).stderr(log).spawn().map(|_| true)
    }

    /// A stage is mounted without syncing. If the machine went down under a keeper, its stages are marked as suspect.
    pub(crate) fn note_crash_of_machine(&self) -> Result<()> {
        let lock = self.folder.join(LOCK);
        if fs::read(&lock).is_ok_and(|boot| !boot.is_empty() && boot != boot_id()) {
            for staging in self.transactions()?.iter().chain([&self.staging()?]) {
                staging.mark_suspect()?;
            }
            remove_tree(&self.folder.join("tmp"))?;
            fs::write(lock, "").doing("reset the keeper's lock")?;
        }
        Ok(())
    }
}

impl Connection {
    /// `None` if the keeper went away without an answer.
    fn ask(&self, request: &Request, descriptors: &[BorrowedFd<'_>]) -> Result<Option<(Reply, Vec<OwnedFd>)>> {
        if self.channel.send_with(request, descriptors).is_err() {
            return Ok(None);
        }
        match self.channel.receive_with() {
            Ok(Some((Reply::Failed(error), _))) => Err(error.into()),
            Ok(Some((Reply::Refused(reason), _))) => Err(EngineError::Refused(reason)),
            Ok(reply) => Ok(reply),
            Err(_) => Err(EngineError::KeeperSilent(self.log.display().to_string())),
        }
    }

    pub fn tenure(&self, stage: &Path) -> Result<Option<Tenure>> {
        Ok(match self.ask(&Request::Tenure(stage.to_owned()), &[])? {
            Some((Reply::Tenure(Some(Occupancy { moment, is_foreground, is_live })), mut index)) => Some(Tenure {
                start: Start { moment, index: index.pop().map(File::from), census: None, is_foreground },
                is_live,
            }),
            _ => None,
        })
    }

    pub fn presence(&self) -> Result<Option<Presence>> {
        Ok(match self.ask(&Request::Presence, &[])? {
            Some((Reply::Presence(presence), _)) => Some(presence),
            _ => None,
        })
    }

    /// A keeper that is gone has none to tell of.
    pub fn refusals(&self) -> Vec<Refusal> {
        self.traffic().0
    }

    /// The refusals, and the hosts that were reached since the last command ended.
    pub fn traffic(&self) -> (Vec<Refusal>, Vec<String>) {
        match self.ask(&Request::Refusals, &[]) {
            Ok(Some((Reply::Traffic { refusals, contacts }, _))) => (refusals, contacts),
            _ => Default::default(),
        }
    }

    pub fn evict(&self, stage: &Path) -> Result<()> {
        self.ask(&Request::Evict(stage.to_owned()), &[]).map(drop)
    }

    pub fn set_paused(&self, is_paused: bool) -> Result<()> {
        self.ask(&Request::SetPaused(is_paused), &[]).map(drop)
    }

    pub fn stop(&self) -> Result<()> {
        self.ask(&Request::Stop, &[]).map(drop)
    }

    pub fn part(self, parting: Parting) {
        // A keeper that is gone has nothing left to tidy.
        let _ = self.channel.send(&Request::Part(parting));
    }
}
