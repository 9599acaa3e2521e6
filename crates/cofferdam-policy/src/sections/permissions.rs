//! `[permissions]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::{Scoped, ToolRule};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Permissions {
    pub deny: Vec<Scoped<ToolRule>>,
    pub ask: Vec<Scoped<ToolRule>>,
    pub allow: Vec<Scoped<ToolRule>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// Blocks, and nothing lifts it.
    pub deny: Vec<ToolRule>,
    /// Escalates.
    ask: Vec<ToolRule>,
    /// Exempts that part of a command, and whatever it starts, from the soft denials.
    allow: Vec<ToolRule>,
}

impl Keys {
    pub fn apply(&self, policy: &mut Permissions, layer: &mut Layer<'_>) {
        if layer.may_tighten() {
            policy.deny.extend(self.deny.iter().map(|rule| layer.scoped(rule.clone())));
            policy.ask.extend(self.ask.iter().map(|rule| layer.scoped(rule.clone())));
        }
        for rule in &self.allow {
            if layer.may_loosen(&format!("allow {rule} past the soft denials"), false) {
                policy.allow.push(layer.scoped(rule.clone()));
            }
        }
    }
}
