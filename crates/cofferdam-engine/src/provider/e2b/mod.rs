//! Runs commands at E2B, or at any service that speaks its protocol.
//!
//! ```text
//!  the command's view │ host                          │ the remote sandbox
//!  stand-in ◄─────────┼─► courier ◄── HTTP ───────────┼─► envd ──► remote.sh ──► the command
//! ```
//!
//! Only the *courier* and `cofferdam run` have the API key. The *stand-in* has no key and no network: it packs the
//! workspace as its view shows it, relays the streams, and unpacks what comes back, confined like any command.

mod attend;
pub mod connect;
mod control;
mod courier;
mod desk;
mod egress;
mod envd;
mod lease;
mod line;
mod parcel;
mod service;
mod stand_in;

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Child, Stdio};
use std::time::{Duration, SystemTime};

use cofferdam_policy::Locations;
use cofferdam_sandbox::standing_in::{own_program, passed_on};
use cofferdam_sandbox::{Channel, Command, Door, Ending, Outcome, Running, launch};

use self::courier::{Commission, Report};
use self::desk::Tenant;
use self::lease::Lease;
use self::line::Line;
use self::service::Service;
use super::backend::{Backend, Profile, Venue};
use crate::doctor::{Check, Health};
use crate::error::Doing;
use crate::keeper::LOCATING_VARIABLES;
use crate::network::placeholder;
use crate::{EngineError, Mode, Result, RunOptions, Sandbox, SandboxState, Staging};

const NAME: &str = "e2b";
/// The hidden subcommand that leads to [`play_role`].
const COMMAND: &str = "__e2b";
/// Of a change set, unless the policy has `max_staged`.
const LARGEST_CHANGE: u64 = 2 << 30;
/// Variables that describe this machine. So does any whose value is an absolute path.
const LOCAL_NAMES: [&str; 6] = ["HOSTNAME", "LOGNAME", "PATH", "SHLVL", "USER", "_"];
const LOCAL_PREFIXES: [&str; 5] = ["BASH_FUNC_", "E2B_", "GIT_CONFIG_", "LD_", "XDG_"];

pub(super) struct E2b;

impl Backend for E2b {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: NAME,
            purpose: "a remote sandbox",
            settings: &["E2B_API_KEY", "E2B_TEMPLATE_ID"],
            folder: Some(NAME),
            role: Some((COMMAND, play_role)),
        }
    }

    fn prepare(
        &self,
        sandbox: &Sandbox<'_>,
        staging: Option<&Staging<'_>>,
        options: &RunOptions,
        notices: &mut Vec<String>,
    ) -> Result<Box<dyn Venue>> {
        Ok(Box::new(prepare(sandbox, staging, options, notices)?))
    }

    fn examine(&self, _: &Locations) -> Option<Check> {
        Some(examine())
    }

    fn end_leftovers(&self, staging: &Staging<'_>) -> Result<()> {
        desk::end_leftovers(staging)
    }

    fn state(&self, sandbox: &Sandbox<'_>) -> Result<SandboxState> {
        Lease::of(sandbox).state()
    }

    fn stop(&self, sandbox: &Sandbox<'_>) -> Result<()> {
        Lease::of(sandbox).end()
    }

    fn set_paused(&self, sandbox: &Sandbox<'_>, is_paused: bool) -> Result<()> {
        if is_paused { Lease::of(sandbox).pause() } else { Lease::of(sandbox).resume() }
    }
}

/// A remote sandbox that is up, for one command.
struct Remote {
    service: Service,
    commission: Commission,
    /// It was made for this command, which has not been launched yet.
    is_unused: bool,
    courier: Option<(Child, Line)>,
    notices: Vec<String>,
}

/// Runs the courier or the stand-in. `words` follow [`COMMAND`].
fn play_role(words: &[OsString]) -> Result<()> {
    match words {
        [role] if role == "courier" => courier::main(),
        [role, line] if role == "stand-in" => stand_in::main(line),
        _ => Err(EngineError::Refused(format!("`{COMMAND}` is for cofferdam's own use"))),
    }
}

fn folder(sandbox: &Sandbox<'_>) -> PathBuf {
    sandbox.folder.join(NAME)
}

