//! `owners`: a change to an owned path needs its owners' review.

use std::collections::BTreeMap;

use cofferdam_core::{Decision, Finding, RepoPath, count};
use cofferdam_policy::{At, Kind, PolicyError, Rule, Table};

use super::{Check, Compile, PolicyRule};
use crate::codeowners::{CodeOwners, PLACES};
use crate::diff::Diff;
use crate::error::Result;
use crate::subject::Subject;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Owners;

impl Kind for Owners {
    const NAME: &'static str = "owners";
    const ABOUT: &'static str = "A change needs a review by its CODEOWNERS. Escalates at handover.";
    const AT: At = At::Handover;

    fn read(_: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self)
    }

    fn in_words(&self, _: &Rule) -> String {
        "A change needs a review by the file's owners".into()
    }
}

impl Compile for Owners {
    fn compile(&self) -> Result<impl Check> {
        Ok(Self)
    }
}

impl Check for Owners {
    /// One finding for each set of owners.
    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let changes = rule.changes(diff);
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let file = CodeOwners::before(diff)?;
        let mut owned: BTreeMap<&[String], Vec<&RepoPath>> = BTreeMap::new();
        for change in changes {
            let owners = Some(file.of(&change.path)).filter(|it| !it.is_empty()).unwrap_or(&rule.rule.owners);
            if !owners.is_empty() && !Subject::new(change, diff, false).needs_no_review()? {
                owned.entry(owners).or_default().push(&change.path);
            }
        }
        let finding = |(owners, paths): (&[String], Vec<&RepoPath>)| {
            let (first, reviewers) = (paths[0], owners.join(" or "));
            let message = match paths.len() as u64 - 1 {
                0 => format!("{first} needs a review by {reviewers}"),
                more => format!("{first} and {} need a review by {reviewers}", count(more, "other file")),
            };
            let instead = format!("Ask {reviewers} to approve, or leave their files as they were");
            Finding {
                path: Some(first.clone()),
                owners: owners.to_vec(),
                ..Finding::new(rule.id(), Decision::Escalate, message, instead)
            }
        };
        Ok(owned.into_iter().map(finding).collect())
    }

    fn places(&self, rule: &PolicyRule<'_>) -> Vec<Vec<String>> {
        Vec::from_iter(rule.rule.owners.is_empty().then(|| PLACES.map(str::to_owned).into()))
    }
}
