//! What a harness reports and what it is told, in words that are the same for all.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub session: String,
    /// Absolute.
    pub cwd: PathBuf,
    pub moment: Moment,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    /// `is_new` is false when a running session only has its context cleared or compacted.
    Start {
        is_new: bool,
    },
    /// What the user wrote.
    Prompt(String),
    Before(Call),
    After {
        call: Call,
        response: Value,
    },
    Stop,
    Other,
}

/// One use of a tool. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Call {
    Shell(String),
    /// Text typed at a running program, which may or may not be a shell.
    Input(String),
    Change(Vec<FileChange>),
    /// An edit whose result can't be told, because it doesn't fit the file.
    Misfit {
        path: PathBuf,
        problem: String,
    },
    Read(Vec<PathBuf>),
    Fetch(Vec<String>),
    /// `tool` reads `mcp__server__name`.
    Mcp {
        tool: String,
        arguments: Value,
    },
    /// It touches no file, shell or network: a plan, a question, a subagent.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: PathBuf,
    /// The whole file afterwards; `None` if it is deleted.
    pub content: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// No objection. The harness's own permissions still apply.
    Silence,
    /// For the model to read.
    Note(String),
    Deny(String),
    /// A person must agree. Where the harness can't ask one, this is a denial.
    Ask {
        /// Of the escalation.
        id: String,
        /// For the person.
        question: String,
        /// For the model.
        denial: String,
        /// Runs in place of the shell command, if they agree.
        command: Option<String>,
    },
    /// Run this shell command in place of the one proposed.
    Rewrite(String),
    KeepWorking(String),
}
