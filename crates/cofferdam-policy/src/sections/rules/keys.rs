//! The values of the kinds' own keys.

use schemars::JsonSchema;
use serde::Deserialize;

/// Text that only the gate can check, since it takes a parser.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    pub text: String,
    /// Where it was written, as `file:line`. Safe to print.
    pub origin: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PatternLanguage {
    Go,
    Java,
    #[serde(alias = "js", alias = "jsx")]
    JavaScript,
    #[serde(alias = "py")]
    Python,
    Rust,
    Tsx,
    #[serde(alias = "ts")]
    TypeScript,
}

/// A glob in which `{dir}` and `{stem}` stand for parts of another file's path.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(super) struct Template(pub String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let crate::values::Glob(glob) = text.replace("{dir}", "a").replace("{stem}", "a").try_into()?;
        let mut braces = glob.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        match braces.find(|inner| !inner.contains(',')) {
            Some(unknown) => Err(format!("`{{{unknown}}}` stands for nothing; there are `{{dir}}` and `{{stem}}`")),
            None => Ok(Self(text)),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(super) struct Command(pub String);

impl TryFrom<String> for Command {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid = !text.trim().is_empty() && !text.contains('\0');
        is_valid.then(|| Self(text.trim().to_owned())).ok_or("expected a shell command, such as \"npm test\"")
    }
}
