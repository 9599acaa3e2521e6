use serde::Deserialize;

use crate::Policy;
use crate::layer::Layer;

/// Ordered from the tightest to the loosest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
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
    let managed_rules = (!layer.managed.rule.is_empty()).then_some(Enforcement::Enforce);
    if layer.may_limit(wanted, Some(policy.enforcement), layer.managed.enforcement.or(managed_rules), WORDS) {
        policy.enforcement = wanted;
    }
}
