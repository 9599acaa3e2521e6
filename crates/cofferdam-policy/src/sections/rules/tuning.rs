//! A rule with no kind, which tunes the built-in that its id names.

use cofferdam_core::Decision;

use super::{At, Rule};
use crate::Scope;
use crate::error::suggestion;
use crate::layer::Layer;

/// The built-ins that a rule with no kind can tune, each with the strictest decision that it gives untuned.
pub const BUILT_IN_RULES: [(&str, Decision); 8] = [
    ("syntax", Decision::Block),
    ("conflict-markers", Decision::Block),
    ("truncation", Decision::Block),
    ("secrets", Decision::Block),
    ("license-header", Decision::Block),
    ("scope", Decision::Block),
    ("protected-paths", Decision::Escalate),
    ("test-integrity", Decision::Escalate),
];

pub(super) fn default_at(id: &str) -> At {
    if id == "test-integrity" { At::Handover } else { At::Write }
}

fn built_in_decision(id: &str) -> Option<Decision> {
    BUILT_IN_RULES.iter().find(|(built_in, _)| *built_in == id).map(|&(_, decision)| decision)
}

pub(super) fn problem(tuning: &Rule) -> Option<String> {
    match tuning.id.as_str() {
        "merge-conflict" => Some("`merge-conflict` cannot be tuned: an edit would be lost".into()),
        id if built_in_decision(id).is_none() => Some(format!(
            "the rule `{id}` needs a `kind`, or else a built-in's id; {}",
            suggestion(id, &BUILT_IN_RULES.map(|(id, _)| id))
        )),
        // It reads as "protect these too", but would mean "protect nothing else".
        id @ ("protected-paths" | "scope") if !tuning.paths.is_empty() => {
            Some(format!("to give `{id}` paths of your own, add `kind = \"{id}\"`"))
        }
        // Once landed, such a change is no longer in any change set that a handover would judge.
        id if tuning.at == Some(At::Handover) && default_at(id) == At::Write => {
            Some(format!("the built-in `{id}` cannot wait for the handover"))
        }
        _ => None,
    }
}

/// Merges `tuning` into the built-in's one entry.
pub(super) fn apply(tuning: &Rule, rules: &mut Vec<Rule>, layer: &mut Layer<'_>) {
    if let Some(tuned) = rules.iter_mut().find(|rule| rule.kind.is_none() && rule.id == tuning.id) {
        return tune(tuning, tuned, layer);
    }
    let blank = Rule { origin: tuning.origin.clone(), ..Rule::new(&tuning.id, None, layer.scope) };
    let mut tuned = blank.clone();
    tune(tuning, &mut tuned, layer);
    if tuned != blank || layer.scope == Scope::Managed {
        rules.push(tuned);
    }
}

fn tune(tuning: &Rule, rule: &mut Rule, layer: &mut Layer<'_>) {
    let Rule { id, paths, .. } = tuning;
    let firm = rule.scope == Scope::Managed && layer.scope != Scope::Managed;
    if !paths.is_empty() && layer.may_loosen(&format!("apply the rule `{id}` only to {paths:?}"), firm) {
        rule.paths.extend_from_slice(paths);
    }
    for glob in &tuning.except {
        if layer.may_loosen(&format!("exempt {glob:?} from the rule `{id}`"), firm) {
            rule.except.push(glob.clone());
        }
    }
    if let Some(wanted) = tuning.decision {
        let lowers = Some(wanted) < rule.decision.or(built_in_decision(id));
        let words = format!("lower the rule `{id}` to {wanted}");
        let allowed = if lowers { layer.may_loosen(&words, firm) } else { layer.may_tighten() };
        if allowed {
            rule.decision = Some(wanted);
        }
    }
    if layer.may_tighten() {
        rule.at = rule.at.or(tuning.at.filter(|&at| at == At::Write));
        // The wording of a higher scope stays.
        rule.why = rule.why.take().or_else(|| tuning.why.clone());
        rule.instead = rule.instead.take().or_else(|| tuning.instead.clone());
        rule.owners.extend_from_slice(&tuning.owners);
        rule.examples.extend_from_slice(&tuning.examples);
    }
}
