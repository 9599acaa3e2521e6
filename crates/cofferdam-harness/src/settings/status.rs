//! What a harness's settings say about cofferdam now.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::handlers::is_ours;
use super::{Site, Wiring, read_json, snake_case};
use crate::error::read_text;
use crate::own_rules::{self, Question, Ruling};
use crate::{HarnessError, Result, Shell};

pub struct Installed {
    /// What the harness runs before a tool.
    pub command: String,
    /// The files that lack something that `install` would put there, such as Codex's trust.
    pub incomplete: Vec<PathBuf>,
}

/// What keeps a site's hooks from firing in the workspace.
pub struct Switch {
    pub file: PathBuf,
    pub setting: &'static str,
    pub fix: String,
}

impl Switch {
    /// One that has no say over managed hooks.
    pub(crate) fn yielding_to_managed(site: &Site<'_>, file: PathBuf, setting: &'static str) -> Self {
        Self {
            file,
            setting,
            fix: format!("remove that, or `sudo cofferdam install {} --managed`", site.harness.name()),
        }
    }
}

impl Site<'_> {
    pub fn installed(&self) -> Result<Option<Installed>> {
        let Some(command) = self.hook_command()? else { return Ok(None) };
        let program = shlex::split(&command).unwrap_or_default().into_iter().next().unwrap_or_default();
        let edits = self.edits(Some(Wiring { program: &program, takes_shell: true }))?;
        let incomplete = edits.into_iter().filter(|edit| edit.before != edit.after).map(|edit| edit.path).collect();
        Ok(Some(Installed { command, incomplete }))
    }

    pub(crate) fn hook_command(&self) -> Result<Option<String>> {
        let (settings, event) = (read_any(&self.hooks_file())?, self.harness.event_before_tool());
        let hooks = settings.get("hooks").unwrap_or(&settings);
        let groups = hooks.get(event).or(hooks.get(snake_case(event))).and_then(Value::as_array);
        let mut handlers = groups.into_iter().flatten().filter_map(|group| group["hooks"].as_array()).flatten();
        Ok(handlers
            .find(|handler| is_ours(self.harness, handler))
            .and_then(|it| it["command"].as_str().map(Into::into)))
    }

    pub fn switched_off(&self) -> Result<Option<Switch>> {
        self.harness.adapter().switched_off(self)
    }

    /// `None` if the harness's commands become transactions here.
    pub fn why_decide_only(&self) -> Result<Option<String>> {
        let question = Question { home: self.home, workspace: self.workspace, command: "", parts: &Vec::new };
        Ok(match self.harness.shell() {
            Shell::Kept => {
                Some(format!("{} cannot hand over its shell, so what commands write is not judged", self.harness))
            }
            Shell::Prefixed => self.harness.adapter().keeps_its_shell(self)?,
            Shell::Rewritten => match own_rules::ruling(self.harness, &question)? {
                Ruling::LeaveAlone(reason) => Some(reason),
                Ruling::NoObjection | Ruling::Ask | Ruling::Deny(_) => None,
            },
        })
    }
}

/// The value at `pointer` in the first of `files` that has one, with that file.
pub(crate) fn first_setting(
    files: impl IntoIterator<Item = PathBuf>,
    pointer: &str,
) -> Result<Option<(PathBuf, Value)>> {
    for file in files {
        if let Some(value) = read_any(&file)?.pointer(pointer) {
            return Ok(Some((file, value.clone())));
        }
    }
    Ok(None)
}

/// JSON or TOML. Null if there is no such file.
pub(crate) fn read_any(path: &Path) -> Result<Value> {
    if path.extension().is_none_or(|ending| ending != "toml") {
        return read_json(path);
    }
    toml::from_str(&read_text(path)?.unwrap_or_default()).map_err(|cause| HarnessError::settings(path, cause))
}
