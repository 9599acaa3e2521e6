//! `[[hook]]`

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::values::Period;
use crate::{Scope, Scoped, Sources, ToolRule};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreTool,
    PostTool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub id: String,
    pub on: HookEvent,
    /// `None` matches every action.
    pub matcher: Option<ToolRule>,
    /// Not empty. `~/` is expanded, and other paths start at the workspace root.
    pub command: Vec<String>,
    pub host: bool,
    pub timeout: Duration,
    /// A project's hook may only rewrite an action once it is trusted.
    pub may_rewrite: bool,
    /// It is trusted to run on the host, but its files have changed since. It must not run.
    pub is_altered: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    /// The `rule` of its findings.
    id: String,
    /// `pre-tool` may block, escalate or rewrite. `post-tool` may add a note for the agent.
    on: HookEvent,
    /// A permission rule; by default every action.
    #[serde(rename = "match")]
    matcher: Option<ToolRule>,
    /// The program and its arguments, run in the workspace root.
    command: CommandLine,
    /// Runs it on the host. By default it runs read-only, in the sandbox named `hooks`.
    #[serde(default)]
    host: bool,
    /// `"10s"` by default.
    timeout: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
struct CommandLine(Vec<String>);

impl TryFrom<Vec<String>> for CommandLine {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        let is_valid = words.first().is_some_and(|program| !program.is_empty());
        is_valid.then_some(Self(words)).ok_or("expected a program and its arguments, such as [\"./scripts/check\"]")
    }
}

impl Keys {
    pub fn apply(&self, hooks: &mut Vec<Scoped<Hook>>, layer: &mut Layer<'_>) {
        let mut hook = self.hook(layer.sources);
        let matcher = self.matcher.as_ref().map_or("every action".to_owned(), ToolRule::to_string);
        let power = if self.host { "run on the host" } else { "rewrite actions" };
        let words = format!("let the hook {:?} {power}: {:?} at {:?} for {matcher}", self.id, self.command.0, self.on);
        hook.may_rewrite = (self.host || self.on == HookEvent::PreTool) && layer.may_loosen(&words, false);
        if self.host && hook.may_rewrite && layer.scope == Scope::Project {
            let trusted = trusted_programs(layer.sources);
            hook.is_altered = self.programs(layer.sources).any(|program| !trusted.contains(&program));
        }
        // The trusted copy of a file has added it already.
        let is_same = |other: &Hook| {
            (&other.id, &other.command, &other.matcher, other.on) == (&hook.id, &hook.command, &hook.matcher, hook.on)
        };
        let is_new = !hooks.iter().any(|other| other.scope == layer.scope && is_same(&other.value));
        if is_new && (hook.may_rewrite || (!self.host && layer.may_tighten())) {
            hooks.push(layer.scoped(hook));
        }
    }

    fn hook(&self, sources: &Sources<'_>) -> Hook {
        let expand = |word: &String| match word.strip_prefix("~/") {
            Some(rest) => sources.locations.home.join(rest).to_string_lossy().into_owned(),
            None => word.clone(),
        };
        Hook {
            id: self.id.clone(),
            on: self.on,
            matcher: self.matcher.clone(),
            command: self.command.0.iter().map(expand).collect(),
            host: self.host,
            timeout: self.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
            may_rewrite: false,
            is_altered: false,
        }
    }

    /// A line for each file of the workspace that a host hook names: its digest, and the name.
    pub fn programs<'k>(&'k self, sources: &'k Sources<'_>) -> impl Iterator<Item = String> + 'k {
        let words = self.command.0.iter().filter(|_| self.host);
        words.filter_map(|word| {
            let path = Some(sources.workspace.join(word))
                .filter(|path| path.starts_with(sources.workspace) && path.is_file())?;
            let digest =
                fs::read(path).map_or_else(|error| error.to_string(), |bytes| blake3::hash(&bytes).to_string());
            Some(format!("{digest} {word:?}"))
        })
    }
}

/// Where the digests of the trusted hooks' programs are.
pub fn programs_file(trust_file: &Path) -> PathBuf {
    trust_file.with_added_extension("programs")
}

/// A record that can't be read vouches for nothing.
pub(crate) fn trusted_programs(sources: &Sources<'_>) -> Vec<String> {
    fs::read_to_string(programs_file(sources.trust_file)).unwrap_or_default().lines().map(str::to_owned).collect()
}
