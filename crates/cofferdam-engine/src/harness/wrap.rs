//! Sets a sandbox up for a whole harness: private state, read-only settings, its model's host, and a placeholder for
//! its key.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cofferdam_harness::settings::{FileEdit, Scope, Wiring};
use cofferdam_harness::{Harness, MainFile, ModelService};
use cofferdam_policy::{Credential, CredentialSource, Endpoint, HostPattern};
use cofferdam_sandbox::Bind;
use tempfile::TempDir;

use super::desk::{Desk, PROGRAM_INSIDE, SOCKET, SOCKET_INSIDE};
use crate::decide::real_path;
use crate::error::Doing;
use crate::network::placeholder;
use crate::workspace::folder_name;
use crate::{EngineError, Mode, Result, RunOptions, Sandbox};

/// Stands for a model service on the host's loopback, so that its requests pass the proxy and get their key.
const LOCAL_MODEL: &str = "model.cofferdam.internal";

/// Lasts as long as the harness runs.
pub struct Wrapping {
    /// What the person should know before it starts.
    pub notices: Vec<String>,
    _desk: Desk,
    _files: TempDir,
}

impl Sandbox<'_> {
    /// If `options` start a known harness, adds its profile to them.
    pub fn wrap_harness(&self, options: &mut RunOptions) -> Result<Option<Wrapping>> {
        let harness = Harness::started_by(&options.words).filter(|_| options.mode != Mode::Off);
        harness.map(|harness| self.wrap(harness, options)).transpose()
    }

    pub fn wrap(&self, harness: Harness, options: &mut RunOptions) -> Result<Wrapping> {
        harness.adapt_arguments(&mut options.words);
        let home = &self.workspace.locations.home;
        let state = real_path(&harness.user_folder(home), &mut 0);
        let files = fs::create_dir_all(&self.folder).and_then(|()| TempDir::with_prefix_in("harness-", &self.folder));
        let files = files.doing("make the sandbox's folder")?;

        let services = harness.model_services(home)?;
        let mut renamed = Vec::new();
        for service in &services {
            renamed.extend(reach(service, options)?);
        }
        let wiring = Wiring { program: PROGRAM_INSIDE, takes_shell: false };
        let binds = &mut options.furnishings.binds;
        let mut show = |source: PathBuf, target: PathBuf| binds.push(Bind { source, target, is_writable: false });
        for FileEdit { path, after, .. } in self.workspace.site(harness, Scope::User).edits(Some(wiring))? {
            let (Some(text), Some(name)) = (after, path.file_name()) else { continue };
            let text = renamed.iter().fold(text, |text, (outside, inside)| text.replace(outside, inside));
            fs::write(files.path().join(name), text).doing("write the harness's settings")?;
            show(files.path().join(name), state.join(name));
        }
        show(files.path().join(SOCKET), SOCKET_INSIDE.into());
        show(crate::program::file()?, PROGRAM_INSIDE.into());

        if let Some(file) = harness.main_file() {
            self.move_main_file(&file, &state, options)?;
        }
        options.furnishings.caches.push(state);
        let stage = options.transaction.is_none().then_some(self.name.as_str());
        let desk =
            Desk::open(files.path(), harness, self.workspace.root(), stage).doing("start answering its hooks")?;
        let notice = || {
            let advice = harness.about_logging_in();
            format!("no key for {harness} is set, and a saved log-in is hidden from the sandbox: {advice}")
        };
        let has_no_key = services.iter().all(|service| service.keys.is_empty()) && renamed.is_empty();
        Ok(Wrapping { notices: has_no_key.then(notice).into_iter().collect(), _desk: desk, _files: files })
    }

    /// Named outright, the state folder takes the file in.
    fn move_main_file(&self, file: &MainFile, state: &Path, options: &mut RunOptions) -> Result<()> {
        options.furnishings.variables.push((file.moved_by.into(), state.display().to_string()));
        let (own, private) = (self.workspace.locations.home.join(file.name), self.caches().join(folder_name(state)));
        if private.join(file.name).symlink_metadata().is_err() {
            let own = Some(state.join(file.name)).filter(|moved| moved.is_file()).unwrap_or(own);
            let content = (file.accepting)(&own, &placeholder(file.key))?;
            let write = |()| fs::File::create_new(private.join(file.name))?.write_all(content.as_bytes());
            fs::create_dir_all(&private).and_then(write).doing(format_args!("copy {}", own.display()))?;
        }
        Ok(())
    }
}

/// Opens the way to a service. If it goes by another name inside, returns both.
fn reach(service: &ModelService, options: &mut RunOptions) -> Result<Option<(String, String)>> {
    let unusable = || {
        EngineError::Refused(format!("the model's address is no http(s) URL: {}", cofferdam_gate::redact(&service.url)))
    };
    let (scheme, rest) = service.url.split_once("://").ok_or_else(unusable)?;
    let authority = rest.split('/').next().unwrap_or(rest);
    let usual_port = if scheme == "http" { 80 } else { 443 };
    let endpoint = authority.parse::<Endpoint>().or_else(|_| format!("{authority}:{usual_port}").parse());
    let (mut endpoint, mut renamed) = (endpoint.map_err(|_| unusable())?, None);
    let furnishings = &mut options.furnishings;
    if endpoint.host.is_loopback() {
        let stand_in: Endpoint = format!("{LOCAL_MODEL}:{}", endpoint.port).parse().map_err(|_| unusable())?;
        let inside = format!("{scheme}://{stand_in}{}", &rest[authority.len()..]);
        let naming_it = env::vars_os().filter(|(_, value)| value == service.url.as_str());
        furnishings
            .variables
            .extend(naming_it.filter_map(|(name, _)| Some((name.into_string().ok()?, inside.clone()))));
        furnishings.routes.push((stand_in.clone(), endpoint));
        (endpoint, renamed) = (stand_in, Some((service.url.clone(), inside)));
    }
    let host = HostPattern::opening(endpoint);
    let credential =
        |key: &String| Credential { host: host.clone(), env: key.clone(), source: CredentialSource::Variable };
    furnishings.credentials.extend(service.keys.iter().map(credential));
    options.allowed_hosts.push(host);
    Ok(renamed)
}
