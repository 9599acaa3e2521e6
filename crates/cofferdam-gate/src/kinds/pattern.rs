//! `pattern`: a shape of code that is not allowed here.

use cofferdam_code::{CodePattern, Language, without_layout};
use cofferdam_core::{Decision, Finding, RepoPath};
use cofferdam_policy::{Kind, Located, PolicyError, Rule, Table};

use super::{Check, Compile, PolicyRule, language_of, unreadable};
use crate::GateError;
use crate::diff::Diff;
use crate::error::Result;
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::version::{Version, fingerprint, written_lines};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub language: Language,
    pub pattern: Located,
}

impl Kind for Pattern {
    const NAME: &'static str = "pattern";
    const ABOUT: &'static str = "This shape of code is not allowed here. Blocks.";

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        let language =
            table.choice(("language", "The language of the files to search."), Language::names(), Language::named);
        let pattern = table.located(("pattern", "One piece of code, in ast-grep's syntax."));
        Ok(Self {
            language: language?.ok_or_else(|| table.missing("language"))?,
            pattern: pattern?.ok_or_else(|| table.missing("pattern"))?,
        })
    }

    fn in_words(&self, _: &Rule) -> String {
        format!("Do not write `{}`", self.pattern.text.trim())
    }
}

impl Compile for Pattern {
    fn compile(&self) -> Result<impl Check> {
        let Self { language, pattern } = self;
        let compiled =
            CodePattern::new(*language, &pattern.text).map_err(|cause| GateError::key(pattern, "pattern", cause))?;
        Ok(Shape { written: pattern.text.trim(), compiled })
    }
}

struct Shape<'p> {
    written: &'p str,
    compiled: CodePattern,
}

impl Shape<'_> {
    /// The old matches that the change takes away, each with its place. One that is moved or edited is among them.
    fn gone(&self, rule: &PolicyRule<'_>, diff: &Diff<'_>) -> Result<Vec<Violation<[u64; 2]>>> {
        let mut gone = Vec::new();
        for change in rule.changes(diff) {
            let (before, mut kept) = (diff.before(change), self.matches(rule, &diff.after(change))?);
            for Violation { identity, detail } in self.matches(rule, &before)? {
                match kept.iter().position(|it| it.identity == identity) {
                    Some(at) => _ = kept.swap_remove(at),
                    None => gone.push(Violation { identity, detail: place_of(&change.path, before.text()?, detail) }),
                }
            }
        }
        Ok(gone)
    }

    /// None where the rule doesn't hold, so that code from there is new wherever it goes.
    fn matches(&self, rule: &PolicyRule<'_>, version: &Version<'_>) -> Result<Vec<Violation<usize>>> {
        if !rule.covers(version.path) {
            return Ok(Vec::new());
        }
        let (Some(language), text) = (language_of(version.path), version.text()?) else { return Ok(Vec::new()) };
        let found = self.compiled.find(language, text).map_err(|cause| unreadable(version.path, &cause))?;
        let violation = |range: std::ops::Range<usize>| Violation {
            detail: range.start,
            identity: fingerprint(without_layout(&text[range])),
        };
        Ok(found.into_iter().map(violation).collect())
    }
}

impl Check for Shape<'_> {
    fn reads(&self, path: &RepoPath) -> bool {
        language_of(path).is_some_and(|language| self.compiled.reads(language))
    }

    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        if !subject.has_new_content() || !self.reads(subject.path()) {
            return Ok(Vec::new());
        }
        let mut offsets = subject.introduced(|version| self.matches(rule, version))?;
        if !offsets.is_empty() {
            let (mut gone, text) = (self.gone(rule, subject.diff)?, subject.after.text()?);
            let now = self.matches(rule, &subject.after)?;
            offsets.retain(|&offset| {
                let identity = now.iter().find(|it| it.detail == offset).map(|it| it.identity);
                let place = place_of(subject.path(), text, offset);
                let forerunner = gone
                    .iter()
                    .position(|old| Some(old.identity) == identity || old.detail.iter().any(|it| place.contains(it)));
                forerunner.map(|at| gone.swap_remove(at)).is_none()
            });
        }
        let instead = match &rule.rule.except[..] {
            [] => "Write this another way".to_owned(),
            places => format!("Write this another way, or put it in {}", places.join(" or ")),
        };
        let text = subject.after.text()?;
        let finding =
            subject.finding(rule.id(), Decision::Block, format!("`{}` is not allowed here", self.written), &instead);
        Ok(offsets.into_iter().map(|offset| point_at(finding.clone(), text.as_bytes(), offset)).collect())
    }
}

/// Two names for a place in a file: the last line of code before it, which an edit further up leaves alone, and its
/// line's number, which a renaming does.
fn place_of(path: &RepoPath, text: &str, offset: usize) -> [u64; 2] {
    let above = &text[..offset];
    [fingerprint((path, written_lines(above).last())), fingerprint((path, above.matches('\n').count()))]
}
