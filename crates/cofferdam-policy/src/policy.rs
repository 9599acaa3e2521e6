use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cofferdam_core::count;

use crate::file::{Keys, PolicyFile};
use crate::layer::{Layer, Take};
use crate::read::{Links, read};
use crate::sections::ledger::Retention;
use crate::sections::{classifier, hooks};
use crate::{
    AutoPolicy, Classifier, Credential, Enforcement, GitPolicy, Hook, INHERITED_FILES, Locations, NetworkPolicy,
    PROJECT_FILE, Permissions, ProjectPolicy, Result, Rule, SandboxPolicy, Scope, Scoped, Sources,
};

/// The three scopes, merged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub enforcement: Enforcement,
    pub sandbox: SandboxPolicy,
    pub retention: Retention,
    /// Each is a program and its arguments, to run on the host when something starts to wait for a person.
    pub notify: Vec<Vec<String>>,
    /// The workspaces that `serve` offers besides its own.
    pub served: Vec<PathBuf>,
    pub network: NetworkPolicy,
    pub credentials: Vec<Credential>,
    pub git: GitPolicy,
    /// Every rule with a kind holds on its own. A built-in has at most one entry, with all its tunings merged.
    pub rules: Vec<Rule>,
    pub permissions: Permissions,
    pub auto: AutoPolicy,
    pub classifier: Option<Scoped<Classifier>>,
    pub hooks: Vec<Scoped<Hook>>,
    /// What was asked for and is not in force. Safe to print.
    pub notices: Vec<String>,
}

impl Policy {
    pub fn load(sources: &Sources<'_>) -> Result<Self> {
        let mut policy = Self::of_three_scopes(HostPolicy::load(sources)?)?;
        if Locations::is_replica(sources.workspace) {
            policy.inherit(sources)?;
        }
        Ok(policy)
    }

    /// A replica is no less strict than its original. What opens a machine up stays with that machine's own policy.
    fn inherit(&mut self, sources: &Sources<'_>) -> Result<()> {
        for (name, scope) in INHERITED_FILES.into_iter().zip([Scope::Managed, Scope::User]) {
            if let Some(file) = host_file(&sources.trust_file.with_file_name(name), sources)? {
                file.apply(self, &mut Layer::new(sources, scope, &Keys::default(), Take::Tightening));
            }
        }
        classifier::check_prose(self)
    }

    fn of_three_scopes(host: HostPolicy<'_>) -> Result<Self> {
        let Some(project) = host.project()? else { return Ok(host.policy) };
        let mut policy = host.policy.clone();
        if project.untrusted == 0 {
            host.apply(&project.file, Scope::Project, Take::All, &mut policy);
            return Ok(policy);
        }
        if matches!(host.sources.project, ProjectPolicy::Reviewed(_)) {
            let mut whole = policy.clone();
            host.apply(&project.file, Scope::Project, Take::All, &mut whole);
            host.apply(&project.file, Scope::Project, Take::Tightening, &mut policy);
            return Ok(Self { rules: whole.rules, enforcement: whole.enforcement, ..policy });
        }
        if let Some(trusted) = &project.trusted {
            host.apply(trusted, Scope::Project, Take::Loosening, &mut policy);
            policy.notices.clone_from(&host.policy.notices);
        }
        host.apply(&project.file, Scope::Project, Take::Tightening, &mut policy);
        policy.notices.push(format!(
            "{PROJECT_FILE} loosens the policy with {} not in force yet; a person can accept with `cofferdam trust`",
            count(project.untrusted as u64, "setting")
        ));
        Ok(policy)
    }
}

/// The managed and user scopes: what the project's file is measured against.
pub(crate) struct HostPolicy<'a> {
    sources: &'a Sources<'a>,
    managed: Keys,
    policy: Policy,
}

/// The project's file, and how it stands with trust.
pub(crate) struct Project {
    pub saved: Vec<u8>,
    pub loosenings: Vec<String>,
    /// How many of the loosenings the trusted version lacks.
    pub untrusted: usize,
    /// The files that its host hooks run, with their digests.
    pub programs: Vec<String>,
    file: PolicyFile,
    trusted: Option<PolicyFile>,
}

impl<'a> HostPolicy<'a> {
    pub fn load(sources: &'a Sources<'a>) -> Result<Self> {
        let mut host = Self { sources, managed: Keys::default(), policy: Policy::default() };
        let mut policy = Policy::default();
        if let Some(file) = host_file(&sources.locations.managed_policy, sources)? {
            host.apply(&file, Scope::Managed, Take::All, &mut policy);
            host.managed = file.keys;
        }
        if let Some(file) = host_file(&sources.locations.user_policy, sources)? {
            host.apply(&file, Scope::User, Take::All, &mut policy);
        }
        classifier::check_prose(&policy)?;
        Ok(Self { policy, ..host })
    }

    pub fn project(&self) -> Result<Option<Project>> {
        let path = self.sources.workspace.join(PROJECT_FILE);
        let saved = match &self.sources.project {
            ProjectPolicy::OnDisk => read(&path, Links::Refuse)?,
            ProjectPolicy::Given(saved) | ProjectPolicy::Reviewed(saved) => saved.clone(),
        };
        let Some(saved) = saved else { return Ok(None) };
        let file = PolicyFile::parse(&path, &saved, self.sources.catalogue)?;
        let loosenings = self.loosenings(&file);
        let trusted = if loosenings.is_empty() { None } else { read(self.sources.trust_file, Links::Follow)? };
        // A copy that no longer parses grants nothing, and `cofferdam trust` can still replace it.
        let trusted = trusted.and_then(|trusted| PolicyFile::parse(&path, &trusted, self.sources.catalogue).ok());
        let granted: BTreeSet<String> = trusted.iter().flat_map(|trusted| self.loosenings(trusted)).collect();
        let programs: Vec<_> = file.keys.hook.iter().flat_map(|hook| hook.programs(self.sources)).collect();
        let altered = programs.iter().filter(|program| !hooks::trusted_programs(self.sources).contains(program));
        let untrusted = loosenings.iter().filter(|&words| !granted.contains(words)).count().max(altered.count());
        Ok(Some(Project { saved, loosenings, untrusted, programs, file, trusted }))
    }

    fn loosenings(&self, file: &PolicyFile) -> Vec<String> {
        self.apply(file, Scope::Project, Take::All, &mut self.policy.clone())
    }

    /// Returns the loosenings that the file asks for.
    fn apply(&self, file: &PolicyFile, scope: Scope, take: Take, policy: &mut Policy) -> Vec<String> {
        let mut layer = Layer::new(self.sources, scope, &self.managed, take);
        file.apply(policy, &mut layer);
        let notice = |words| format!("{}: the managed policy does not let it {words}", file.name);
        policy.notices.extend(layer.overruled.iter().map(notice));
        if scope == Scope::Project && (file.keys.auto.is_some() || file.keys.classifier.is_some()) {
            policy.notices.push(format!("{PROJECT_FILE}: [auto] and [classifier] are never read from a project"));
        }
        layer.loosenings
    }
}

fn host_file(path: &Path, sources: &Sources<'_>) -> Result<Option<PolicyFile>> {
    read(path, Links::Follow)?.map(|saved| PolicyFile::parse(path, &saved, sources.catalogue)).transpose()
}
