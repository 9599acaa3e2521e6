//! What an agent is told with its next command. These are files, so that a command with no news never opens the ledger.

use std::fs;
use std::path::PathBuf;

use cofferdam_ledger::{Answer, Context, Escalation, Place, Ruling};
use cofferdam_stage::document;
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::workspace::readable_names_in;
use crate::{Result, Sandbox, Workspace};

#[derive(Serialize, Deserialize)]
struct Note {
    session: Option<String>,
    sandbox: String,
    text: String,
}

impl Note {
    fn is_for(&self, reader: &Context) -> bool {
        match &self.session {
            Some(_) => self.session == reader.session,
            None => self.sandbox == sandbox_of(reader),
        }
    }
}

impl Workspace {
    pub(crate) fn leave_note(&self, id: &str, reader: &Context, text: &str) -> Result<()> {
        // A task that has handed its work over reads the ruling itself.
        if reader.task.is_some() && reader.handover {
            return Ok(());
        }
        let note =
            Note { session: reader.session.clone(), sandbox: sandbox_of(reader).to_owned(), text: text.to_owned() };
        fs::create_dir_all(self.notes_folder()).doing("leave a note for the agent")?;
        Ok(document::write(&self.notes_folder().join(format!("{id}.json")), &note)?)
    }

    pub(crate) fn withdraw_note(&self, id: &str) {
        let _ = fs::remove_file(self.notes_folder().join(format!("{id}.json")));
    }

    /// Each note is handed out once.
    pub(crate) fn take_notes(&self, reader: &Context) -> Vec<String> {
        let take = |name: String| {
            let path = self.notes_folder().join(name);
            let note = document::read::<Note>(&path).ok()??;
            (note.is_for(reader) && fs::remove_file(path).is_ok()).then_some(note.text)
        };
        readable_names_in(&self.notes_folder())
            .into_iter()
            .filter(|name| name.ends_with(".json"))
            .filter_map(take)
            .collect()
    }

    pub(crate) fn notes_folder(&self) -> PathBuf {
        self.folder.join("notes")
    }
}

fn sandbox_of(context: &Context) -> &str {
    context.sandbox.as_deref().unwrap_or(Sandbox::DEFAULT)
}

pub(super) fn outcome(escalation: &Escalation, ruling: &Ruling) -> String {
    let (answer, then) = match (ruling.answer, &escalation.place) {
        (Answer::Rejected, _) => ("rejected", ""),
        (Answer::Approved, Place::Action) => ("approved", ", to pass once"),
        (Answer::Approved, _) if escalation.context.task.is_some() => ("approved", ""),
        (Answer::Approved, Place::Stage { .. }) => ("approved", ", and has landed"),
    };
    let note = ruling.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    format!("{} ({}) was {answer} by {}{then}{note}", escalation.id, escalation.verdict.action.summary, ruling.by)
}
