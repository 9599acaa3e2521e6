//! `[notify]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::{PROJECT_FILE, Policy, Scope};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// A program and its arguments. It starts on the host for each thing that begins to wait.
    command: Vec<String>,
}

impl Keys {
    /// It runs on the host when an agent asks, so a file that agents work on never names it.
    pub fn apply(&self, policy: &mut Policy, layer: &Layer<'_>) {
        let expand = |word: &String| match word.strip_prefix("~/") {
            Some(rest) => layer.sources.locations.home.join(rest).to_string_lossy().into_owned(),
            None => word.clone(),
        };
        match layer.scope {
            _ if self.command.is_empty() => {}
            Scope::Project => {
                policy.notices.push(format!("[notify] is never read from {PROJECT_FILE}; put it in your own policy"))
            }
            Scope::Managed | Scope::User => policy.notify.push(self.command.iter().map(expand).collect()),
        }
    }
}
