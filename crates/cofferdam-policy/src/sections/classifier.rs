//! `[classifier]`

use std::time::Duration;

use cofferdam_core::printable;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::values::{Period, Variable};
use crate::{Policy, PolicyError, Result, Scope, Scoped};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClassifierApi {
    OpenAi,
    Anthropic,
}

/// The model that judges actions against the prose entries of `[auto]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Classifier {
    /// With no `/` at its end.
    pub url: String,
    pub model: String,
    pub api: ClassifierApi,
    /// The variable that holds the key.
    pub key_env: Option<String>,
    pub timeout: Duration,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    /// The API's base, up to `/v1`.
    url: Url,
    /// The model's name.
    model: String,
    /// `openai` by default, but `anthropic` for `api.anthropic.com`.
    api: Option<ClassifierApi>,
    /// The variable that holds the key.
    key_env: Option<Variable>,
    /// `"10s"` by default.
    timeout: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Url(String);

impl TryFrom<String> for Url {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid = text.starts_with("http://") || text.starts_with("https://");
        is_valid
            .then(|| Self(text.trim_end_matches('/').into()))
            .ok_or("expected a URL such as \"http://127.0.0.1:8080/v1\"")
    }
}

/// The first one set holds: a user who could swap the managed model could make it allow anything.
pub(crate) fn apply(keys: Option<&Keys>, policy: &mut Policy, layer: &mut Layer<'_>) {
    let Some(keys) = keys.filter(|_| layer.scope != Scope::Project) else { return };
    if !layer.may_loosen("choose the classifier", policy.classifier.is_some()) {
        return;
    }
    let usual = if keys.url.0.starts_with("https://api.anthropic.com") {
        ClassifierApi::Anthropic
    } else {
        ClassifierApi::OpenAi
    };
    policy.classifier = Some(layer.scoped(Classifier {
        url: keys.url.0.clone(),
        model: keys.model.clone(),
        api: keys.api.unwrap_or(usual),
        key_env: keys.key_env.as_ref().map(|name| name.0.clone()),
        timeout: keys.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
    }));
}

/// Prose that nothing reads would look like a rule and stop nothing.
pub(crate) fn check_prose(policy: &Policy) -> Result<()> {
    let mut entries = policy.auto.lists().into_iter().flat_map(|(_, list)| &list.entries);
    match entries.find(|entry| policy.classifier.is_none() && matches!(entry.value, crate::AutoEntry::Prose(_))) {
        Some(Scoped { value, scope }) => {
            Err(PolicyError::NoClassifier { scope: *scope, entry: printable(&value.to_string()).into_owned() })
        }
        None => Ok(()),
    }
}
