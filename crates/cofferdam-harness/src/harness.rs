use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harness {
    ClaudeCode,
    Codex,
    Openhands,
    Gemini,
}

/// How a harness's shell commands become transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    /// It starts cofferdam in place of its shell.
    Prefixed,
    /// The hook rewrites each command into a call of cofferdam.
    Rewritten,
    /// They don't: its commands are judged by their text, and run on the host.
    Kept,
}

impl Harness {
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Openhands, Self::Gemini];

    /// As on cofferdam's command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Openhands => "openhands",
            Self::Gemini => "gemini",
        }
    }

    /// The program that starts it.
    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex | Self::Openhands | Self::Gemini => self.name(),
        }
    }

    /// What a person types to start it.
    pub fn start_command(self) -> &'static str {
        match self {
            Self::Openhands => "python SCRIPT.py",
            Self::ClaudeCode | Self::Codex | Self::Gemini => self.program(),
        }
    }

    pub fn shell(self) -> Shell {
        match self {
            Self::ClaudeCode => Shell::Prefixed,
            Self::Codex | Self::Gemini => Shell::Rewritten,
            Self::Openhands => Shell::Kept,
        }
    }

    /// Whether its model gets to read what a hook says after a tool.
    pub fn hears_notes_after_tools(self) -> bool {
        match self {
            Self::ClaudeCode | Self::Codex | Self::Gemini => true,
            Self::Openhands => false,
        }
    }

    /// The name of its folder, in a home folder or a project.
    pub(crate) fn folder_name(self) -> String {
        format!(".{}", self.program())
    }

    /// Where it keeps this user's settings and state.
    pub fn user_folder(self, home: &Path) -> PathBuf {
        let moved = |name| env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
        let folder = match self {
            Self::ClaudeCode => moved("CLAUDE_CONFIG_DIR"),
            Self::Codex => moved("CODEX_HOME"),
            Self::Gemini => moved("GEMINI_CLI_HOME").map(|home| home.join(self.folder_name())),
            Self::Openhands => None,
        };
        folder.unwrap_or_else(|| home.join(self.folder_name()))
    }

    /// Whether `path` is a plan or a memory, which the harness has its agent write with the ordinary file tools.
    pub fn keeps_notes_at(self, path: &Path, home: &Path) -> bool {
        let Ok(rest) = path.strip_prefix(self.user_folder(home)) else { return false };
        let names = rest.components().map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
        let Some(names) = names.collect::<Option<Vec<_>>>() else { return false };
        path.extension().is_some_and(|ending| ending == "md")
            && matches!(
                (self, names.as_slice()),
                (Self::ClaudeCode, ["plans", ..] | ["projects", _, "memory", ..]) | (Self::Gemini, ["tmp", ..])
            )
    }
}

impl fmt::Display for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Openhands => "OpenHands",
            Self::Gemini => "Gemini CLI",
        })
    }
}

impl FromStr for Harness {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|harness| harness.name() == name);
        known.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
