//! One microVM for each sandbox, booted on first use.

use std::path::PathBuf;

use cofferdam_policy::Locations;
use cofferdam_sandbox::microvm::{Accelerator, Boot, Guest, Lack, Link, Programs, Progress, VM_COMMAND, play_role};
use cofferdam_sandbox::{Channel, Command, Door, Outcome, Running};
use cofferdam_stage::{Layout, is_artefact_name};

use super::backend::{Backend, Profile, Venue};
use crate::doctor::Check;
use crate::{EngineError, Result, RunOptions, Sandbox, Staging};

const NAME: &str = "microvm";
const FOLDER: &str = "vm";
/// Names another folder for the guest, such as one that several users share.
const GUEST_VARIABLE: &str = "COFFERDAM_GUEST";
const EMULATED: &str = "the microVM runs under software emulation, which is many times slower than KVM";

#[derive(Debug, serde::Serialize)]
pub struct BuiltGuest {
    pub folder: PathBuf,
    pub kernel: String,
    pub accelerator: &'static str,
    pub was_cached: bool,
}

pub(super) struct MicroVm;

impl Backend for MicroVm {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: NAME,
            purpose: "a kernel and a Docker daemon of its own",
            settings: &[],
            folder: Some(FOLDER),
            role: Some((VM_COMMAND, |words| Ok(play_role(words)?))),
        }
    }

    fn prepare(
        &self,
        sandbox: &Sandbox<'_>,
        _: Option<&Staging<'_>>,
        options: &RunOptions,
        notices: &mut Vec<String>,
    ) -> Result<Box<dyn Venue>> {
        Ok(Box::new(prepare(sandbox, options, notices)?))
    }

    fn examine(&self, locations: &Locations) -> Option<Check> {
        Some(examine(locations))
    }

    fn settle(&self, sandbox: &Sandbox<'_>) -> Result<()> {
        wake(sandbox).map(drop)
    }
}

impl Venue for Link {
    fn launch(&mut self, door: &Door, keeper: Channel, command: Command, workspace: &[PathBuf]) -> Result<Running> {
        Ok(Link::launch(self, door, keeper, command, workspace)?)
    }

    fn conclude(&mut self, outcome: Outcome) -> Outcome {
        Link::conclude(self, outcome)
    }
}

fn folder(sandbox: &Sandbox<'_>) -> PathBuf {
    sandbox.folder.join(FOLDER)
}

/// The sandbox's machine, if it has one, once it is ready for a command.
fn wake(sandbox: &Sandbox<'_>) -> Result<Option<Link>> {
    sandbox.resume()?;
    Ok(Link::connect(&folder(sandbox))?)
}

fn prepare(sandbox: &Sandbox<'_>, options: &RunOptions, notices: &mut Vec<String>) -> Result<Link> {
    if !options.furnishings.binds.is_empty() {
        let reason = "a harness cannot run in a microVM, from where its hooks could not reach cofferdam";
        return Err(EngineError::Refused(reason.to_owned()));
    }
    if let Some(link) = wake(sandbox)? {
        return Ok(link);
    }
    let (programs, guest) = parts(&sandbox.workspace.locations).map_err(|lacks| Lack::error(&lacks))?;
    let boot = Boot::lock(&folder(sandbox))?;
    if let Some(link) = wake(sandbox)? {
        return Ok(link);
    }
    notices.extend(sandbox.start_service(options, |door, keeper, workspace| {
        Ok(boot.launch((door, keeper), (&programs, &guest), workspace)?)
    })?);
    notices.extend((guest.accelerator() == Accelerator::Emulation).then(|| EMULATED.to_owned()));
    Ok(boot.finish()?)
}

/// Builds the guest, unless there is one and `anew` is not set. `tell` hears of each step as it begins.
pub fn build_guest(anew: bool, tries_kvm: bool, tell: &mut dyn FnMut(usize, usize, &str)) -> Result<BuiltGuest> {
    let folder = guest_folder(&Locations::from_env()?);
    let cached = Guest::open(&folder).filter(|it| !anew && (tries_kvm || it.accelerator() == Accelerator::Emulation));
    let was_cached = cached.is_some();
    let guest = match cached {
        Some(guest) => guest,
        None => {
            let programs = find_programs().map_err(|lacks| Lack::error(&lacks))?;
            Guest::build(&folder, &programs, tries_kvm, Progress::new(tell))?
        }
    };
    Ok(BuiltGuest { accelerator: guest.accelerator().name(), folder: guest.folder, kernel: guest.kernel, was_cached })
}

/// The provider is optional, so a machine without it is healthy.
fn examine(locations: &Locations) -> Check {
    match parts(locations) {
        Ok((_, guest)) => Check::ok(NAME, format!("ready: {}, by {}", guest.kernel, guest.accelerator().name())),
        Err(lacks) => {
            let (missing, fixes): (Vec<&str>, Vec<&str>) = lacks.iter().map(|lack| (lack.what, lack.fix)).unzip();
            let detail = format!("optional, and not set up: it needs {}", missing.join(", "));
            Check { fix: Some(fixes.join("; ")), ..Check::ok(NAME, detail) }
        }
    }
}

fn parts(locations: &Locations) -> Result<(Programs, Guest), Vec<Lack>> {
    match (find_programs(), Guest::open(&guest_folder(locations))) {
        (Ok(programs), Some(guest)) => Ok((programs, guest)),
        (programs, guest) => {
            Err(programs.err().into_iter().flatten().chain(guest.is_none().then_some(Lack::GUEST)).collect())
        }
    }
}

/// An active `.venv/bin` is on the `PATH`, and what lands there is not judged.
fn find_programs() -> Result<Programs, Vec<Lack>> {
    let workspace = std::env::current_dir().ok().and_then(|folder| Layout::discover(&folder).ok());
    Programs::find(|program| {
        let inside = workspace.as_ref().and_then(|layout| program.strip_prefix(&layout.root).ok());
        inside.is_none_or(|path| !path.iter().any(|name| is_artefact_name(name.as_encoded_bytes())))
    })
}

fn guest_folder(locations: &Locations) -> PathBuf {
    let named = std::env::var_os(GUEST_VARIABLE).filter(|folder| !folder.is_empty());
    named.map_or_else(|| locations.state.join("guest"), PathBuf::from)
}
