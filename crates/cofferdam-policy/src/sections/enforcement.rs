use schemars::JsonSchema;
use serde::Deserialize;

use crate::Policy;
use crate::layer::Layer;

/// Ordered from the tightest to the loosest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    #[default]
    Enforce,
    /// Verdicts are recorded, and only the sandbox stops anything.
    Observe,
}

pub(crate) fn apply(wanted: Option<Enforcement>, policy: &mut Policy, layer: &mut Layer<'_>) {
    const WORDS: &str = "only observe: no rule stops a change";
    let Some(wanted) = wanted else { return };
    let managed = layer.managed;
    let has_hard_deny = managed.auto.as_ref().is_some_and(|auto| auto.hard_deny.is_some());
    let is_firm = !managed.rule.is_empty() || !managed.permissions.deny.is_empty() || has_hard_deny;
    let managed_rules = is_firm.then_some(Enforcement::Enforce);
    if layer.may_limit(wanted, Some(policy.enforcement), layer.managed.enforcement.or(managed_rules), WORDS) {
        policy.enforcement = wanted;
    }
}
