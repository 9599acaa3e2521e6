//! Keeps a policy's rules in good order: what applies where, whether its examples hold, what it would have stopped.

use std::path::Path;
use std::slice;

use cofferdam_core::{Change, Decision, Finding, RepoPath, printable};
use cofferdam_gate::{Gate, Globs};
use cofferdam_policy::{Enforcement, Example, Policy, Rule};
use cofferdam_stage::Tree;
use cofferdam_stage::git::{Revisions, has_trackable_file};
use serde::Serialize;

use crate::{EngineError, Result, Workspace};

/// One rule, told to whoever is about to edit a file.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Guidance {
    pub rule: String,
    pub says: String,
    pub at_handover: bool,
    pub why: Option<String>,
    pub instead: Option<String>,
    pub owners: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ExampleOutcome {
    pub rule: String,
    pub origin: String,
    pub path: String,
    pub expected: Decision,
    pub got: Decision,
    pub findings: Vec<Finding>,
}

/// A commit of the past, and what today's policy says to it.
#[derive(Debug, Serialize)]
pub struct Replayed {
    pub commit: String,
    pub subject: String,
    pub findings: Vec<Finding>,
}

impl From<&Rule> for Guidance {
    fn from(rule: &Rule) -> Self {
        Self {
            rule: rule.id.clone(),
            says: rule.in_words(),
            at_handover: rule.waits_for_handover(),
            why: rule.why.clone(),
            instead: rule.instead.clone(),
            owners: rule.owners.clone(),
        }
    }
}

impl Workspace {
    /// `path` is absolute, and need not exist.
    pub fn rules_for(&self, path: &Path) -> Result<Vec<Guidance>> {
        let relative = self.layout.relative(path);
        if relative.components().any(|name| name == b"..") {
            return Err(EngineError::Refused(format!("{relative} is not in the workspace")));
        }
        // A folder stands for a file that would be put in it.
        let file = if path.is_dir() { relative.join("file") } else { relative };
        Ok(Gate::new(self.policy()?, &[])?.rules_for(&file).into_iter().map(Guidance::from).collect())
    }

    /// Fails on a rule that doesn't compile, and warns of each that matches no file.
    pub fn rule_warnings(&self) -> Result<Vec<String>> {
        let (gate, tree) = (Gate::new(self.policy()?, &[])?, Tree::open(&self.layout)?);
        let mut warnings = Vec::new();
        for (Rule { origin, id, .. }, paths) in gate.places_of_rules() {
            let mut warn = |about: String| {
                warnings.push(format!("warning: {origin}: the rule `{id}` matches no file: {}", printable(&about)));
            };
            if !self.has_file_under(&paths, &tree, RepoPath::clone)? {
                warn(paths.join(", "));
                continue;
            }
            // One of several may be for files yet to come, unless only its letter case is wrong.
            for glob in paths.iter().filter(|glob| paths.len() > 1 && !glob.starts_with('*')) {
                let lowered = |path: &RepoPath| RepoPath::new(path.to_str_lossy().to_lowercase());
                if !self.has_file_under(slice::from_ref(glob), &tree, RepoPath::clone)?
                    && self.has_file_under(&[glob.to_lowercase()], &tree, lowered)?
                {
                    warn(format!("{glob} has the wrong letter case"));
                }
            }
        }
        Ok(warnings)
    }

    fn has_file_under(&self, globs: &[String], tree: &Tree, spelt: fn(&RepoPath) -> RepoPath) -> Result<bool> {
        let globs = Globs::new(globs)?;
        Ok(has_trackable_file(
            &self.layout,
            tree,
            |it| globs.may_match_below(&spelt(it)),
            |it| globs.matches(&spelt(it)),
        )?)
    }

    /// Judges each example by its own rule alone, as a change to this workspace.
    pub fn test_rules(&self) -> Result<Vec<ExampleOutcome>> {
        let (tree, mut outcomes) = (Tree::open(&self.layout)?, Vec::new());
        for rule in &self.policy()?.rules {
            let policy = Policy { rules: vec![rule.clone()], ..Policy::default() };
            for example in &rule.examples {
                let mut findings = self.verdict_on(&policy, self.changes_of(example)?, &tree)?.findings;
                findings.retain(|finding| finding.rule == rule.id);
                let got = findings.iter().map(|finding| finding.decision).max().unwrap_or(Decision::Allow);
                let (rule, origin, path) = (rule.id.clone(), rule.origin.clone(), example.path.clone());
                outcomes.push(ExampleOutcome { rule, origin, path, expected: example.expect, got, findings });
            }
        }
        Ok(outcomes)
    }

    /// `range` is `OLD..NEW`, or `OLD` for all since then. Rules that need a command to be run are left out.
    pub fn replay_rules(&self, range: &str) -> Result<Vec<Replayed>> {
        let (old, new) = range.split_once("..").unwrap_or((range, ""));
        let [old, new] = [old, new].map(|revision| if revision.is_empty() { "HEAD" } else { revision });
        let mut policy = Policy { enforcement: Enforcement::Enforce, ..self.policy()?.clone() };
        policy.rules.retain(|rule| rule.kind.as_ref().is_none_or(|kind| kind.command().is_none()));
        let (revisions, scratch) = (Revisions::open(&self.layout, &self.store)?, self.scratch()?);
        let replay = |commit: cofferdam_stage::Result<cofferdam_core::Commit>| {
            let commit = commit?;
            revisions.check_out(&commit.id, &scratch.tree)?;
            let findings = self.verdict_on(&policy, commit.changes, &scratch.tree)?.findings;
            Ok(Replayed { commit: commit.id, subject: cofferdam_gate::redact(&commit.subject).into_owned(), findings })
        };
        revisions.commits(old, new)?.map(replay).collect()
    }

    fn changes_of(&self, example: &Example) -> Result<Vec<Change>> {
        let entry = |text: Option<&String>| text.map(|text| self.store.put_file(text.as_bytes(), 0o644)).transpose();
        let change = |path: &str, before, after| Ok(Change::new(path.into(), entry(before)?, entry(after)?));
        let others = example.with.iter().map(|(path, text)| change(path, None, Some(text)));
        let mut changes = others
            .chain([change(&example.path, example.before.as_ref(), example.after.as_ref())])
            .collect::<Result<Vec<_>>>()?;
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }
}

/// The JSON Schema of a policy file.
pub fn policy_schema() -> serde_json::Value {
    cofferdam_policy::schema(cofferdam_gate::catalogue())
}
