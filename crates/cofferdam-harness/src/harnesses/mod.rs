//! The list of harnesses. All that sets one apart is in its module, behind its [`Adapter`].

pub(crate) mod claude_code;
mod codex;
mod gemini;
mod openhands;

use serde::{Deserialize, Serialize};

use crate::adapter::Adapter;

cofferdam_core::registry! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    pub enum Harness: fn adapter() -> dyn Adapter {
        ClaudeCode => claude_code::ClaudeCode,
        Codex => codex::Codex,
        Openhands => openhands::Openhands,
        Gemini => gemini::Gemini,
    }
}
