//! Puts an escalation to the person in the harness's own prompt, and acts on their yes.
//!
//! ```text
//! before the call   ask, and remember the question
//! after the call    it ran, so something accepted it
//! the next event    the harness's transcript says who; only a person's yes is an approval
//! ```
//!
//! All three are hooks on the host. No command of the agent's is among them.

use std::time::{Duration, Instant};

use cofferdam_harness::shell::OwnCommand;
use cofferdam_harness::{Answer, Call, Dialog, Moment, Payload};
use serde::{Deserialize, Serialize};

use super::memory::Entry;
use super::{Session, words};
use crate::review::{Asker, Reviewer, Widening};
use crate::{EngineError, Result};

/// How long the transcript may lag: before a tool, when there will be another chance, and at the end of a turn.
const SHORT_LAG: Duration = Duration::from_secs(5);
const LONG_LAG: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Question {
    pub dialog: Dialog,
    pub escalation: String,
    /// The call is a `request`. Otherwise it is itself the action that was held.
    pub is_request: bool,
    pub has_run: bool,
}

impl Session {
    /// Remembers an answer that asks, and makes one of a `request`.
    pub(super) fn ask_person(&self, answer: Answer, moment: &Moment, payload: &Payload) -> Result<Answer> {
        let (escalation, why) = match (&answer, moment) {
            (Answer::Ask { id, .. }, _) => (id.clone(), None),
            (Answer::Silence | Answer::Note(_), Moment::Before(Call::Shell(command))) => {
                match OwnCommand::find(command).as_ref().and_then(OwnCommand::as_request) {
                    Some((id, why)) => (id.to_owned(), Some(why.to_owned())),
                    None => return Ok(answer),
                }
            }
            _ => return Ok(answer),
        };
        // The agent can write in the workspace.
        let is_trusted = |dialog: &Dialog| !dialog.transcript().starts_with(self.workspace.root());
        let Some(dialog) = payload.dialog().filter(is_trusted) else { return Ok(answer) };
        let answer = match why.as_ref().map(|why| self.workspace.request(Asker::User, &escalation, why)) {
            None => answer,
            // The command itself will say what is wrong.
            Some(Err(_)) => return Ok(answer),
            Some(Ok(requested)) => {
                let files = self.workspace.judged_change(&requested)?;
                let question = words::request(&self.workspace.dossier(requested)?, &files);
                Answer::Ask { id: escalation.clone(), denial: question.clone(), question, command: None }
            }
        };
        self.memory.add(&Entry::Asked(Question { dialog, escalation, is_request: why.is_some(), has_run: false }))?;
        Ok(answer)
    }

    /// What `command` prints, if it is a `request` that got past its prompt. The hook has recorded it already.
    pub(super) fn reply_to_request(&self, command: &str) -> Option<String> {
        let (own, questions) = (OwnCommand::find(command)?, &self.memory.questions);
        let (id, _) = own.as_request()?;
        questions.iter().any(|question| question.is_request && question.escalation == id).then(|| words::accepted(id))
    }

    /// Returns whether a request was granted, which may have changed the tree.
    pub(super) fn hear_person(&mut self, moment: &Moment, payload: &Payload) -> Result<bool> {
        let mut is_granted = false;
        for question in std::mem::take(&mut self.memory.questions) {
            let call = question.dialog.call.clone();
            let is_yes = match moment {
                Moment::After { .. } if payload.call_id() == Some(&call) => {
                    self.memory.add(&Entry::Asked(Question { has_run: true, ..question }))?;
                    continue;
                }
                Moment::Before(_) if question.has_run => match wait_for_answer(&question.dialog, SHORT_LAG) {
                    Some(is_yes) => is_yes,
                    None => continue,
                },
                Moment::Stop | Moment::Prompt(_) => {
                    question.has_run && wait_for_answer(&question.dialog, LONG_LAG) == Some(true)
                }
                _ => continue,
            };
            self.memory.add(&Entry::Answered(call))?;
            let id = &question.escalation;
            match (question.is_request, is_yes) {
                (true, true) => is_granted |= self.grant(id, moment)?,
                (true, false) if question.has_run => self.tell(id, &words::nobody_answered(id))?,
                (false, true) => self.workspace.approve_what_ran(id, &Reviewer::local(None))?,
                _ => {}
            }
        }
        if is_granted {
            self.memory.note_change()?;
            self.memory.has_changed = true;
        }
        Ok(is_granted)
    }

    fn grant(&self, id: &str, moment: &Moment) -> Result<bool> {
        match self.workspace.approve(id, &Reviewer::local(None), &Widening::None) {
            Ok(approved) if approved.judged.verdict.allows() => {
                // The agent expects this, so it is no reason to keep it from stopping.
                if *moment == Moment::Stop {
                    self.workspace.withdraw_note(&approved.escalation.id);
                }
                return Ok(true);
            }
            Ok(refused) => self.tell(id, &words::not_landed(&refused.judged.verdict))?,
            Err(EngineError::Settled(outcome)) => self.tell(id, &outcome)?,
            Err(error) => self.tell(id, &format!("the user agreed to {id}, but it has not landed: {error}"))?,
        }
        Ok(false)
    }

    fn tell(&self, id: &str, text: &str) -> Result<()> {
        self.workspace.leave_note(id, &self.workspace.origin, text)
    }
}

fn wait_for_answer(dialog: &Dialog, patience: Duration) -> Option<bool> {
    let deadline = Instant::now() + patience;
    loop {
        let answer = dialog.has_a_persons_yes();
        if answer.is_some() || Instant::now() >= deadline {
            return answer;
        }
        std::thread::sleep(POLL);
    }
}
