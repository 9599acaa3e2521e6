use std::collections::BTreeMap;

use cofferdam_core::Decision;
use schemars::JsonSchema;
use serde::Deserialize;

/// A made-up change, and what its rule should say to it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// The file that changes.
    pub path: String,
    /// What the file holds before the change. With none it is new.
    pub before: Option<String>,
    /// With none the change deletes the file.
    pub after: Option<String>,
    /// Other files that the same change adds, by path.
    #[serde(default)]
    pub with: BTreeMap<String, String>,
    /// What the rule should say.
    pub expect: Decision,
}

impl Example {
    pub(super) fn problem(&self) -> Option<String> {
        let is_plain = |path: &&String| path.split('/').all(|name| !matches!(name, "" | "." | ".."));
        if let Some(path) = self.with.keys().chain([&self.path]).find(|path| !is_plain(path)) {
            return Some(format!("`{path}` is not a file's path from the workspace root"));
        }
        (self.before == self.after).then(|| format!("the example for `{}` changes nothing: give it `after`", self.path))
    }
}
