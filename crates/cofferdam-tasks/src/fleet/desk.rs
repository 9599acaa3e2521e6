//! The API's side. It makes no step itself.

use std::fs::File;
use std::thread::sleep;
use std::time::Instant;

use cofferdam_core::printable;
use cofferdam_engine::task::Excerpt;

use super::{Brief, Claim, Update};
use crate::lease::Lease;
use crate::queue::{BETWEEN_LOOKS, LONGEST_CANCELLATION, Note};
use crate::task::Progress;
use crate::{Order, Queue, Result, Signals, State, Step, Task, TaskError, TaskEvent, git};

impl Queue<'_> {
    /// The task that comes back names the shift that has it, which need not be this one.
    pub fn claim(&self, id: &str, claim: &Claim) -> Result<Task> {
        self.amend(id, |task| {
            let is_known = task.progress.shift.as_ref() == Some(&claim.shift);
            let is_unfit = task.order.provider.is_some_and(|wanted| wanted != claim.provider);
            if is_known || is_unfit || task.has_ended() || self.is_parked(task)? && !claim.cancels {
                return Ok(());
            }
            let mut notes = Vec::from_iter(task.take_over(Some(claim.provider)));
            (task.progress.shift, task.progress.heard) = (Some(claim.shift.clone()), 0);
            if claim.cancels || self.0.tasks()?.is_to_be_cancelled(id)? {
                task.cancel();
            }
            // A new shift has no sandbox to remove.
            if task.step == Some(Step::CleanUp) {
                task.end();
            }
            notes.push(task.pause().unwrap_or_else(|| ("taken", format!("by {:.100}", printable(&claim.worker)))));
            self.save(task, notes)
        })
    }

    /// `is_first` for a replica that knows nothing of the task yet.
    pub fn brief(&self, id: &str, is_first: bool) -> Result<Brief> {
        let url_of = |remote| git::ask(self.0, &["config", "--get", &format!("remote.{remote}.url")]);
        let url = self.of_fleet(id)?.order.target.map(|target| url_of(target.remote)).transpose()?.flatten();
        Ok(Brief {
            papers: self.0.papers()?,
            remote_url: url.as_deref().map(without_login),
            history: self.0.history_of(id, is_first)?,
            is_to_be_cancelled: self.0.tasks()?.is_to_be_cancelled(id)?,
        })
    }

    /// The task's commit if it has one, else its base, for a replica that has the commit `known`.
    pub fn pack(&self, id: &str, known: Option<&str>) -> Result<File> {
        let task = self.of_fleet(id)?;
        Ok(self.0.pack(task.commit.as_ref().unwrap_or(&task.order.base), known)?)
    }

    /// Until a commit is on record, a later shift's replaces an earlier one's.
    pub fn receive_commit(&self, id: &str, shift: &str, commit: &str, pack: &[u8]) -> Result<()> {
        let receive = |task: &mut Task| match task.progress.shift.as_deref() == Some(shift) && task.commit.is_none() {
            true => Ok(self.0.receive_commit(pack, &task.own_branch(), &task.order.base, commit)?),
            false => Err(TaskError::ShiftIsOver),
        };
        self.amend(id, receive).map(drop)
    }

    /// An update that comes twice counts once.
    pub fn update(&self, id: &str, Update { task: told, mut news }: Update) -> Result<()> {
        let update = |task: &mut Task| {
            if task.progress.shift.is_none() || task.progress.shift != told.progress.shift {
                return Err(TaskError::ShiftIsOver);
            }
            news.events.retain(|(event, _)| event.seq > task.progress.heard);
            let Some(heard) = news.events.last().map(|(event, _)| event.seq).filter(|_| !task.has_ended()) else {
                return Ok(());
            };
            let (id, title, order) = (task.id.clone(), task.title.clone(), Order::clone(&task.order));
            *task = Task { id, title, order, progress: Progress { heard, ..told.progress }, ..told };
            self.0.take_news(news, |news: &Excerpt| self.save_with(task, Some(news), None::<Note>))
        };
        self.amend(id, update).map(drop)
    }

    /// Waits for its worker to clean up. One that doesn't answer is shut out, and cleans up when it finds that.
    pub(crate) fn cancel_in_fleet(&self, id: &str) -> Result<Task> {
        let start = Instant::now();
        loop {
            let task = self.amend(id, |task| {
                if task.has_ended() || task.state == State::Running && start.elapsed() < LONGEST_CANCELLATION {
                    return Ok(());
                }
                task.cancel();
                task.end();
                task.progress.shift = None;
                self.save(task, task.pause())
            })?;
            if task.has_ended() {
                return Ok(task);
            }
            sleep(BETWEEN_LOOKS);
        }
    }

    /// Tells of a task's events after `seen`, until it has ended or waits for a person, or a signal comes.
    pub fn follow(&self, id: &str, mut seen: i64, signals: &Signals, tell: impl Fn(&TaskEvent)) -> Result<Task> {
        loop {
            let task = self.get(id)?;
            for event in self.events(id, seen)? {
                tell(&event);
                seen = event.seq;
            }
            if task.has_ended() || self.is_parked(&task)? || signals.has_come() {
                return Ok(task);
            }
            sleep(BETWEEN_LOOKS);
        }
    }

    fn of_fleet(&self, id: &str) -> Result<Task> {
        Some(self.get(id)?).filter(|task| task.order.is_for_fleet).ok_or_else(|| TaskError::NoSuchTask(id.to_owned()))
    }

    /// Nobody else writes the task meanwhile.
    fn amend(&self, id: &str, change: impl FnOnce(&mut Task) -> Result<()>) -> Result<Task> {
        let lease = Lease::wait_for(self.0, &self.of_fleet(id)?.id)?;
        let mut task = self.get(id)?;
        let had_ended = task.has_ended();
        let changed = change(&mut task);
        if had_ended || task.has_ended() && changed.is_ok() {
            lease.retire();
        }
        changed.map(|()| task)
    }
}

/// A worker pushes with its own credentials. With ssh, the name is no secret and is needed.
fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")) else {
        return url.to_owned();
    };
    let at = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@');
    format!("{scheme}://{}", &rest[at.map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::without_login;

    #[test]
    fn a_remotes_password_stays_with_the_api() {
        assert_eq!(without_login("https://me:p@ss@forge.test/acme/a@b"), "https://forge.test/acme/a@b");
        for url in ["https://forge.test/acme/shop", "ssh://git@forge.test/acme/shop", "git@forge.test:acme/shop"] {
            assert_eq!(without_login(url), url);
        }
    }
}
