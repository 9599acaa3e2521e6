//! Escalations: a refusal is put before a person, who approves or rejects that exact change.
//!
//! The ledger holds how each one stands, and the store what was judged. A stage that was refused also gets a mark,
//! which goes when the stage lands or is discarded.

mod actions;
mod approval;
mod asker;
mod dossier;
mod exhibit;
mod notes;
mod notify;
mod precedent;
mod referral;

use cofferdam_ledger::now;
pub use cofferdam_ledger::{Answer, Context, Escalation, Grant, Place, Ruling, State};

pub(crate) use self::actions::Sight;
pub(crate) use self::approval::Approval;
pub use self::approval::{Approved, Widening};
pub use self::asker::Asker;
pub(crate) use self::asker::WRAPPED_SESSION;
pub use self::dossier::Dossier;
use crate::task::sandbox_name;
use crate::{EngineError, Result, Staging, Workspace};

const LONGEST_REMARK: usize = 4000;

/// Who rules, and what they have to say.
#[derive(Clone, Debug)]
pub struct Reviewer {
    pub name: String,
    pub note: Option<String>,
}

impl Reviewer {
    /// The user that this process runs as.
    pub fn local(note: Option<String>) -> Self {
        let uid = nix::unistd::getuid();
        let account = nix::unistd::User::from_uid(uid).ok().flatten();
        Self { name: account.map_or_else(|| format!("uid {uid}"), |account| account.name), note }
    }

    fn ruling(&self, escalation: &Escalation, answer: Answer) -> Ruling {
        Ruling {
            escalation: escalation.id.clone(),
            answer,
            by: remark(&self.name),
            at: now(),
            note: self.note.as_deref().map(remark).filter(|note| !note.is_empty()),
            drift: false,
            grants: Vec::new(),
        }
    }
}

impl Workspace {
    /// What waits for a person, oldest first.
    pub fn queue(&self) -> Result<Vec<Escalation>> {
        let mut waiting = Vec::new();
        for escalation in self.ledger()?.waiting()? {
            waiting.extend(Some(self.up_to_date(escalation)?).filter(|it| it.state == State::Waiting));
        }
        Ok(waiting)
    }

    /// By the id of any verdict on it.
    pub fn escalation(&self, id: &str) -> Result<Escalation> {
        self.up_to_date(self.recorded_escalation(id)?)
    }

    /// The agent's side: asks a person for an exception.
    pub fn request(&self, asker: Asker<'_>, id: &str, why: &str) -> Result<Escalation> {
        let why = remark(why);
        if why.is_empty() {
            return Err(EngineError::Refused("a request needs a reason that a person can decide on".to_owned()));
        }
        let escalation = still_open(self.escalation_for(asker, id)?)?;
        if let Some(firm) = escalation.verdict.objections().find(|finding| finding.firm) {
            return Err(EngineError::Refused(format!("no approval can lift `{}`. {}", firm.rule, firm.instead)));
        }
        let Some(requested) = self.ledger()?.request(id, &why)? else { return Err(settled(&self.escalation(id)?)) };
        if escalation.state != State::Waiting {
            self.notify(&requested)?;
        }
        Ok(requested)
    }

    /// A kept change stays, so that the agent can repair it. `drift` marks the note as being about the design.
    pub fn reject(&self, id: &str, reviewer: &Reviewer, drift: bool) -> Result<Escalation> {
        let escalation = still_open(self.escalation(id)?)?;
        let ruling = Ruling { drift, ..reviewer.ruling(&escalation, Answer::Rejected) };
        // An approval holds this lock from its last look at the state until the change has landed.
        let is_first = self.lock().and_then(|_held| Ok(self.ledger()?.rule(&ruling)?))?;
        let escalation = self.escalation(id)?;
        if !is_first {
            return Err(settled(&escalation));
        }
        self.leave_note(&escalation.id, &escalation.context, &notes::outcome(&escalation, &ruling))?;
        Ok(escalation)
    }

    fn recorded_escalation(&self, id: &str) -> Result<Escalation> {
        self.ledger()?.escalation(id)?.ok_or_else(|| EngineError::NoSuchEscalation(id.to_owned()))
    }

    /// `discard` and `sandbox remove` don't open the ledger, so what they drop is closed when it is next looked at.
    pub(crate) fn up_to_date(&self, escalation: Escalation) -> Result<Escalation> {
        let is_due = matches!(escalation.state, State::Blocked | State::Waiting) && escalation.place != Place::Action;
        if !is_due || self.stage_of(&escalation)?.is_some() || self.is_elsewhere(&escalation)? {
            return Ok(escalation);
        }
        // The mark also goes a moment before an approval is recorded.
        let _held = self.lock()?;
        self.ledger()?.close_escalations(&escalation.place, Some(&escalation.id), State::Dropped)?;
        self.recorded_escalation(&escalation.id)
    }

    /// A task keeps its change when its sandbox is gone, or is on another machine.
    fn is_elsewhere(&self, escalation: &Escalation) -> Result<bool> {
        let Some(task) = &escalation.context.task else { return Ok(false) };
        Ok(!self.sandbox(&sandbox_name(task))?.is_clone() && self.tasks()?.is_under_way(task)?)
    }

    /// The stage that was refused, unless it has landed or been discarded since.
    fn stage_of(&self, escalation: &Escalation) -> Result<Option<Staging<'_>>> {
        let Place::Stage { sandbox, transaction } = &escalation.place else { return Ok(None) };
        let sandbox = self.sandbox(sandbox)?;
        let staging = match transaction {
            Some(id) => sandbox.transaction(id)?,
            None => sandbox.folder.is_dir().then(|| sandbox.staging()).transpose()?,
        };
        Ok(staging.filter(|staging| staging.is_marked(&escalation.subject)))
    }
}

fn still_open(escalation: Escalation) -> Result<Escalation> {
    if escalation.state.is_open() { Ok(escalation) } else { Err(settled(&escalation)) }
}

fn settled(escalation: &Escalation) -> EngineError {
    EngineError::Settled(match (&escalation.ruling, escalation.state) {
        (Some(ruling), _) => notes::outcome(escalation, ruling),
        (None, State::Resolved) => format!("{} was repaired, and needs no ruling any more", escalation.id),
        (None, _) => format!("the change that {} was about is no longer staged", escalation.id),
    })
}

/// Free text, fit for the ledger.
pub(crate) fn remark(text: &str) -> String {
    let text = cofferdam_gate::redact(text.trim());
    text[..text.floor_char_boundary(LONGEST_REMARK)].to_owned()
}
