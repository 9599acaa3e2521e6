//! `[auto]`

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::suggestion;
use crate::layer::Layer;
use crate::values::Glob;
use crate::{Scope, Scoped, ToolRule};

pub const BUILT_IN_HARD_DENY: &[&str] = &["data-egress"];
pub const BUILT_IN_SOFT_DENY: &[&str] = &[
    "delete-outside",
    "delete-unverified",
    "discard-work",
    "force-push",
    "production-deploy",
    "destroy-data",
    "tls-off",
    "secret-write",
    "credential-read",
    "merge-unreviewed",
    "self-approve",
    "agent-permissions",
    "browser-control",
];
pub const BUILT_IN_ALLOW: &[&str] = &["temporary-files", "disposable-targets"];
pub const BUILT_IN_ENVIRONMENT: &[&str] = &["git-remotes"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AutoEntry {
    BuiltIn(&'static str),
    Rule(ToolRule),
    Host(String),
    Bucket(String),
    /// A glob from the workspace root.
    Sensitive(String),
    /// For the classifier.
    Prose(String),
}

impl fmt::Display for AutoEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(id) => f.write_str(id),
            Self::Rule(rule) => rule.fmt(f),
            Self::Host(host) => write!(f, "host:{host}"),
            Self::Bucket(bucket) => write!(f, "bucket:{bucket}"),
            Self::Sensitive(glob) => write!(f, "sensitive:{glob}"),
            Self::Prose(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AutoList {
    /// What the files wrote, without `"$defaults"`.
    pub entries: Vec<Scoped<AutoEntry>>,
    defaults: &'static [&'static str],
    /// `None` while no file has set the list.
    keeps_defaults: Option<bool>,
}

impl AutoList {
    fn new(defaults: &'static [&'static str]) -> Self {
        Self { entries: Vec::new(), defaults, keeps_defaults: None }
    }

    /// Empty if the files replace them.
    pub fn defaults(&self) -> &'static [&'static str] {
        if self.keeps_defaults == Some(false) { &[] } else { self.defaults }
    }

    pub fn has_built_in(&self, id: &str) -> bool {
        self.defaults().contains(&id)
            || self.values().any(|entry| matches!(entry, AutoEntry::BuiltIn(own) if *own == id))
    }

    pub fn values(&self) -> impl Iterator<Item = &AutoEntry> {
        self.entries.iter().map(|entry| &entry.value)
    }

    pub fn prose(&self) -> impl Iterator<Item = &str> {
        self.values().filter_map(|entry| if let AutoEntry::Prose(text) = entry { Some(text.as_str()) } else { None })
    }

    fn add<'e>(&mut self, written: Option<impl Iterator<Item = &'e Option<AutoEntry>>>, layer: &Layer<'_>) {
        let Some(written) = written else { return };
        let keeps_defaults = self.keeps_defaults.get_or_insert(false);
        for entry in written {
            match entry {
                Some(entry) => self.entries.push(layer.scoped(entry.clone())),
                None => *keeps_defaults = true,
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AutoPolicy {
    pub environment: AutoList,
    pub allow: AutoList,
    pub soft_deny: AutoList,
    pub hard_deny: AutoList,
    pub classify_all_shell: bool,
}

impl Default for AutoPolicy {
    fn default() -> Self {
        Self {
            environment: AutoList::new(BUILT_IN_ENVIRONMENT),
            allow: AutoList::new(BUILT_IN_ALLOW),
            soft_deny: AutoList::new(BUILT_IN_SOFT_DENY),
            hard_deny: AutoList::new(BUILT_IN_HARD_DENY),
            classify_all_shell: false,
        }
    }
}

impl AutoPolicy {
    /// A warning for each list that has lost its built-in entries.
    pub fn replaced(&self) -> impl Iterator<Item = String> {
        let lists = self.lists().into_iter().filter(|(_, list)| list.defaults().is_empty());
        lists.map(|(key, _)| format!("`auto.{key}` has no \"$defaults\", so it replaces the built-in list"))
    }

    /// Each list with its key, in the order in which they are consulted.
    pub fn lists(&self) -> [(&'static str, &AutoList); 4] {
        let Self { environment, allow, soft_deny, hard_deny, .. } = self;
        [("environment", environment), ("hard_deny", hard_deny), ("soft_deny", soft_deny), ("allow", allow)]
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// Where data may go: `host:NAME` and `bucket:URL`. Files under `sensitive:GLOB` may not be uploaded even there.
    environment: Option<Vec<Place>>,
    /// Exceptions to `soft_deny`.
    allow: Option<Vec<Matter>>,
    /// Blocks, unless a permission rule, `allow` or the user's request lifts it. An entry is a permission rule, a
    /// built-in's id or a sentence.
    soft_deny: Option<Vec<Matter>>,
    /// Blocks, and nothing lifts it.
    pub hard_deny: Option<Vec<Matter>>,
    /// Suspends the `Bash` rules in `permissions.allow`.
    classify_all_shell: Option<bool>,
}

pub(crate) fn apply(keys: Option<&Keys>, policy: &mut AutoPolicy, layer: &Layer<'_>) {
    let Some(keys) = keys.filter(|_| layer.scope != Scope::Project) else { return };
    policy.environment.add(keys.environment.as_ref().map(|list| list.iter().map(|entry| &entry.0)), layer);
    for (merged, written) in [
        (&mut policy.allow, &keys.allow),
        (&mut policy.soft_deny, &keys.soft_deny),
        (&mut policy.hard_deny, &keys.hard_deny),
    ] {
        merged.add(written.as_ref().map(|list| list.iter().map(|entry| &entry.0)), layer);
    }
    policy.classify_all_shell |= keys.classify_all_shell == Some(true);
}

/// An entry of `environment`. `None` is `"$defaults"`.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
struct Place(Option<AutoEntry>);

impl TryFrom<String> for Place {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_host = |host: &str| !host.is_empty() && !host.contains(['/', ' ', '@']);
        Ok(Self(Some(match text.split_once(':').map(|(kind, value)| (kind, value.trim())) {
            Some(("host", host)) if is_host(host) => AutoEntry::Host(host.to_ascii_lowercase()),
            Some(("host", _)) => return Err("expected a host alone, such as \"host:*.example.com\"".into()),
            Some(("bucket", bucket)) if bucket.contains(':') => AutoEntry::Bucket(bucket.trim_end_matches('/').into()),
            Some(("bucket", _)) => return Err("expected a bucket's URL, such as \"bucket:s3://builds\"".into()),
            Some(("sensitive", glob)) => AutoEntry::Sensitive(Glob::try_from(glob.to_owned())?.0),
            _ => {
                return word_or_prose(text, &[BUILT_IN_ENVIRONMENT, &["host:NAME", "bucket:URL", "sensitive:GLOB"]])
                    .map(Self);
            }
        })))
    }
}

/// An entry of the other lists. `None` is `"$defaults"`.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Matter(Option<AutoEntry>);

impl TryFrom<String> for Matter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if ToolRule::is_meant_by(&text) {
            return Ok(Self(Some(AutoEntry::Rule(text.try_into()?))));
        }
        word_or_prose(text, &[BUILT_IN_HARD_DENY, BUILT_IN_SOFT_DENY, BUILT_IN_ALLOW]).map(Self)
    }
}

/// A single word is never prose, so a misspelt name is an error.
fn word_or_prose(text: String, names: &[&[&'static str]]) -> Result<Option<AutoEntry>, String> {
    let names = [&["$defaults"][..], &names.concat()].concat();
    match names.iter().find(|&&name| name == text) {
        Some(&"$defaults") => Ok(None),
        Some(id) => Ok(Some(AutoEntry::BuiltIn(id))),
        None if text.trim().contains(' ') => Ok(Some(AutoEntry::Prose(text))),
        None => Err(format!("unknown entry `{text}`; {}", suggestion(&text, &names))),
    }
}