fn prepare(
    sandbox: &Sandbox<'_>,
    staging: Option<&Staging<'_>>,
    options: &RunOptions,
    notices: &mut Vec<String>,
) -> Result<Remote> {
    let refuse = |reason: &str| Err(EngineError::Refused(reason.to_owned()));
    let Some(staging) = staging else { return refuse("what comes back from E2B must be judged, so it needs a stage") };
    if !options.furnishings.binds.is_empty() {
        return refuse("a harness cannot run at E2B, from where its hooks could not reach cofferdam");
    }
    let (workspace, service) = (sandbox.workspace, Service::from_env()?);
    let (policy, (network, _)) = (workspace.policy()?, workspace.network_in_force()?);
    let hosts = egress::Hosts::map(&network, &policy.sandbox, &options.allowed_hosts)?;
    let expires = options.ttl.map_or(sandbox.settings()?.expires, |ttl| SystemTime::now().checked_add(ttl));
    let expires = expires.filter(|end| options.ttl.is_some() || *end > SystemTime::now());
    let (session, is_new) = Lease::of(sandbox).take(&service, &hosts.standing, expires, notices)?;
    if is_new {
        notices.extend(egress::unavailable(policy, &network));
    }
    let commission = Commission {
        workspace: workspace.root().to_owned(),
        sandbox: sandbox.name.clone(),
        tenant: Tenant::new(staging, options.mode == Mode::ReadOnly),
        timeout: options.timeout,
        largest: policy.sandbox.max_staged.unwrap_or(LARGEST_CHANGE),
        words: Vec::new(),
        variables: Vec::new(),
        lease: Lease::of(sandbox),
        session,
        hosts,
        expires,
    };
    Ok(Remote { service, commission, is_unused: is_new, courier: None, notices: Vec::new() })
}

/// The provider is optional, and no request is made.
fn examine() -> Check {
    match Service::from_env() {
        Ok(service) => Check::ok(NAME, format!("set up for the template {} at {}", service.template, service.base)),
        Err(error) if Service::is_named() => {
            Check::problem(NAME, Health::Warning, error.to_string(), "correct the variable, or unset E2B_API_KEY")
        }
        Err(_) => Check::ok(NAME, "optional, and not set up: it needs E2B_API_KEY and E2B_TEMPLATE_ID"),
    }
}

impl Remote {
    fn travels(&self, (name, value): &(OsString, OsString)) -> bool {
        let (name, text) = (name.to_string_lossy(), value.to_string_lossy());
        let is_local = LOCAL_NAMES.contains(&&*name)
            || LOCAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || value.as_bytes().starts_with(b"/");
        !is_local && text != placeholder(&name) && !self.service.is_key_in(&text)
    }

    /// The courier is in a group of its own, so that it outlives a Ctrl-C and can tidy up.
    fn send_courier(&mut self, to_stand_in: UnixStream) -> io::Result<()> {
        let (near, far) = UnixStream::pair()?;
        let mut courier = process::Command::new("/proc/self/exe");
        courier.arg0("cofferdam").args([COMMAND, "courier"]).current_dir("/").process_group(0);
        courier.stdin(OwnedFd::from(far)).stdout(OwnedFd::from(to_stand_in)).stderr(Stdio::null());
        let (_, line) = self.courier.insert((courier.spawn()?, Line::new(near)));
        drop(courier);
        line.send(&self.commission)
    }
}

impl Venue for Remote {
    fn launch(&mut self, door: &Door, keeper: Channel, command: Command, _: &[PathBuf]) -> Result<Running> {
        self.commission.variables = command.environment.iter().filter(|it| self.travels(it)).cloned().collect();
        self.commission.words = command.words;
        let (near, far) = UnixStream::pair().doing("make a socket")?;
        self.send_courier(near).doing("start a process")?;
        let words = vec![own_program().into(), COMMAND.into(), "stand-in".into(), passed_on(&far)?];
        let mut environment = command.environment;
        environment.retain(|(name, _)| LOCATING_VARIABLES.iter().any(|kept| name == kept));
        let running = launch(door, keeper, &Command { words, environment, ..command })?;
        self.is_unused = false;
        Ok(running)
    }

    /// The courier keeps the time, so that the upload doesn't count and what was written until then still comes back.
    fn allowance(&self, _: Option<Duration>) -> Option<Duration> {
        None
    }

    fn conclude(&mut self, outcome: Outcome) -> Outcome {
        let report = self.courier.take().and_then(|(mut courier, line)| {
            let report = line.receive::<Report>().ok().flatten();
            let _ = courier.wait();
            report
        });
        let lost = || Report { ending: Some(Ending::Failed("its link to E2B ended".to_owned())), notices: Vec::new() };
        let Report { ending, notices } = report.unwrap_or_else(lost);
        self.notices = notices;
        let ending = match (outcome.ending, ending) {
            (Ending::Exited(_), Some(ending)) => ending,
            (Ending::Exited(status @ 129..), None) => Ending::Signalled(status - 128),
            (Ending::Exited(_) | Ending::NotStarted(_), _) => Ending::Failed("its stand-in failed".to_owned()),
            (ending, _) => ending,
        };
        Outcome { ending, ..outcome }
    }

    fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if self.is_unused {
            // If this fails too, the sandbox stays on record and runs out by itself.
            let _ = self.commission.lease.abandon(&self.service, &self.commission.session);
        }
    }
}
