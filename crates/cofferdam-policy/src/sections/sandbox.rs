//! `[sandbox]`

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::values::{Glob, HostPath, Period, Size, Variable};
use crate::{Scope, Scoped, Tool, ToolRule};

const DEFAULT_IDLE: Duration = Duration::from_secs(10 * 60);

/// What the files add to the sandbox's own defaults. Every path is absolute, with no `..`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SandboxPolicy {
    pub hide: Vec<PathBuf>,
    /// The managed entries of `hide`, which stay hidden even below an exposed folder.
    pub firmly_hidden: Vec<PathBuf>,
    pub expose: Vec<PathBuf>,
    pub caches: Vec<PathBuf>,
    /// Folders outside the workspace where `git worktree add` may create a checkout.
    pub worktrees: Vec<PathBuf>,
    pub artefacts: Vec<String>,
    pub pass_env: Vec<String>,
    /// Commands that run on the host once they are allowed.
    pub unsandboxed: Vec<Scoped<ToolRule>>,
    pub max_processes: Option<u64>,
    /// In bytes.
    pub max_memory: Option<u64>,
    /// In bytes.
    pub max_staged: Option<u64>,
    /// How long an unused sandbox's keeper stays.
    pub idle: Duration,
}

impl Default for SandboxPolicy {
    fn default() -> Self {
        Self {
            hide: Vec::new(),
            firmly_hidden: Vec::new(),
            expose: Vec::new(),
            caches: Vec::new(),
            worktrees: Vec::new(),
            artefacts: Vec::new(),
            pass_env: Vec::new(),
            unsandboxed: Vec::new(),
            max_processes: None,
            max_memory: None,
            max_staged: None,
            idle: DEFAULT_IDLE,
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// Paths that are absent in the sandbox, like the usual key and token stores. An entry also cancels a user's or
    /// trusted `expose` at or below it from an earlier file.
    hide: Vec<HostPath>,
    /// Paths to take back from the hidden ones.
    expose: Vec<HostPath>,
    /// Paths to add to the usual package caches: writable inside, private, never landed.
    caches: Vec<HostPath>,
    /// Folders outside the workspace where `git worktree add` may create a checkout.
    worktrees: Vec<HostPath>,
    /// Names to add to the usual build and package folders, whose git-ignored files land unjudged.
    artefacts: Vec<Glob>,
    /// Variables that are passed in although they look like secrets.
    pass_env: Vec<Variable>,
    /// `Bash(…)` rules for commands that are judged, and then run on the host.
    unsandboxed: Vec<HostCommand>,
    /// The most processes in a sandbox.
    max_processes: Option<NonZeroU64>,
    /// The most memory that a sandbox's processes may use together.
    max_memory: Option<Size>,
    /// The most data that a stage may hold.
    max_staged: Option<Size>,
    /// How long an unused sandbox's keeper process stays; `"10m"` by default.
    idle: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "ToolRule")]
struct HostCommand(ToolRule);

impl TryFrom<ToolRule> for HostCommand {
    type Error = &'static str;

    fn try_from(rule: ToolRule) -> Result<Self, Self::Error> {
        let program = rule.pattern().filter(|_| rule.tool == Tool::Bash).and_then(|text| text.split([' ', ':']).next());
        let is_valid = program.is_some_and(|program| !program.contains('*'));
        is_valid
            .then_some(Self(rule))
            .ok_or("expected a rule that names its program, such as \"Bash(docker compose *)\"")
    }
}

impl Keys {
    pub fn apply(&self, policy: &mut SandboxPolicy, layer: &mut Layer<'_>) {
        if layer.may_tighten() {
            self.hide_paths(policy, layer);
        }
        self.open_paths(policy, layer);
        for Glob(folder) in &self.artefacts {
            if layer.may_loosen(&format!("land ignored files in {folder:?} unjudged"), false) {
                add(&mut policy.artefacts, folder.clone());
            }
        }
        for Variable(name) in &self.pass_env {
            if layer.may_loosen(&format!("pass the variable {name:?} into the sandbox"), false) {
                add(&mut policy.pass_env, name.clone());
            }
        }
        for HostCommand(rule) in &self.unsandboxed {
            if layer.may_loosen(&format!("run {rule} on the host, outside the sandbox"), false) {
                policy.unsandboxed.push(layer.scoped(rule.clone()));
            }
        }
        self.set_limits(policy, layer);
    }

    fn hide_paths(&self, policy: &mut SandboxPolicy, layer: &Layer<'_>) {
        let resolve = |path: &HostPath| path.resolve(layer.sources);
        let firmly_exposed: Vec<_> = layer.managed.sandbox.expose.iter().map(resolve).collect();
        for path in self.hide.iter().map(resolve) {
            policy.expose.retain(|exposed| !exposed.starts_with(&path) || firmly_exposed.contains(exposed));
            if layer.scope == Scope::Managed {
                add(&mut policy.firmly_hidden, path.clone());
            }
            add(&mut policy.hide, path);
        }
    }

    fn open_paths(&self, policy: &mut SandboxPolicy, layer: &mut Layer<'_>) {
        for (written, merged, words) in [
            (&self.expose, &mut policy.expose, "let the sandbox read"),
            (&self.caches, &mut policy.caches, "give the sandbox a writable copy of"),
            (&self.worktrees, &mut policy.worktrees, "let git create worktrees in"),
        ] {
            for path in written {
                let path = path.resolve(layer.sources);
                let hidden = policy.firmly_hidden.iter().any(|hidden| path.starts_with(hidden));
                if layer.may_loosen(&format!("{words} {path:?}"), hidden) {
                    add(merged, path);
                }
            }
        }
    }

    fn set_limits(&self, policy: &mut SandboxPolicy, layer: &mut Layer<'_>) {
        let managed = &layer.managed.sandbox;
        let merged = [
            ("max_processes", &mut policy.max_processes),
            ("max_memory", &mut policy.max_memory),
            ("max_staged", &mut policy.max_staged),
        ];
        for (((key, merged), wanted), managed) in merged.into_iter().zip(self.limits()).zip(managed.limits()) {
            if let Some(wanted) = wanted
                && layer.may_limit(wanted, *merged, managed, &format!("raise `{key}` to {wanted}"))
            {
                *merged = Some(wanted);
            }
        }
        if let Some(Period(idle)) = self.idle {
            let words = format!("raise `idle` to {}", humantime::format_duration(idle));
            if layer.may_limit(idle, Some(policy.idle), managed.idle.map(|idle| idle.0), &words) {
                policy.idle = idle;
            }
        }
    }

    fn limits(&self) -> [Option<u64>; 3] {
        [self.max_processes.map(u64::from), self.max_memory.map(|size| size.0), self.max_staged.map(|size| size.0)]
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, entry: T) {
    if !list.contains(&entry) {
        list.push(entry);
    }
}
