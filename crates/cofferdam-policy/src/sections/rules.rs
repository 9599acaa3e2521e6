//! `[[rule]]`

use std::collections::BTreeMap;

use cofferdam_core::Decision;
use serde::Deserialize;

use crate::error::suggestion;
use crate::file::PolicyFile;
use crate::layer::Layer;
use crate::values::Glob;
use crate::{Result, Scope};

/// The built-ins that a rule with no kind can tune, each with the strictest decision that it gives untuned.
pub const BUILT_IN_RULES: [(&str, Decision); 7] = [
    ("syntax", Decision::Block),
    ("conflict-markers", Decision::Block),
    ("truncation", Decision::Block),
    ("secrets", Decision::Block),
    ("license-header", Decision::Block),
    ("scope", Decision::Block),
    ("protected-paths", Decision::Escalate),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleKind {
    ProtectedPaths,
    Scope,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: String,
    /// `None` tunes the built-in that `id` names.
    pub kind: Option<RuleKind>,
    /// Globs. A tuned built-in with none applies everywhere.
    pub paths: Vec<String>,
    pub except: Vec<String>,
    /// `None` leaves the default. Never `Allow`.
    pub decision: Option<Decision>,
    pub why: Option<String>,
    pub instead: Option<String>,
    pub owners: Vec<String>,
    /// For a built-in, the highest scope that tunes it.
    pub scope: Scope,
    /// Where it was written, as `file:line`. Safe to print.
    pub origin: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Keys {
    id: String,
    kind: Option<RuleKind>,
    #[serde(default)]
    paths: Vec<Glob>,
    #[serde(default)]
    except: Vec<Glob>,
    decision: Option<Objection>,
    why: Option<String>,
    instead: Option<String>,
    #[serde(default)]
    owners: Vec<String>,
}

/// The decisions that a rule can give.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Objection {
    Block,
    Escalate,
    Observe,
}

impl From<Objection> for Decision {
    fn from(objection: Objection) -> Self {
        match objection {
            Objection::Block => Self::Block,
            Objection::Escalate => Self::Escalate,
            Objection::Observe => Self::Observe,
        }
    }
}

pub(crate) fn check(file: &PolicyFile) -> Result<()> {
    let mut seen = BTreeMap::new();
    for rule in &file.keys.rule {
        let (offset, keys) = (rule.span().start, rule.get_ref());
        let repeated = seen.insert((&keys.id, keys.kind.is_some()), offset);
        let repeated = repeated.map(|first| format!("the id `{}` is taken on line {}", keys.id, file.line(first)));
        if let Some(problem) = keys.problem().or(repeated) {
            return Err(file.invalid(offset, &problem));
        }
    }
    Ok(())
}

pub(crate) fn apply(file: &PolicyFile, rules: &mut Vec<Rule>, layer: &mut Layer<'_>) {
    for written in &file.keys.rule {
        let keys = written.get_ref();
        let blank = keys.blank(layer.scope, format!("{}:{}", file.name, file.line(written.span().start)));
        if keys.kind.is_some() {
            if layer.may_tighten() {
                rules.push(keys.fill(blank));
            }
        } else if let Some(tuned) = rules.iter_mut().find(|rule| rule.kind.is_none() && rule.id == keys.id) {
            keys.tune(tuned, layer);
        } else {
            let mut tuned = blank.clone();
            keys.tune(&mut tuned, layer);
            if tuned != blank || layer.scope == Scope::Managed {
                rules.push(tuned);
            }
        }
    }
}

impl Keys {
    fn problem(&self) -> Option<String> {
        let id = self.id.as_str();
        if id.is_empty() || !id.chars().all(|character| character.is_alphanumeric() || "-_./:".contains(character)) {
            return Some("a rule's `id` is made of letters, digits and `-_./:`".into());
        }
        match self.kind {
            Some(_) => self.paths.is_empty().then(|| format!("the rule `{id}` needs `paths`")),
            None if id == "merge-conflict" => Some("`merge-conflict` cannot be tuned: an edit would be lost".into()),
            None if self.built_in_decision().is_none() => Some(format!(
                "the rule `{id}` needs a `kind`, or else a built-in's id; {}",
                suggestion(id, &BUILT_IN_RULES.map(|(id, _)| id))
            )),
            // It reads as "protect these too", but would mean "protect nothing else".
            None if matches!(id, "protected-paths" | "scope") && !self.paths.is_empty() => {
                Some(format!("to give `{id}` paths of your own, add `kind = \"{id}\"`"))
            }
            None => None,
        }
    }

    fn built_in_decision(&self) -> Option<Decision> {
        BUILT_IN_RULES.iter().find(|(id, _)| *id == self.id).map(|&(_, decision)| decision)
    }

    fn blank(&self, scope: Scope, origin: String) -> Rule {
        Rule {
            id: self.id.clone(),
            kind: self.kind,
            paths: Vec::new(),
            except: Vec::new(),
            decision: None,
            why: None,
            instead: None,
            owners: Vec::new(),
            scope,
            origin,
        }
    }

    fn fill(&self, mut rule: Rule) -> Rule {
        rule.paths = texts(&self.paths);
        rule.except = texts(&self.except);
        rule.decision = self.decision.map(Decision::from);
        self.describe(&mut rule);
        rule
    }

    /// The wording of a higher scope stays.
    fn describe(&self, rule: &mut Rule) {
        rule.why = rule.why.take().or_else(|| self.why.clone());
        rule.instead = rule.instead.take().or_else(|| self.instead.clone());
        rule.owners.extend_from_slice(&self.owners);
    }

    fn tune(&self, rule: &mut Rule, layer: &mut Layer<'_>) {
        let id = &self.id;
        let firm = rule.scope == Scope::Managed && layer.scope != Scope::Managed;
        if !self.paths.is_empty() {
            let paths = texts(&self.paths);
            if layer.may_loosen(&format!("apply the rule `{id}` only to {paths:?}"), firm) {
                rule.paths.extend(paths);
            }
        }
        for Glob(glob) in &self.except {
            if layer.may_loosen(&format!("exempt {glob:?} from the rule `{id}`"), firm) {
                rule.except.push(glob.clone());
            }
        }
        if let Some(wanted) = self.decision.map(Decision::from) {
            let lowers = Some(wanted) < rule.decision.or(self.built_in_decision());
            let words = format!("lower the rule `{id}` to {wanted}");
            let allowed = if lowers { layer.may_loosen(&words, firm) } else { layer.may_tighten() };
            if allowed {
                rule.decision = Some(wanted);
            }
        }
        if layer.may_tighten() {
            self.describe(rule);
        }
    }
}

fn texts(globs: &[Glob]) -> Vec<String> {
    globs.iter().map(|Glob(text)| text.clone()).collect()
}
