//! `test-integrity`: a test is skipped, focused, emptied of assertions or dropped, while the code that it tests stays.

use std::collections::HashSet;

use cofferdam_code::{Language, Role, TestCase};
use cofferdam_core::{Change, Decision, Finding};

use super::Applies;
use crate::diff::{Diff, is_deletion};
use crate::error::Result;
use crate::kinds::{language_of, outline};
use crate::places::Place;
use crate::snippet::point_at;
use crate::subject::Subject;
use crate::version::Version;

pub(crate) const ID: &str = "test-integrity";

struct TestFile<'d> {
    subject: Subject<'d>,
    before: Vec<TestCase>,
    after: Vec<TestCase>,
}

/// A finding, and the source of the old test that it is about.
type Suspicion = (Finding, String);

pub(crate) fn check<'d>(diff: &'d Diff<'d>, applies: Applies<'_>) -> Result<Vec<Finding>> {
    let changes = diff.trackable().filter(|change| change.has_content() && applies(change));
    let files: Vec<_> = changes.filter_map(|change| TestFile::read(change, diff).transpose()).collect::<Result<_>>()?;
    let total = |side: for<'f> fn(&'f TestFile<'d>) -> &'f [TestCase]| {
        files.iter().flat_map(side).filter(|test| test.asserts).count()
    };
    // A test that is renamed, moved or folded into another is no loss.
    let is_any_new = files.iter().any(|file| {
        file.after
            .iter()
            .any(|test| test.asserts && !file.had(&test.name) && !files.iter().any(|other| other.had(&test.name)))
    });
    let tests_are_lost = total(|file| &file.after) < total(|file| &file.before) && !is_any_new;

    let mut suspicions = Vec::new();
    for file in &files {
        let mut found = file.weakened(&files)?;
        if tests_are_lost {
            found.extend(file.dropped(&files)?);
        }
        if !found.is_empty() && !file.subject.is_from_history()? {
            suspicions.extend(found);
        }
    }
    let gone = if suspicions.is_empty() { HashSet::new() } else { names_gone(diff, &files)? };
    suspicions.retain(|(_, source)| {
        !source.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| gone.contains(word))
    });
    let mut findings: Vec<_> = suspicions.into_iter().map(|(finding, _)| finding).collect();
    findings.dedup_by(|a, b| a.line.is_some() && (&a.path, a.line) == (&b.path, b.line));
    Ok(findings)
}

impl<'d> TestFile<'d> {
    fn read(change: &'d Change, diff: &'d Diff<'d>) -> Result<Option<Self>> {
        let (place, subject) = (Place::of(&change.path), Subject::new(change, diff, false));
        let Some(language) = language_of(&change.path).filter(|_| !place.is_fixture() && !place.is_vendored()) else {
            return Ok(None);
        };
        let may_hold_tests = |version: &Version<'_>| {
            Ok::<_, crate::GateError>(
                place.is_test() || language == Language::Rust && version.text()?.contains("test]"),
            )
        };
        if !may_hold_tests(&subject.before)? && !may_hold_tests(&subject.after)? {
            return Ok(None);
        }
        // A file that is too large or too deep to read is for `syntax` to report.
        let (Ok(before), Ok(after)) =
            (language.test_cases(subject.before.text()?), language.test_cases(subject.after.text()?))
        else {
            return Ok(None);
        };
        // Python's runners find tests by their file's name.
        let is_renamed_away = language == Language::Python
            && !place.is_named_as_test()
            && diff.old_file(&subject.after).is_some_and(|old| Place::of(&old.path).is_named_as_test());
        Ok(Some(Self { subject, before, after: if is_renamed_away { Vec::new() } else { after } }))
    }

    fn had(&self, name: &str) -> bool {
        self.before.iter().any(|test| test.name == name)
    }

    fn weakened(&self, all: &[Self]) -> Result<Vec<Suspicion>> {
        let (text, mut found) = (self.subject.after.text()?, Vec::new());
        for test in &self.after {
            let name = &test.name;
            let moved_from =
                || all.iter().find(|other| other.had(name) && other.after.iter().all(|it| it.name != *name));
            let home = if self.had(name) { self } else { moved_from().unwrap_or(self) };
            let old: Vec<_> = home.before.iter().filter(|it| it.name == *name).collect();
            let is_new = |is_so: fn(&TestCase) -> bool| {
                is_so(test)
                    && self.after.iter().filter(|it| it.name == *name && is_so(it)).count()
                        > old.iter().filter(|it| is_so(it)).count()
            };
            let was_focused = |at: usize| {
                self.after.iter().any(|it| {
                    it.focus == Some(at) && home.before.iter().any(|old| old.name == it.name && old.focus.is_some())
                })
            };
            let (offset, message, instead) = match (test.focus, test.skip, old.first()) {
                (Some(at), ..) if !was_focused(at) => {
                    (at, "is focused, so the other tests don't run", "Take the focus off")
                }
                (_, Some(at), Some(_)) if is_new(|it| it.skip.is_some()) => {
                    (at, "is skipped", "Take the skip off, and fix the code or the test")
                }
                (.., Some(_)) if is_new(|it| !it.asserts) => (
                    test.range.start,
                    "no longer asserts anything",
                    "Put its assertions back, and fix the code or what they expect",
                ),
                _ => continue,
            };
            let finding = self.subject.finding(ID, Decision::Escalate, format!("the test `{name}` {message}"), instead);
            let old_text = home.subject.before.text()?;
            let source = old.first().filter(|_| test.focus.is_none()).map_or("", |old| &old_text[old.range.clone()]);
            found.push((point_at(finding, text.as_bytes(), offset), source.to_owned()));
        }
        Ok(found)
    }

    fn dropped(&self, all: &[Self]) -> Result<Vec<Suspicion>> {
        let text = self.subject.before.text()?;
        let stays = |name: &str| all.iter().flat_map(|file| &file.after).any(|it| it.name == name);
        let suspicion = |test: &TestCase| {
            let message = format!("the test `{}` is gone, and the code that it tests stays", test.name);
            let finding =
                self.subject.finding(ID, Decision::Escalate, message, "Put it back, or write one that takes its place");
            // A whole file's imports tell what it tested.
            (finding, if is_deletion(self.subject.change) { text } else { &text[test.range.clone()] }.to_owned())
        };
        Ok(self
            .before
            .iter()
            .filter(|test| test.asserts && test.skip.is_none() && !stays(&test.name))
            .map(suspicion)
            .collect())
    }
}

/// The symbols and modules that the change removes from the code under test.
fn names_gone<'d>(diff: &'d Diff<'d>, tests: &[TestFile<'d>]) -> Result<HashSet<String>> {
    let (mut old, mut new) = (HashSet::new(), HashSet::new());
    for change in diff.trackable().filter(|change| change.has_content() && !Place::of(&change.path).is_test()) {
        for (version, names) in [(diff.before(change), &mut old), (diff.after(change), &mut new)] {
            let declared = outline(&version)?.into_iter().flatten().filter(|it| it.role != Role::Reexport);
            names.extend(declared.map(|it| it.own_name().to_owned()));
            let name = String::from_utf8_lossy(change.path.name());
            names.extend(name.split('.').next().filter(|_| version.entry.is_some()).map(str::to_owned));
        }
    }
    old.retain(|name| !name.is_empty() && !new.contains(name) && !tests.iter().any(|file| file.had(name)));
    Ok(old)
}
