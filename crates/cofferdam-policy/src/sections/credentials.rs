//! `[[credential]]`

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::values::{HostPath, Variable};
use crate::{HostPattern, Scope};

/// A secret that stays outside the sandbox, and is added to the requests for one host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    pub host: HostPattern,
    /// Holds the placeholder inside.
    pub env: String,
    pub source: CredentialSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CredentialSource {
    /// The host's variable of the same name.
    Variable,
    File(PathBuf),
    /// A program and its arguments.
    Command(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
pub(crate) struct Keys(Written);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Written {
    /// The one host in whose requests the placeholder is swapped.
    host: HostPattern,
    /// The variable that holds the placeholder inside, and by default the value outside.
    env: Variable,
    /// A file that holds the value.
    file: Option<HostPath>,
    /// A program, with its arguments, that prints the value.
    command: Option<Vec<String>>,
}

impl TryFrom<Written> for Keys {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        if written.host.single().is_none() {
            Err("a credential is for one `host`, with no `*`; repeat the entry for each host")
        } else if written.file.is_some() && written.command.is_some() {
            Err("a credential comes from `file` or from `command`, not both")
        } else if written.command.as_ref().is_some_and(Vec::is_empty) {
            Err("`command` needs a program, as in [\"gh\", \"auth\", \"token\"]")
        } else {
            Ok(Self(written))
        }
    }
}

pub(crate) fn apply(written: &[Keys], policy: &mut crate::Policy, layer: &Layer<'_>) {
    if layer.scope == Scope::Project {
        if !written.is_empty() && layer.may_tighten() {
            policy.notices.push("[[credential]] is never read from a project; move it to your own policy".to_owned());
        }
        return;
    }
    for Keys(Written { host, env, file, command }) in written.iter().filter(|_| !layer.may_only_tighten()) {
        let source = match (file, command) {
            (Some(file), _) => CredentialSource::File(file.resolve(layer.sources)),
            (_, Some(words)) => CredentialSource::Command(words.clone()),
            (None, None) => CredentialSource::Variable,
        };
        if let CredentialSource::File(file) = &source {
            policy.sandbox.hide.push(file.clone());
        }
        policy.credentials.push(Credential { host: host.clone(), env: env.0.clone(), source });
    }
}
