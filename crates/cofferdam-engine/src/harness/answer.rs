//! What each moment of a session is answered with.

use cofferdam_core::{ChangeSet, Verdict};
use cofferdam_gate::Occasion;
use cofferdam_harness::{Answer, Call, Event, Moment};
use cofferdam_stage::Tree;
use cofferdam_stage::git::Repository;
use serde_json::Value;

use super::memory::{self, Entry};
use super::{Place, Session, words};
use crate::judge::Case;
use crate::land::Purpose;
use crate::workspace::new_id;
use crate::{Result, Workspace};

const LONGEST_PROMPT: usize = 16 << 10;

impl Session {
    pub(super) fn answer(&self, event: &Event) -> Result<Answer> {
        match &event.moment {
            Moment::Start { .. } => {
                memory::forget_old_sessions(&self.workspace.locations.state, self.harness);
                Ok(Answer::Note(words::briefing(self, self.workspace.policy()?)))
            }
            Moment::Prompt(text) => {
                // What is longer is pasted material, and cutting it could drop a "don't".
                if text.len() <= LONGEST_PROMPT {
                    self.memory.add(&Entry::Prompt(cofferdam_gate::redact(text).into_owned()))?;
                }
                Ok(Answer::Silence)
            }
            Moment::Before(call) => self.before(call, event),
            Moment::After { call, response } => self.after(call, response, event),
            Moment::Stop => self.at_stop(),
            Moment::Other => Ok(Answer::Silence),
        }
    }

    fn after(&self, call: &Call, response: &Value, event: &Event) -> Result<Answer> {
        let mut notes = Vec::new();
        if !self.workspace.policy()?.hooks.is_empty() {
            for action in self.actions(call, true)? {
                notes.extend(self.workspace.after_action(&self.proposal(action, event), response)?);
            }
        }
        match call {
            Call::Change(_) if self.has_transactions() => self.workspace.carry_into_temp(call)?,
            Call::Shell(_) | Call::Input(_) if self.place != Place::Host => notes.extend(self.news_of_stage()?),
            _ => {}
        }
        let rulings = self.workspace.take_notes(&self.workspace.origin);
        notes.extend(rulings.iter().map(|ruling| format!("cofferdam: {ruling}")));
        Ok(if notes.is_empty() { Answer::Silence } else { Answer::Note(notes.join("\n")) })
    }

    /// In a wrapped harness, a command's writes are not judged as it ends. So the agent hears here if they can't land.
    fn news_of_stage(&self) -> Result<Option<String>> {
        let news = self.judge_work()?.filter(|verdict| !verdict.allows()).map(|verdict| words::about_stage(&verdict));
        let news = news.unwrap_or_default();
        if news == self.memory.told {
            return Ok(None);
        }
        self.memory.add(&Entry::Told(news.clone()))?;
        Ok(Some(news).filter(|news| !news.is_empty()))
    }

    /// The agent is held back once, and again only if it has changed something since.
    fn at_stop(&self) -> Result<Answer> {
        if !self.memory.has_changed {
            return Ok(Answer::Silence);
        }
        self.memory.add(&Entry::Reminded)?;
        let Some(mut verdict) = self.judge_work()? else { return Ok(Answer::Silence) };
        if self.has_transactions() {
            // All that the agent wrote has been judged, so these are about the user's own edits.
            verdict.findings.clear();
        }
        Ok(words::reminder(&verdict).map_or(Answer::Silence, Answer::KeepWorking))
    }

    /// The verdict on the work so far; `None` if there is none to be had.
    fn judge_work(&self) -> Result<Option<Verdict>> {
        let staging = match &self.place {
            Place::Host => return self.workspace.judge_uncommitted(),
            Place::Sandbox(None) => return Ok(None),
            Place::Sandbox(Some(name)) => self.workspace.sandbox(name)?.staging()?,
        };
        if staging.stage.is_untouched() {
            return Ok(None);
        }
        let snapshot = staging.snapshot(&staging.lock()?)?;
        Ok(Some(staging.weigh(&snapshot, Purpose::new(&new_id(), Occasion::Write, None))?.verdict))
    }
}

impl Workspace {
    fn judge_uncommitted(&self) -> Result<Option<Verdict>> {
        let repository = Repository::new(&self.layout, &self.store);
        // With no repository or no commit, there is nothing to compare with.
        let Ok(since) = repository.changes_since("HEAD") else { return Ok(None) };
        let case = Case {
            workspace: self,
            policy: self.policy()?,
            tree: &Tree::open(&self.layout)?,
            repository: &repository,
            history_is_exempt: false,
            scope: &[],
            occasion: Occasion::Write,
        };
        case.judge(new_id(), &ChangeSet { changes: since.changes, ..ChangeSet::default() }).map(Some)
    }
}
