//! How to make a harness begin a session and end it again, with no model and no account.

use std::process::Command;

use crate::Harness;

/// Codex calls its hooks, and then fails for want of this key before it sends anything.
const KEYLESS_PROVIDER: &str =
    r#"model_providers.cofferdam-doctor={name="none",base_url="http://127.0.0.1:0",env_key="COFFERDAM_NO_SUCH_KEY"}"#;

pub struct DryStart {
    /// For an empty folder, with nothing on standard input.
    pub command: Command,
    /// What it prints if it gets as far as its session. Where this is empty, it exits with 0.
    pub last_words: &'static str,
}

impl Harness {
    /// `None` for OpenHands, which is a library.
    pub fn dry_start(self) -> Option<DryStart> {
        let mut command = Command::new(self.program());
        let last_words = match self {
            Self::ClaudeCode => {
                command.args(["--init-only", "--strict-mcp-config"]);
                ""
            }
            Self::Codex => {
                command.args(["exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]);
                let settings = [
                    "model_provider=cofferdam-doctor",
                    KEYLESS_PROVIDER,
                    "features.plugins=false",
                    "features.apps=false",
                ];
                command.args(settings.into_iter().flat_map(|setting| ["-c", setting])).arg("test");
                "COFFERDAM_NO_SUCH_KEY"
            }
            Self::Gemini => {
                command.args(["--allowed-mcp-server-names", "none", "--extensions", "none"]);
                command.env("GEMINI_CLI_TRUST_WORKSPACE", "true").env("GEMINI_API_KEY", "none").env("NO_BROWSER", "1");
                "No input provided"
            }
            Self::Openhands => return None,
        };
        Some(DryStart { command, last_words })
    }
}
