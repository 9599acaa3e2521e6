//! `[[rule]]`

mod catalogue;
mod example;
mod schema;
mod table;
mod tuning;

use std::collections::BTreeMap;

use cofferdam_core::Decision;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::catalogue::{BuiltIn, Catalogue, Kind, KindReader, RuleKind};
pub use self::example::Example;
pub(crate) use self::schema::schema;
use self::table::HEADING;
pub(crate) use self::table::Written;
pub use self::table::{Key, Located, Table};
use crate::file::PolicyFile;
use crate::layer::Layer;
use crate::{Result, Scope};

const KIND: Key = ("kind", "Left out, the rule tunes the built-in that `id` names.");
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
    /// That of its kind, or of the built-in.
    pub default_at: At,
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
    pub fn new(id: &str, kind: RuleKind, scope: Scope) -> Self {
        Self::bare(id, kind.at, Some(kind), scope)
    }

    /// An entry that leaves the built-in as it is.
    pub fn untuned(built_in: &BuiltIn, scope: Scope) -> Self {
        Self::bare(built_in.id, built_in.at, None, scope)
    }

    fn bare(id: &str, default_at: At, kind: Option<RuleKind>, scope: Scope) -> Self {
        Self {
            id: id.to_owned(),
            default_at,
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
        self.at.unwrap_or(self.default_at) == At::Handover
    }

    /// Says what it asks for, to someone who has not read the policy.
    pub fn in_words(&self) -> String {
        self.kind.as_ref().map_or_else(|| format!("The built-in `{}` holds", self.id), |kind| kind.keys.in_words(self))
    }

    /// The scope is set when the rule's file is applied.
    fn read(table: &mut Table<'_>, catalogue: &Catalogue) -> Result<Self> {
        let id: Option<String> = table.get(("id", "Names the rule in findings; unique within a file."))?;
        let names = catalogue.kinds.iter().map(|kind| kind.name).collect();
        let reader = table.choice(KIND, names, |name| catalogue.kind(name))?;
        let kind = reader.map(|reader| (reader.read)(table)).transpose()?;
        let tuned = id.as_ref().and_then(|id| catalogue.built_in(id));
        let rule = Self {
            id: id.clone().unwrap_or_default(),
            default_at: kind.as_ref().map(|kind| kind.at).or(tuned.map(|built_in| built_in.at)).unwrap_or(At::Write),
            kind,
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
        if let Some(problem) = rule.examples.iter().find_map(Example::problem) {
            return Err(table.invalid("examples", &problem));
        }
        let problem = if id.is_some() { rule.problem(catalogue) } else { Some("missing key `id`".into()) };
        if let Some(problem) = problem {
            return Err(table.invalid(HEADING, &problem));
        }
        rule.kind.iter().try_for_each(|kind| kind.keys.validate(&rule, table))?;
        Ok(rule)
    }

    fn problem(&self, catalogue: &Catalogue) -> Option<String> {
        let id = self.id.as_str();
        if id.is_empty() || !id.chars().all(|character| character.is_alphanumeric() || "-_./:".contains(character)) {
            return Some("a rule's `id` is made of letters, digits and `-_./:`".into());
        }
        let Some(kind) = &self.kind else { return tuning::problem(self, catalogue) };
        (kind.command().is_some() && self.at == Some(At::Write))
            .then(|| format!("the rule `{id}` can only hold at handover: no edit could land before its own test run"))
    }
}

pub(crate) fn read(file: &PolicyFile, catalogue: &Catalogue) -> Result<Vec<Rule>> {
    let (mut rules, mut lines) = (Vec::new(), BTreeMap::new());
    for written in &file.keys.rule {
        let mut table = Table::new(file, written);
        let rule = Rule::read(&mut table, catalogue)?;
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
