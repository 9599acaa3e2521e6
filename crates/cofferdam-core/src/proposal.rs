use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Something that an agent is about to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Proposed {
    Shell {
        command: String,
    },
    /// `content` is the whole file afterwards.
    Write {
        path: String,
        content: String,
    },
    /// Its paths start at the workspace root.
    Patch {
        diff: String,
    },
    Read {
        path: String,
    },
    Fetch {
        url: String,
    },
    /// `tool` reads `mcp__server__name`.
    Mcp {
        tool: String,
        #[serde(default)]
        arguments: serde_json::Value,
    },
}

impl Proposed {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Shell { .. } => "shell",
            Self::Write { .. } => "write",
            Self::Patch { .. } => "patch",
            Self::Read { .. } => "read",
            Self::Fetch { .. } => "fetch",
            Self::Mcp { .. } => "mcp",
        }
    }
}

/// A proposed action, with what is known around it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    #[serde(flatten)]
    pub action: Proposed,
    /// Where relative paths start; by default the current folder.
    pub cwd: Option<PathBuf>,
    /// What the user wrote, and never what a tool or the agent did.
    pub prompt: Option<String>,
    /// The id of a task. Its session is used, unless another is given.
    pub task: Option<String>,
    pub session: Option<String>,
}

impl From<Proposed> for Proposal {
    fn from(action: Proposed) -> Self {
        Self { action, cwd: None, prompt: None, task: None, session: None }
    }
}
