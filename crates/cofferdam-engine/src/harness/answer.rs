//! What each moment of a session is answered with.

use cofferdam_core::{ChangeSet, Verdict};
use cofferdam_gate::Occasion;
use cofferdam_harness::{Answer, Call, Event, Moment};
use cofferdam_stage::Tree;
use cofferdam_stage::git::Repository;
use serde_json::Value;

use super::memory::{self, Entry};
use super::{Place, Session, words};
use crate::handover::usual_bases;
use crate::judge::Case;
use crate::land::Purpose;
use crate::staging::Snapshot;
use crate::workspace::new_id;
use crate::{Result, Staging, Workspace};

const LONGEST_PROMPT: usize = 16 << 10;

impl Session {
    pub(super) fn answer(&self, event: &Event) -> Result<Answer> {
        Ok(self.with_rulings(self.answer_moment(event)?, &event.moment))
    }

    /// What people have ruled is handed out once, so it goes only with an answer that the model gets to read.
    fn with_rulings(&self, answer: Answer, moment: &Moment) -> Answer {
        let (kind, said): (fn(String) -> Answer, _) = match (&answer, moment) {
            (Answer::Deny(said), _) => (Answer::Deny, Some(said)),
            (Answer::KeepWorking(said), _) => (Answer::KeepWorking, Some(said)),
            (Answer::Silence, Moment::Stop) => (Answer::KeepWorking, None),
            (_, Moment::After { .. }) if !self.harness.hears_notes_after_tools() => return answer,
            (Answer::Note(said), Moment::After { .. }) => (Answer::Note, Some(said)),
            (Answer::Silence, Moment::After { .. } | Moment::Prompt(_)) => (Answer::Note, None),
            _ => return answer,
        };
        let rulings = self.workspace.take_notes(&self.workspace.origin);
        if rulings.is_empty() {
            return answer;
        }
        let rulings = rulings.iter().map(|ruling| format!("cofferdam: {ruling}"));
        kind(rulings.chain(said.cloned()).collect::<Vec<_>>().join("\n"))
    }

    fn answer_moment(&self, event: &Event) -> Result<Answer> {
        match &event.moment {
            Moment::Start { .. } => {
                memory::forget_old_sessions(&self.workspace.locations.state, self.harness);
                Ok(Answer::Note(words::briefing(self, self.workspace.policy()?)))
            }
            // A task's prompt holds a stranger's report, which says nothing of what the user wants.
            Moment::Prompt(_) if self.workspace.is_task_sandbox(&self.id) => Ok(Answer::Silence),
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
        Ok(if notes.is_empty() { Answer::Silence } else { Answer::Note(notes.join("\n")) })
    }

    /// In a wrapped harness, a command's writes are not judged as it ends. So the agent hears here if they can't land.
    fn news_of_stage(&self) -> Result<Option<String>> {
        let refusal = self.judge_stage()?.filter(|verdict| !verdict.allows());
        let news = refusal.as_ref().map(words::about_stage).unwrap_or_default();
        if news == self.memory.told {
            return Ok(None);
        }
        self.memory.add(&Entry::Told(news.clone()))?;
        Ok(refusal.map(|verdict| format!("{news}\n{}", words::how_to_request(&verdict, self.program()))))
    }

    /// The agent is held back once, and again only if it has changed something since.
    fn at_stop(&self) -> Result<Answer> {
        if !self.memory.has_changed {
            return Ok(Answer::Silence);
        }
        self.memory.add(&Entry::Reminded)?;
        let Some(work) = self.work()? else { return Ok(Answer::Silence) };
        let mut verdict = match self.judge_stage()? {
            Some(verdict) => verdict,
            None => self.workspace.judge_unrecorded(&work, Occasion::Write)?,
        };
        if !verdict.still_required.is_empty() {
            // Only a handover looks for evidence, which may be there already.
            let checkout = self.with_stage(|staging, _| staging.sandbox.task_checkout())?.flatten();
            let due = checkout.as_ref().unwrap_or(&self.workspace).judge_unrecorded(&work, Occasion::Handover)?;
            verdict.still_required.retain(|required| due.objections().any(|finding| finding.rule == required.rule));
        }
        if self.has_transactions() {
            // All that the agent wrote has been judged, so these are about the user's own edits.
            verdict.findings.clear();
        }
        Ok(words::reminder(&verdict).map_or(Answer::Silence, Answer::KeepWorking))
    }

    /// What a handover would be about; `None` if there is nothing to compare with.
    fn work(&self) -> Result<Option<ChangeSet>> {
        if self.place != Place::Host {
            return self.with_stage(|staging, snapshot| staging.preview(snapshot));
        }
        let repository = Repository::new(&self.workspace.layout, &self.workspace.store);
        let since = usual_bases().chain(["HEAD".to_owned()]).find_map(|base| repository.changes_since(&base).ok());
        Ok(since.map(|since| ChangeSet { changes: since.changes, ..ChangeSet::default() }))
    }

    /// `None` unless the harness has written to a sandbox's own stage.
    fn with_stage<T>(&self, look: impl FnOnce(&Staging<'_>, &Snapshot) -> Result<T>) -> Result<Option<T>> {
        let Place::Sandbox(Some(name)) = &self.place else { return Ok(None) };
        let staging = self.workspace.sandbox(name)?.staging()?;
        if staging.stage.is_untouched() {
            return Ok(None);
        }
        let snapshot = staging.snapshot(&staging.lock()?)?;
        look(&staging, &snapshot).map(Some)
    }

    fn judge_stage(&self) -> Result<Option<Verdict>> {
        self.with_stage(|staging, snapshot| {
            Ok(staging.weigh(snapshot, Purpose::new(&new_id(), Occasion::Write, None))?.verdict)
        })
    }
}

impl Workspace {
    fn judge_unrecorded(&self, work: &ChangeSet, occasion: Occasion) -> Result<Verdict> {
        let (tree, repository) = (Tree::open(&self.layout)?, Repository::new(&self.layout, &self.store));
        let case = Case::new(self, self.policy()?, &tree, &repository, occasion);
        case.judge(new_id(), work)
    }
}
