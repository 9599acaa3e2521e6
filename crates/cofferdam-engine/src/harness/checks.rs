//! Whether each harness really calls cofferdam here. There are many ways for a hook not to fire, and all are silent.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use cofferdam_harness::Harness;
use cofferdam_harness::own_rules::{self, Question, Ruling};
use cofferdam_harness::settings::{Installed, Scope, Site};
use cofferdam_stage::remove_tree;
use serde_json::json;

use super::memory;
use crate::doctor::{Check, Health, scratch_repository};
use crate::error::Doing;
use crate::{EngineError, Result, Workspace};

impl Workspace {
    /// A check for each harness that cofferdam is installed in.
    pub(crate) fn examine_harnesses(&self) -> Vec<Check> {
        Harness::ALL.into_iter().filter_map(|harness| self.examine_harness(harness)).collect()
    }

    pub fn examine_harness(&self, harness: Harness) -> Option<Check> {
        let examine = |scope| {
            let site = self.site(harness, scope);
            let check = site
                .installed()
                .map_err(EngineError::from)
                .and_then(|found| found.map(|it| self.examine(site, &it)).transpose());
            check.unwrap_or_else(|error| {
                Some(Check::problem(harness.name(), Health::Warning, error.to_string(), "correct that file"))
            })
        };
        // One scope that works is enough.
        Scope::ALL.into_iter().filter_map(examine).min_by_key(|check| check.status as u8)
    }

    fn examine(&self, site: Site<'_>, installed: &Installed) -> Result<Check> {
        let (harness, name) = (site.harness, site.harness.name());
        let install = match site.scope {
            Scope::User => format!("cofferdam install {name}"),
            Scope::Project => format!("cofferdam install {name} --project"),
            Scope::Managed => format!("sudo cofferdam install {name} --managed"),
        };
        if let Some((file, setting)) = site.switched_off()? {
            let fix = match harness {
                Harness::ClaudeCode | Harness::Codex => {
                    format!("remove that, or `sudo cofferdam install {name} --managed`")
                }
                Harness::Openhands => format!("cofferdam install {name} --project"),
                Harness::Gemini => "remove that".to_owned(),
            };
            return Ok(Check::problem(
                name,
                Health::Failed,
                format!("{} switches hooks off with {setting}", file.display()),
                fix,
            ));
        }
        if let Some(file) = installed.incomplete.first() {
            let detail = format!("{} lacks part of the installation, so hooks may be skipped", file.display());
            return Ok(Check::problem(name, Health::Failed, detail, install));
        }
        if let Some(said) = probe(harness, &installed.command)? {
            return Ok(Check::problem(
                name,
                Health::Failed,
                format!("its hook did not judge a test call: {said}"),
                install,
            ));
        }
        let heard = memory::last_heard_from(&self.locations.state, harness).and_then(|time| time.elapsed().ok());
        let heard = heard.map_or("no session has called it yet".to_owned(), |age| {
            let minutes = Duration::from_secs(age.as_secs().div_ceil(60).max(1) * 60);
            format!("a session called it within the last {}", humantime::format_duration(minutes))
        });
        let proof = format!("The hook refused a test call, and {heard}");
        Ok(match self.why_decide_only(site)? {
            None => Check::ok(name, format!("transactions. {proof}")),
            Some(reason) => {
                let fix =
                    format!("to stage what commands write, start it with `cofferdam run -- {}`", harness.program());
                Check::problem(name, Health::Warning, format!("decide-only: {reason}. {proof}"), fix)
            }
        })
    }

    pub fn has_transactions(&self, harness: Harness) -> bool {
        self.why_decide_only(self.site(harness, Scope::User)).is_ok_and(|reason| reason.is_none())
    }

    fn why_decide_only(&self, site: Site<'_>) -> Result<Option<String>> {
        let question = Question { home: site.home, workspace: site.workspace, command: "", parts: &Vec::new };
        Ok(match (site.harness, own_rules::ruling(site.harness, &question)?) {
            (Harness::Openhands, _) => Some("OpenHands cannot hand over its shell".to_owned()),
            (Harness::ClaudeCode, _) => {
                site.shell_taken_by()?.map(|file| format!("{} sets another shell prefix", file.display()))
            }
            (_, Ruling::LeaveAlone(reason)) => Some(reason),
            _ => None,
        })
    }
}

/// Calls the hook as the harness would, with a command that no agent may run. Returns what it said, unless it refused.
fn probe(harness: Harness, hook: &str) -> Result<Option<String>> {
    let (_scratch, folder) = scratch_repository()?;
    let event = if harness == Harness::Gemini { "BeforeTool" } else { "PreToolUse" };
    let input = json!({ "command": "cofferdam trust" });
    let payload = json!({ "hook_event_name": event, "cwd": folder, "tool_name": "Bash", "tool_input": input });
    let call = || -> io::Result<_> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", hook])
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut running = shell.spawn()?;
        // A hook that is missing reads nothing, and its output says so.
        let _ = running.stdin.take().map(|mut stdin| stdin.write_all(payload.to_string().as_bytes()));
        running.wait_with_output()
    };
    let output = call().doing("call the hook");
    remove_tree(&Workspace::locate(&folder)?.folder)?;
    let output = output?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    Ok((!said.contains("\"deny\"")).then_some(said))
}
