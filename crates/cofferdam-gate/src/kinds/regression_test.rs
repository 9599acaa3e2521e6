//! `regression-test`: the new tests fail without the fix, and pass with it.

use cofferdam_core::{Change, Decision, Entry, Finding, Trial};
use cofferdam_policy::{At, Glob, Kind, PolicyError, Rule, Table};

use super::evidence::{RUN_WHAT_IS_MISSING, must_pass, read_command, trial};
use super::{Check, Compile, PolicyRule};
use crate::Globs;
use crate::diff::Diff;
use crate::error::Result;
use crate::places::Place;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct RegressionTest {
    command: String,
    /// Globs.
    tests: Vec<String>,
}

impl Kind for RegressionTest {
    const NAME: &'static str = "regression-test";
    const ABOUT: &'static str = "The new tests fail without the fix, and pass with it. Blocks at handover.";
    const AT: At = At::Handover;

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        let (command, tests) = (read_command(table), table.some(("tests", "Globs of the test files.")));
        Ok(Self { command: command?, tests: tests?.into_iter().map(|Glob(text)| text).collect() })
    }

    fn in_words(&self, _: &Rule) -> String {
        format!("A fix comes with a test in {} that makes `{}` fail without it", self.tests.join(" or "), self.command)
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }
}

impl Compile for RegressionTest {
    fn compile(&self) -> Result<impl Check> {
        Ok(Reproduced { command: &self.command, tests: Globs::new(&self.tests)?, tests_as_written: &self.tests })
    }
}

struct Reproduced<'p> {
    command: &'p str,
    tests: Globs,
    tests_as_written: &'p [String],
}

impl Reproduced<'_> {
    fn is_fix(&self, rule: &PolicyRule<'_>, change: &Change) -> bool {
        rule.covers(&change.path) && !self.tests.matches(&change.path) && !Place::of(&change.path).is_prose()
    }

    fn has_test(&self, diff: &Diff<'_>) -> bool {
        diff.trackable()
            .any(|change| self.tests.matches(&change.path) && matches!(change.after, Some(Entry::File { .. })))
    }
}

impl Check for Reproduced<'_> {
    /// With the fix, then without it.
    fn trials(&self, rule: &PolicyRule<'_>, diff: &Diff<'_>) -> Vec<Trial> {
        if !self.has_test(diff) || !rule.changes(diff).iter().any(|change| self.is_fix(rule, change)) {
            return Vec::new();
        }
        let without_fix = trial(self.command, diff, |change| self.is_fix(rule, change));
        vec![trial(self.command, diff, |_| false), Trial { should_fail: true, ..without_fix }]
    }

    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let Some(fix) = rule.changes(diff).into_iter().find(|change| self.is_fix(rule, change)) else {
            return Ok(Vec::new());
        };
        let (command, tests) = (self.command, self.tests_as_written.join(" or "));
        let block = |message: String, instead: String| {
            Ok(vec![Finding {
                path: Some(fix.path.clone()),
                ..Finding::new(rule.id(), Decision::Block, message, instead)
            }])
        };
        let [with_fix, without_fix] = &self.trials(rule, diff)[..] else {
            return block(
                format!("{} changes, and no test does", fix.path),
                format!("Add a test to {tests} that fails without this change"),
            );
        };
        if let Some(finding) = must_pass(rule, with_fix, diff)? {
            return Ok(vec![finding]);
        }
        match diff.facts.trial_status(without_fix)? {
            Some(0) => block(
                format!("`{command}` passes without the fix too, so no test shows the bug"),
                format!("Make a test in {tests} use the input that went wrong"),
            ),
            Some(_) => Ok(Vec::new()),
            None => block(
                format!("`{command}` has not run with the new tests and without the fix"),
                format!("Run {RUN_WHAT_IS_MISSING}"),
            ),
        }
    }
}
