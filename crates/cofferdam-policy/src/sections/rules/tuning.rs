//! A rule with no kind, which tunes the built-in that its id names.

use super::{At, BuiltIn, Catalogue, Rule};
use crate::Scope;
use crate::error::suggestion;
use crate::layer::Layer;

pub(super) fn problem(tuning: &Rule, catalogue: &Catalogue) -> Option<String> {
    let id = tuning.id.as_str();
    match catalogue.built_in(id) {
        None if id == "merge-conflict" => Some("`merge-conflict` cannot be tuned: an edit would be lost".into()),
        None => {
            let known: Vec<&str> = catalogue.built_ins.iter().map(|built_in| built_in.id).collect();
            Some(format!("the rule `{id}` needs a `kind`, or else a built-in's id; {}", suggestion(id, &known)))
        }
        // It reads as "protect these too", but would mean "protect nothing else".
        Some(_) if catalogue.kind(id).is_some() && !tuning.paths.is_empty() => {
            Some(format!("to give `{id}` paths of your own, add `kind = \"{id}\"`"))
        }
        // Once landed, such a change is no longer in any change set that a handover would judge.
        Some(BuiltIn { at: At::Write, .. }) if tuning.at == Some(At::Handover) => {
            Some(format!("the built-in `{id}` cannot wait for the handover"))
        }
        Some(_) => None,
    }
}

/// Merges `tuning` into the built-in's one entry.
pub(super) fn apply(tuning: &Rule, rules: &mut Vec<Rule>, layer: &mut Layer<'_>) {
    if let Some(tuned) = rules.iter_mut().find(|rule| rule.kind.is_none() && rule.id == tuning.id) {
        return tune(tuning, tuned, layer);
    }
    let blank = Rule { origin: tuning.origin.clone(), ..Rule::bare(&tuning.id, tuning.default_at, None, layer.scope) };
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
        let untuned = layer.sources.catalogue.built_in(id).map(|built_in| built_in.decision);
        let lowers = Some(wanted) < rule.decision.or(untuned);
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
