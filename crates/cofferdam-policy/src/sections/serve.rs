//! `[serve]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::{PROJECT_FILE, Policy, Scope};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// Other workspaces that a request may name.
    workspaces: Vec<String>,
}

impl Keys {
    /// A project has no say over other projects. Paths that are not absolute start at the home folder.
    pub fn apply(&self, policy: &mut Policy, layer: &Layer<'_>) {
        let expand = |path: &String| layer.sources.locations.home.join(path.strip_prefix("~/").unwrap_or(path));
        match layer.scope {
            _ if self.workspaces.is_empty() => {}
            Scope::Project => {
                policy.notices.push(format!("[serve] is never read from {PROJECT_FILE}; put it in your own policy"))
            }
            Scope::Managed | Scope::User => policy.served.extend(self.workspaces.iter().map(expand)),
        }
    }
}
