//! Wiring cofferdam into a harness's settings, and out again. Whatever else they hold stays as it was written.

mod codex;
mod hooks;
mod status;

use std::path::{Path, PathBuf};

pub(crate) use self::hooks::read_json;
pub use self::status::Installed;
pub(crate) use self::status::read_any;
use crate::error::read_text;
use crate::shell::{ASKING_WRAPPER, WRAPPER, quote};
use crate::{Harness, Result};

pub(crate) const CODEX_REQUIREMENTS: &str = "/etc/codex/requirements.toml";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
    /// For every user of the machine, and out of a project's reach.
    Managed,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::User, Self::Project, Self::Managed];
}

/// One harness's settings in one scope.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    pub harness: Harness,
    pub scope: Scope,
    pub home: &'a Path,
    pub workspace: &'a Path,
}

/// How the harness is to call cofferdam.
#[derive(Clone, Copy, Debug)]
pub struct Wiring<'a> {
    pub program: &'a str,
    /// Shell commands become transactions. Inside a sandbox they are staged already.
    pub takes_shell: bool,
}

/// A file before and after; `None` where there is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEdit {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Site<'_> {
    /// Every file that is involved, changed or not. With no wiring, cofferdam is taken out.
    pub fn edits(&self, wiring: Option<Wiring<'_>>) -> Result<Vec<FileEdit>> {
        let file = self.hooks_file();
        let mut edits = Vec::new();
        if (self.harness, self.scope) == (Harness::Codex, Scope::Managed) {
            edits.push(edit(file, |path, text| codex::required_hooks(path, text, wiring))?);
        } else {
            let hooks = edit(file, |path, text| hooks::rewire(self.harness, path, text, wiring))?;
            if self.harness == Harness::Codex {
                let config = self.harness.user_folder(self.home).join("config.toml");
                let is_in_sandbox = wiring.is_some_and(|wiring| !wiring.takes_shell);
                edits.push(edit(config, |path, text| {
                    let text = codex::trust(path, text, &hooks)?;
                    if is_in_sandbox { codex::for_sandbox(path, &text, self.workspace) } else { Ok(text) }
                })?);
            }
            edits.insert(0, hooks);
        }
        if let Some(file) = self.rules_file() {
            let rules = wiring.filter(|wiring| wiring.takes_shell).map(|wiring| rules(self.harness, wiring.program));
            edits.push(edit(file, |_, _| Ok(rules.unwrap_or_default()))?);
        }
        Ok(edits)
    }

    pub fn hooks_file(&self) -> PathBuf {
        hooks_file(self.harness, self.scope, self.home, self.workspace)
    }

    /// Where cofferdam tells the harness how to treat a wrapped command.
    pub fn rules_file(&self) -> Option<PathBuf> {
        match (self.harness, self.scope) {
            (Harness::Codex, _) => Some(self.hooks_file().with_file_name("rules/cofferdam.rules")),
            // Gemini CLI reads no project's policies, and one in /etc would switch off `--admin-policy`.
            (Harness::Gemini, Scope::User) => Some(self.hooks_file().with_file_name("policies/cofferdam.toml")),
            (Harness::ClaudeCode | Harness::Openhands | Harness::Gemini, _) => None,
        }
    }
}

pub(crate) fn hooks_file(harness: Harness, scope: Scope, home: &Path, workspace: &Path) -> PathBuf {
    let name = match harness {
        Harness::ClaudeCode | Harness::Gemini => "settings.json",
        Harness::Codex | Harness::Openhands => "hooks.json",
    };
    match (scope, harness) {
        (Scope::Managed, Harness::ClaudeCode) => "/etc/claude-code/managed-settings.json".into(),
        (Scope::Managed, Harness::Codex) => CODEX_REQUIREMENTS.into(),
        (Scope::Managed, Harness::Gemini) => "/etc/gemini-cli/settings.json".into(),
        // OpenHands doesn't look here by itself: a driver has to name the file.
        (Scope::Managed, Harness::Openhands) => "/etc/openhands/hooks.json".into(),
        (Scope::Project, _) => workspace.join(harness.folder_name()).join(name),
        (Scope::User, _) => harness.user_folder(home).join(name),
    }
}

pub(crate) fn hook_command(harness: Harness, program: &str) -> String {
    format!("{} hook {}", quote(program), harness.name())
}

/// A change that leaves nothing removes the file.
fn edit(path: PathBuf, change: impl FnOnce(&Path, &str) -> Result<String>) -> Result<FileEdit> {
    let before = read_text(&path)?;
    let after = change(&path, before.as_deref().unwrap_or_default())?;
    let is_kept = before.as_ref() == Some(&after) || !after.trim().is_empty();
    Ok(FileEdit { after: is_kept.then_some(after), path, before })
}

fn rules(harness: Harness, program: &str) -> String {
    const ASKS: &str = "One of your own rules asks about the command that this wraps.";
    let literal = |text: &str| serde_json::Value::from(text).to_string();
    if harness == Harness::Codex {
        let program = literal(program);
        format!(
            "# A wrapped command has been judged, and runs in cofferdam's sandbox in place of Codex's.\n\
             prefix_rule(pattern = [{program}, \"{WRAPPER}\"], decision = \"allow\")\n\
             prefix_rule(pattern = [{program}, \"{ASKING_WRAPPER}\"], decision = \"allow\")\n\
             prefix_rule(pattern = [{program}, \"{ASKING_WRAPPER}\"], decision = \"prompt\", justification = \"{ASKS}\")\n"
        )
    } else {
        format!(
            "# {ASKS}\n[[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = '.*cofferdam.? {ASKING_WRAPPER} '\n\
             decision = \"ask_user\"\npriority = 999\n"
        )
    }
}
