//! Whether each harness really calls cofferdam here. There are many ways for a hook not to fire, and all are silent.

use std::fs;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use cofferdam_harness::Harness;
use cofferdam_harness::settings::{Installed, Scope, Site, Switch};
use cofferdam_stage::remove_tree;

use super::memory;
use super::roll_call::{self, RollCall};
use crate::doctor::{Check, Health, scratch_repository};
use crate::error::Doing;
use crate::{EngineError, Result, Workspace};

impl Workspace {
    /// A check for each harness that cofferdam is installed in. Each one is started.
    pub(crate) fn examine_harnesses(&self) -> Vec<Check> {
        Harness::ALL.into_iter().filter_map(|harness| self.examine_scopes(harness, true)).collect()
    }

    /// Without starting it.
    pub fn examine_harness(&self, harness: Harness) -> Option<Check> {
        self.examine_scopes(harness, false)
    }

    fn examine_scopes(&self, harness: Harness, may_start: bool) -> Option<Check> {
        let examine = |scope| {
            let site = self.site(harness, scope);
            let check = site
                .installed()
                .map_err(EngineError::from)
                .and_then(|found| found.map(|it| self.examine(site, &it, may_start)).transpose());
            check.unwrap_or_else(|error| {
                let has_our_hooks = fs::read_to_string(site.hooks_file()).is_ok_and(|text| text.contains("cofferdam"));
                let health = if has_our_hooks { Health::Failed } else { Health::Warning };
                Some(Check::problem(harness.name(), health, error.to_string(), "correct that file"))
            })
        };
        // One scope that works is enough.
        Scope::ALL.into_iter().filter_map(examine).min_by_key(|check| check.status as u8)
    }

    fn examine(&self, site: Site<'_>, installed: &Installed, may_start: bool) -> Result<Check> {
        let (harness, name) = (site.harness, site.harness.name());
        let install = match site.scope {
            Scope::User => format!("cofferdam install {name}"),
            Scope::Project => format!("cofferdam install {name} --project"),
            Scope::Managed => format!("sudo cofferdam install {name} --managed"),
        };
        if let Some(Switch { file, setting, fix }) = site.switched_off()? {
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
        let roll_call = match site.scope {
            Scope::Project => RollCall::NotStarted("it would run this repository's hooks"),
            _ if !may_start && harness.dry_start().is_some() => RollCall::NotStarted("`cofferdam doctor` does that"),
            _ => roll_call::hold(&self.locations.state, harness).doing(format_args!("start {harness}"))?,
        };
        let started = match roll_call {
            RollCall::Called => format!("{harness} was started, and called the hook"),
            RollCall::NotStarted(reason) => format!("{harness} itself was not started: {reason}"),
            RollCall::Silent => {
                let fix = format!("look for a setting, variable or wrapper that turns its hooks off; then `{install}`");
                let detail = format!("{harness} was started, and did not call the hook");
                return Ok(Check::problem(name, Health::Failed, detail, fix));
            }
            RollCall::Broken(said) => {
                let detail =
                    format!("the hook refused a test call, but {harness} could not be started to see it fire: {said}");
                return Ok(Check::problem(
                    name,
                    Health::Warning,
                    detail,
                    format!("see that `{}` starts", harness.program()),
                ));
            }
        };
        let proof = format!("The hook refused a test call, and {heard}. {started}");
        Ok(match site.why_decide_only()? {
            None => Check::ok(name, format!("transactions. {proof}")),
            Some(reason) => {
                let program = harness.start_command();
                let fix = format!("to stage what commands write, start it with `cofferdam run -- {program}`");
                Check::problem(name, Health::Warning, format!("decide-only: {reason}. {proof}"), fix)
            }
        })
    }

    pub fn has_transactions(&self, harness: Harness) -> bool {
        self.site(harness, Scope::User).why_decide_only().is_ok_and(|reason| reason.is_none())
    }
}

/// Calls the hook as the harness would, with a command that no agent may run. Returns what it said, unless it refused.
fn probe(harness: Harness, hook: &str) -> Result<Option<String>> {
    let (_scratch, folder) = scratch_repository()?;
    let payload = harness.payload_before("cofferdam trust", &folder);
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
