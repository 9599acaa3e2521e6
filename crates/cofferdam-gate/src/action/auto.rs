//! The auto lists: hard denials always; then soft denials, less what is allowed or the user asked for.

use cofferdam_core::{Decision, Finding, Proposed};
use cofferdam_policy::{AutoEntry, AutoList, Scope, Scoped, ToolRule};

use super::concern::{Concern, Target};
use super::dangers::{DANGERS, browser};
use super::intent::Request;
use super::matching::Reach;
use super::scene::Scene;
use super::{ActionGate, Reading, Ruling, pattern};
use crate::error::Result;

const HARD_INSTEAD: &str = "No request lifts this. Do the task without it, or tell the user that it can't be done";
const SOFT_INSTEAD: &str = "Do the task without it, or ask the user; it goes ahead once their message names it";

/// A concern, and the entry that raises it.
struct Denial {
    rule: &'static str,
    entry: String,
    scope: Option<Scope>,
    is_hard: bool,
    concern: Concern,
    instead: &'static str,
}

impl ActionGate<'_> {
    /// `prompt` is what the user wrote.
    pub fn auto(&self, reading: &Reading, prompt: Option<&str>) -> Result<Ruling> {
        let mut ruling = Ruling::default();
        let request = std::cell::LazyCell::new(|| Request::new(prompt.unwrap_or_default(), self.site));
        for index in reading.indices() {
            let is_open = self.allowed_by(reading, index).is_none();
            let mut denials = self.built_in(reading, index, is_open)?;
            denials.extend(self.listed(reading, index, true));
            denials.extend(self.listed(reading, index, false).filter(|_| is_open));
            for denial in denials {
                let entry = format!("{}: {}", if denial.is_hard { "hard_deny" } else { "soft_deny" }, denial.entry);
                let lifted = || {
                    let asked = || request.asks_for(&denial.concern).then(|| "the user's request".to_owned());
                    self.exception(&denial, reading, index).or_else(asked)
                };
                match (!denial.is_hard).then(lifted).flatten() {
                    Some(by) => ruling.note(entry, denial.scope, &format!("lifted by {by}")),
                    None => {
                        let finding =
                            Finding::new(denial.rule, Decision::Block, denial.concern.message, denial.instead);
                        ruling.object(entry, denial.scope, Finding { firm: denial.is_hard, ..finding });
                    }
                }
            }
        }
        Ok(ruling)
    }

    fn built_in(&self, reading: &Reading, index: usize, is_open: bool) -> Result<Vec<Denial>> {
        let Self { policy, site, facts } = *self;
        let (script, environment) = (&reading.script, &policy.auto.environment);
        let scene = Scene {
            script,
            index,
            call: &script.calls[index],
            touches: &reading.touches[index],
            site,
            facts,
            environment,
        };
        let mut denials = Vec::new();
        for danger in DANGERS {
            let is_hard = policy.auto.hard_deny.has_built_in(danger.id);
            if !(is_hard || (is_open && policy.auto.soft_deny.has_built_in(danger.id))) {
                continue;
            }
            let concerns = match &reading.action {
                // What a file tool writes is judged as a change.
                Proposed::Write { .. } | Proposed::Patch { .. } => Vec::new(),
                Proposed::Mcp { tool, .. } if danger.id == browser::DANGER.id => browser::check_tool(tool),
                _ => (danger.check)(&scene)?,
            };
            // An excused concern is harmless work, which a denial made hard is not meant to stop either.
            denials.extend(concerns.into_iter().map(|concern| Denial {
                rule: danger.id,
                entry: danger.id.to_owned(),
                scope: None,
                is_hard: is_hard && concern.excuse.is_none(),
                concern: Concern { asked_by: concern.asked_by.or(Some(danger.asked_by)), ..concern },
                instead: danger.instead,
            }));
        }
        Ok(denials)
    }

    fn listed(&self, reading: &Reading, index: usize, is_hard: bool) -> Option<Denial> {
        let auto = &self.policy.auto;
        let (list, key, instead) = match is_hard {
            true => (&auto.hard_deny, "auto.hard_deny", HARD_INSTEAD),
            false => (&auto.soft_deny, "auto.soft_deny", SOFT_INSTEAD),
        };
        let (rule, scope) = rules(list).find(|(rule, _)| self.is_match(rule, Reach::Wide, reading, index))?;
        let message = format!("{} is denied by {rule} in the {scope} policy", reading.describe(index, self.site));
        let concern = Concern::new(message).about(names(reading, index));
        Some(Denial { rule: key, entry: rule.to_string(), scope: Some(scope), is_hard, concern, instead })
    }

    /// The entry of `allow` that excepts a soft denial, in words.
    fn exception(&self, denial: &Denial, reading: &Reading, index: usize) -> Option<String> {
        let allow = &self.policy.auto.allow;
        let built_in = denial.concern.excuse.into_iter().chain([denial.rule]).find(|id| allow.has_built_in(id));
        built_in.map(|id| format!("allow: {id}")).or_else(|| {
            let (rule, scope) = rules(allow).find(|(rule, _)| self.allows(rule, reading, index))?;
            Some(format!("allow: {rule} ({scope})"))
        })
    }
}

fn rules(list: &AutoList) -> impl Iterator<Item = (&ToolRule, Scope)> {
    list.entries.iter().filter_map(|entry| match entry {
        Scoped { value: AutoEntry::Rule(rule), scope } => Some((rule, *scope)),
        _ => None,
    })
}

/// A rule doesn't say which of its words is the action and which the target, so the user has to name them all.
fn names(reading: &Reading, index: usize) -> Vec<Target> {
    let call = &reading.script.calls[index];
    match &reading.action {
        Proposed::Shell { .. } => {
            let operands = pattern::operands(call).into_iter().map(|operand| operand.word.text.as_str());
            std::iter::once(call.program()).chain(operands).map(Target::name).collect()
        }
        Proposed::Fetch { url } => vec![Target::name(&super::hosts::host_of(url))],
        Proposed::Mcp { tool, .. } => vec![Target::name(tool.rsplit("__").next().unwrap_or(tool))],
        _ => reading.touches[index].iter().take(1).map(|touch| Target::Path(touch.path.clone())).collect(),
    }
}
