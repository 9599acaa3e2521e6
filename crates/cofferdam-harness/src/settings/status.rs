//! What a harness's settings say about cofferdam now.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::hooks::{events, is_our_program, is_ours, snake_case};
use super::{Scope, Site, Wiring, read_json};
use crate::error::read_text;
use crate::own_rules::{self, Question, Ruling};
use crate::shell::PREFIX_VARIABLE;
use crate::{Harness, HarnessError, Result, Shell};

pub struct Installed {
    /// What the harness runs before a tool.
    pub command: String,
    /// The files that lack something that `install` would put there, such as Codex's trust.
    pub incomplete: Vec<PathBuf>,
}

impl Site<'_> {
    pub fn installed(&self) -> Result<Option<Installed>> {
        let Some(command) = self.hook_command()? else { return Ok(None) };
        let program = shlex::split(&command).unwrap_or_default().into_iter().next().unwrap_or_default();
        let edits = self.edits(Some(Wiring { program: &program, takes_shell: true }))?;
        let incomplete = edits.into_iter().filter(|edit| edit.before != edit.after).map(|edit| edit.path).collect();
        Ok(Some(Installed { command, incomplete }))
    }

    fn hook_command(&self) -> Result<Option<String>> {
        let (settings, event) = (read_any(&self.hooks_file())?, events(self.harness)[0]);
        let hooks = settings.get("hooks").unwrap_or(&settings);
        let groups = hooks.get(event).or(hooks.get(snake_case(event))).and_then(Value::as_array);
        let mut handlers = groups.into_iter().flatten().filter_map(|group| group["hooks"].as_array()).flatten();
        Ok(handlers
            .find(|handler| is_ours(self.harness, handler))
            .and_then(|it| it["command"].as_str().map(Into::into)))
    }

    /// The file, and the setting in it, that keeps this site's hooks from firing in the workspace.
    pub fn switched_off(&self) -> Result<Option<(PathBuf, &'static str)>> {
        let is_managed = self.scope == Scope::Managed;
        let (pointer, off, shown, is_firm) = match self.harness {
            Harness::ClaudeCode => ("/disableAllHooks", true, "`disableAllHooks`", is_managed),
            Harness::Codex => ("/features/hooks", false, "`features.hooks = false`", is_managed),
            // Its managed hooks run only if hooks are on at all.
            Harness::Gemini => ("/hooksConfig/enabled", false, "`hooksConfig.enabled: false`", false),
            Harness::Openhands => {
                let own = Site { scope: Scope::Project, ..*self };
                let is_replaced =
                    self.scope == Scope::User && own.hooks_file().exists() && own.hook_command()?.is_none();
                return Ok(is_replaced.then(|| (own.hooks_file(), "its own hooks, which replace yours")));
            }
        };
        let setting = self.setting(pointer, is_firm)?;
        Ok(setting.filter(|(_, value)| *value == off).map(|(file, _)| (file, shown)))
    }

    /// What to do about the setting that [`switched_off`](Self::switched_off) has found.
    pub fn how_to_switch_on(&self) -> String {
        let name = self.harness.name();
        match self.harness {
            Harness::ClaudeCode | Harness::Codex => {
                format!("remove that, or `sudo cofferdam install {name} --managed`")
            }
            Harness::Openhands => format!("cofferdam install {name} --project"),
            Harness::Gemini => "remove that".to_owned(),
        }
    }

    /// `None` if the harness's commands become transactions here.
    pub fn why_decide_only(&self) -> Result<Option<String>> {
        let question = Question { home: self.home, workspace: self.workspace, command: "", parts: &Vec::new };
        Ok(match self.harness.shell() {
            Shell::Kept => {
                Some(format!("{} cannot hand over its shell, so what commands write is not judged", self.harness))
            }
            Shell::Prefixed => {
                self.shell_taken_by()?.map(|file| format!("{} sets another shell prefix", file.display()))
            }
            Shell::Rewritten => match own_rules::ruling(self.harness, &question)? {
                Ruling::LeaveAlone(reason) => Some(reason),
                Ruling::NoObjection | Ruling::Ask | Ruling::Deny(_) => None,
            },
        })
    }

    /// The file that gives Claude Code's shell to another program.
    fn shell_taken_by(&self) -> Result<Option<PathBuf>> {
        let prefix = self.setting(&format!("/env/{PREFIX_VARIABLE}"), false)?;
        Ok(prefix.filter(|(_, value)| !value.as_str().is_some_and(is_our_program)).map(|(file, _)| file))
    }

    /// The value in force, with its file.
    fn setting(&self, pointer: &str, managed_only: bool) -> Result<Option<(PathBuf, Value)>> {
        let file = |scope| match (self.harness, Site { scope, ..*self }.hooks_file()) {
            (Harness::Codex, hooks) if scope != Scope::Managed => hooks.with_file_name("config.toml"),
            (Harness::ClaudeCode | Harness::Codex | Harness::Openhands | Harness::Gemini, settings) => settings,
        };
        let local = file(Scope::Project).with_file_name("settings.local.json");
        let files = [file(Scope::Managed), local, file(Scope::Project), file(Scope::User)];
        for file in files.into_iter().take(if managed_only { 1 } else { usize::MAX }) {
            if let Some(value) = read_any(&file)?.pointer(pointer) {
                return Ok(Some((file, value.clone())));
            }
        }
        Ok(None)
    }
}

/// JSON or TOML. Null if there is no such file.
pub(crate) fn read_any(path: &Path) -> Result<Value> {
    if path.extension().is_none_or(|ending| ending != "toml") {
        return read_json(path);
    }
    toml::from_str(&read_text(path)?.unwrap_or_default()).map_err(|cause| HarnessError::settings(path, cause))
}
