//! `[[rule]]`

mod example;
mod imports;
mod keys;
mod kinds;
mod schema;
mod table;
mod tuning;
mod words;

use std::collections::BTreeMap;

use cofferdam_core::Decision;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::example::Example;
pub use self::imports::{ForbidImport, Group, Layers, NoCycles};
pub use self::keys::{Located, PatternLanguage};
pub use self::kinds::RuleKind;
pub(crate) use self::schema::schema;
pub(crate) use self::table::Written;
use self::table::{HEADING, Key, Table};
pub use self::tuning::BUILT_IN_RULES;
use crate::file::PolicyFile;
use crate::layer::Layer;
use crate::{Result, Scope};

const DECISION: Key =
    ("decision", "In place of the default: refuse the change, hold it for a person, or only record it.");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: String,
    /// `None` tunes the built-in that `id` names.
    pub kind: Option<RuleKind>,
    /// Globs. With none, the rule applies everywhere.
    pub paths: Vec<String>,
    pub except: Vec<String>,
    /// `None` leaves the default. Never `Allow`.
    pub decision: Option<Decision>,
    /// `None` leaves the default.
    pub at: Option<At>,
    pub why: Option<String>,
    pub instead: Option<String>,
    pub owners: Vec<String>,
    pub examples: Vec<Example>,
    /// For a built-in, the highest scope that tunes it.
    pub scope: Scope,
    /// Where it was written, as `file:line`. Safe to print.
    pub origin: String,
}

/// When a rule has to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum At {
    /// In every change set.
    Write,
    /// When the work leaves the agent.
    Handover,
}

/// The decisions that a rule can give.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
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

impl Rule {
    /// With every optional key left out.
    pub fn new(id: &str, kind: Option<RuleKind>, scope: Scope) -> Self {
        Self {
            id: id.to_owned(),
            kind,
            paths: Vec::new(),
            except: Vec::new(),
            decision: None,
            at: None,
            why: None,
            instead: None,
            owners: Vec::new(),
            examples: Vec::new(),
            scope,
            origin: String::new(),
        }
    }

    pub fn waits_for_handover(&self) -> bool {
        self.at.unwrap_or_else(|| self.kind.as_ref().map_or(tuning::default_at(&self.id), RuleKind::default_at))
            == At::Handover
    }

    /// The scope is set when the rule's file is applied.
    fn read(table: &mut Table<'_>) -> Result<Self> {
        let id: Option<String> = table.get(("id", "Names the rule in findings; unique within a file."))?;
        let rule = Self {
            id: id.clone().unwrap_or_default(),
            kind: RuleKind::read(table)?,
            paths: table.globs(("paths", "Globs of the files that the rule covers; by default all."))?,
            except: table.globs(("except", "Globs of the files that it leaves alone."))?,
            decision: table.get::<Objection>(DECISION)?.map(Decision::from),
            at: table.get(("at", "When it has to hold: in every change, or when the work leaves the agent."))?,
            why: table.get(("why", "The reason, shown with each finding."))?,
            instead: table.get(("instead", "The way forward, shown with each finding."))?,
            owners: table.list(("owners", "Whom to ask."))?,
            examples: table.list(("examples", "Made-up changes, for `cofferdam rules test`."))?,
            scope: Scope::Project,
            origin: table.origin(HEADING),
        };
        table.refuse_other_keys(rule.kind.as_ref().map(RuleKind::name))?;
        rule.kind.iter().try_for_each(|kind| kind.check(table))?;
        if let Some(problem) = rule.examples.iter().find_map(Example::problem) {
            return Err(table.invalid("examples", &problem));
        }
        let problem = if id.is_some() { rule.problem() } else { Some("missing key `id`".into()) };
        problem.map_or(Ok(rule), |problem| Err(table.invalid(HEADING, &problem)))
    }

    fn problem(&self) -> Option<String> {
        let id = self.id.as_str();
        if id.is_empty() || !id.chars().all(|character| character.is_alphanumeric() || "-_./:".contains(character)) {
            return Some("a rule's `id` is made of letters, digits and `-_./:`".into());
        }
        let Some(kind) = &self.kind else { return tuning::problem(self) };
        if kind.command().is_some() && self.at == Some(At::Write) {
            return Some(format!(
                "the rule `{id}` can only hold at handover: no edit could land before its own test run"
            ));
        }
        let lacking = kind.lacking().or((kind.needs_paths() && self.paths.is_empty()).then_some("`paths`"));
        lacking.map(|keys| format!("the rule `{id}` needs {keys}"))
    }
}

pub(crate) fn read(file: &PolicyFile) -> Result<Vec<Rule>> {
    let (mut rules, mut lines) = (Vec::new(), BTreeMap::new());
    for written in &file.keys.rule {
        let mut table = Table::new(file, written);
        let rule = Rule::read(&mut table)?;
        if let Some(first) = lines.insert((rule.id.clone(), rule.kind.is_some()), table.line(HEADING)) {
            return Err(table.invalid(HEADING, &format!("the id `{}` is taken on line {first}", rule.id)));
        }
        rules.push(rule);
    }
    Ok(rules)
}

pub(crate) fn apply(written: &[Rule], rules: &mut Vec<Rule>, layer: &mut Layer<'_>) {
    for rule in written {
        if rule.kind.is_none() {
            tuning::apply(rule, rules, layer);
        } else if layer.may_tighten() {
            rules.push(Rule { scope: layer.scope, ..rule.clone() });
        }
    }
}
