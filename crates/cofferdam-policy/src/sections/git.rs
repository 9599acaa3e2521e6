//! `[git]`

use std::collections::BTreeSet;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::layer::Layer;
use crate::values::Glob;

/// What git may do from a sandbox with the user's keys, which stay outside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GitPolicy {
    /// The remotes whose fetches and pushes are relayed.
    pub remotes: BTreeSet<String>,
    /// Globs for the branches that a push may rewrite or delete.
    pub force_push: Vec<String>,
    pub sign: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// Remotes whose fetches and pushes are relayed.
    remotes: Vec<Remote>,
    /// Globs of the branches that a relayed push may rewrite or delete.
    force_push: Vec<Glob>,
    /// Relays the signing of commits and tags.
    sign: Option<bool>,
}

impl Keys {
    pub fn apply(&self, policy: &mut GitPolicy, layer: &mut Layer<'_>) {
        for Remote(name) in &self.remotes {
            if layer.may_loosen(&format!("fetch from and push to the remote {name:?} with your keys"), false) {
                policy.remotes.insert(name.clone());
            }
        }
        for Glob(branches) in &self.force_push {
            if layer.may_loosen(&format!("let a push rewrite or delete the branches {branches:?}"), false) {
                policy.force_push.push(branches.clone());
            }
        }
        if let Some(sign) = self.sign
            && layer.may_limit(sign, Some(policy.sign), layer.managed.git.sign, "sign commits and tags with your key")
        {
            policy.sign = sign;
        }
    }
}

/// The name of a git remote.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Remote(String);

impl Remote {
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl FromStr for Remote {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}

impl TryFrom<String> for Remote {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_name = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|character| character.is_alphanumeric() || "-_./".contains(character));
        is_name.then_some(Self(name)).ok_or("expected the name of a remote, such as \"origin\", and not its address")
    }
}
