//! Where a harness sends its prompts.

use std::env;

pub(crate) const ANTHROPIC: &str = "https://api.anthropic.com";
pub(crate) const OPENAI: &str = "https://api.openai.com";
pub(crate) const GOOGLE: &str = "https://generativelanguage.googleapis.com";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelService {
    pub url: String,
    /// The variables that hold a key for it, and are set.
    pub keys: Vec<String>,
}

impl ModelService {
    pub(crate) fn new(url: Option<String>, default: &str, keys: &[&str]) -> Self {
        let keys = keys.iter().filter(|key| variable(key).is_some()).map(|key| (*key).to_owned()).collect();
        Self { url: url.unwrap_or_else(|| default.to_owned()), keys }
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
