//! The list of harnesses. All that sets one apart is in its module, behind its [`Adapter`].

pub(crate) mod claude_code;
mod codex;
mod gemini;
mod openhands;

use serde::{Deserialize, Serialize};

use crate::adapter::Adapter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harness {
    ClaudeCode,
    Codex,
    Openhands,
    Gemini,
}

impl Harness {
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Openhands, Self::Gemini];

    pub(crate) fn adapter(self) -> &'static dyn Adapter {
        match self {
            Self::ClaudeCode => &claude_code::ClaudeCode,
            Self::Codex => &codex::Codex,
            Self::Openhands => &openhands::Openhands,
            Self::Gemini => &gemini::Gemini,
        }
    }
}
