//! What is kept of a session between hooks: a file of JSON lines, only ever appended to, since hooks run in parallel.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cofferdam_harness::Harness;
use serde::{Deserialize, Serialize};

use super::consent::Question;
use crate::Result;
use crate::error::Doing;

const MOST_PROMPTS: usize = 20;
const RECORDED_OF_PROMPT: usize = 500;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    Began {
        root: PathBuf,
    },
    /// Without secrets.
    Prompt(String),
    /// The agent has changed something, or may have.
    Changed,
    /// It has been told what is still required.
    Reminded,
    /// It has been told this about its stage.
    Told(String),
    /// In place of an earlier question about the same call.
    Asked(Question),
    /// The question about this call is over.
    Answered(String),
}

#[derive(Default)]
pub(super) struct Memory {
    /// `None` for a harness that names no session.
    file: Option<PathBuf>,
    pub root: Option<PathBuf>,
    prompts: Vec<String>,
    pub has_changed: bool,
    pub told: String,
    pub questions: Vec<Question>,
}

impl Memory {
    pub fn load(state: &Path, harness: Harness, session: &str) -> Result<Self> {
        if session.is_empty() {
            return Ok(Self::default());
        }
        let file = folder(state, harness).join(&blake3::hash(session.as_bytes()).to_hex()[..32]);
        let text = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.doing("read the session's record")?,
        };
        let mut memory = Self { file: Some(file), ..Self::default() };
        // A line that a crash cut short is passed over.
        for entry in text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
            match entry {
                Entry::Began { root } => memory.root = Some(root),
                Entry::Prompt(text) => memory.prompts.push(text),
                Entry::Changed => memory.has_changed = true,
                Entry::Reminded => memory.has_changed = false,
                Entry::Told(text) => memory.told = text,
                Entry::Asked(question) => {
                    memory.questions.retain(|open| open.dialog.call != question.dialog.call);
                    memory.questions.push(question);
                }
                Entry::Answered(call) => memory.questions.retain(|open| open.dialog.call != call),
            }
        }
        Ok(memory)
    }

    pub fn add(&self, entry: &Entry) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let append = || {
            DirBuilder::new().recursive(true).mode(0o700).create(file.with_file_name(""))?;
            let line = [b"\n".as_slice(), &serde_json::to_vec(entry)?].concat();
            File::options().append(true).create(true).mode(0o600).open(file)?.write_all(&line)
        };
        append().doing("write the session's record")
    }

    pub fn note_change(&self) -> Result<()> {
        if self.has_changed { Ok(()) } else { self.add(&Entry::Changed) }
    }

    /// Its start, for the record.
    pub fn last_prompt(&self) -> Option<String> {
        self.prompts.last().map(|text| text[..text.floor_char_boundary(RECORDED_OF_PROMPT)].to_owned())
    }

    /// The user's latest messages, oldest first.
    pub fn prompt(&self) -> Option<String> {
        let latest = &self.prompts[self.prompts.len().saturating_sub(MOST_PROMPTS)..];
        (!latest.is_empty()).then(|| latest.join("\n\n"))
    }
}

pub(super) fn forget_old_sessions(state: &Path, harness: Harness) {
    for (file, _) in sessions(state, harness).filter(|(_, used)| used.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
        let _ = fs::remove_file(file);
    }
}

/// When the harness last called a hook that left a record.
pub(super) fn last_heard_from(state: &Path, harness: Harness) -> Option<SystemTime> {
    sessions(state, harness).map(|(_, used)| used).max()
}

fn sessions(state: &Path, harness: Harness) -> impl Iterator<Item = (PathBuf, SystemTime)> + use<> {
    let entries = fs::read_dir(folder(state, harness)).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.modified().ok()?)))
}

fn folder(state: &Path, harness: Harness) -> PathBuf {
    state.join("sessions").join(harness.name())
}
