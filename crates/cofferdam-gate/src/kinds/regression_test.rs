//! `regression-test`: the new tests fail without the fix, and pass with it.

use cofferdam_core::{Change, Decision, Entry, Finding, Trial};

use super::evidence::{RUN_WHAT_IS_MISSING, must_pass, trial};
use super::{Check, PolicyRule};
use crate::Globs;
use crate::diff::Diff;
use crate::error::Result;
use crate::places::Place;

pub(super) struct RegressionTest<'p> {
    pub command: &'p str,
    pub tests: Globs,
    pub tests_as_written: &'p [String],
}

impl RegressionTest<'_> {
    fn is_fix(&self, rule: &PolicyRule<'_>, change: &Change) -> bool {
        rule.covers(&change.path) && !self.tests.matches(&change.path) && !Place::of(&change.path).is_prose()
    }

    fn has_test(&self, diff: &Diff<'_>) -> bool {
        diff.trackable()
            .any(|change| self.tests.matches(&change.path) && matches!(change.after, Some(Entry::File { .. })))
    }
}

impl Check for RegressionTest<'_> {
    /// With the fix, then without it.
    fn trials(&self, rule: &PolicyRule<'_>, diff: &Diff<'_>) -> Vec<Trial> {
        if !self.has_test(diff) || !rule.changes(diff).iter().any(|change| self.is_fix(rule, change)) {
            return Vec::new();
        }
        vec![trial(self.command, diff, |_| false), trial(self.command, diff, |change| self.is_fix(rule, change))]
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
