//! `header`: a new file carries the team's header, and no file gains a foreign licence.

use cofferdam_code::STAND_IN_LETTER;
use cofferdam_core::{Decision, Finding};
use cofferdam_policy::{Kind, Located, PolicyError, Rule, Table};

use super::licenses::{self, Licenses};
use super::{Check, Compile, PolicyRule, sentences};
use crate::diff::is_deletion;
use crate::error::Result;
use crate::places::{Place, says_generated};
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::version::{Version, fingerprint, lines_with_offsets};

/// How far down a header may start.
const TOP_LINES: usize = 30;
#[rustfmt::skip]
const SOURCE: [&str; 29] = [
    "c", "cc", "cjs", "cpp", "cs", "cts", "dart", "go", "h", "hpp", "java", "js", "jsx", "kt", "mjs", "mts", "php",
    "proto", "py", "pyi", "rb", "rs", "scala", "sh", "svelte", "swift", "ts", "tsx", "vue",
];
/// Words of a licence's usual notice, and how its identifiers start.
const NOTICES: [(&str, &str); 8] = [
    ("gnu affero general public", "AGPL"),
    ("gnu lesser general public", "LGPL"),
    ("gnu general public", "GPL"),
    ("mozilla public license", "MPL"),
    ("eclipse public license", "EPL"),
    ("licensed under the apache license", "Apache"),
    ("permission is hereby granted, free of charge", "MIT"),
    ("redistribution and use in source and binary forms", "BSD"),
];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Header {
    text: Option<String>,
    licenses: Vec<Located>,
}

impl Kind for Header {
    const NAME: &'static str = "header";
    const ABOUT: &'static str = "New files carry the header, and no foreign licence comes in. Blocks.";

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self {
            text: table.get(("text", "What a new source file has in its first 30 lines."))?,
            licenses: table.located_list(licenses::KEY)?,
        })
    }

    fn in_words(&self, _: &Rule) -> String {
        sentences([
            ("A new file starts with:", self.text.as_deref().unwrap_or_default().trim()),
            ("Allowed licences:", &licenses::listed(&self.licenses)),
        ])
    }

    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<(), PolicyError> {
        table.require(rule, "`text` or `licenses`", self.text.is_some() || !self.licenses.is_empty())
    }
}

impl Compile for Header {
    fn compile(&self) -> Result<impl Check> {
        Ok(Headed { text: self.text.as_deref(), licenses: Licenses::new(&self.licenses)? })
    }
}

struct Headed<'p> {
    text: Option<&'p str>,
    licenses: Option<Licenses<'p>>,
}

impl Check for Headed<'_> {
    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        if !subject.has_new_content() {
            return Ok(findings);
        }
        if let Some(header) = self.text
            && lacks_header(header, rule, subject)?
        {
            let year = if header.contains("{year}") { " and with the year filled in" } else { "" };
            let instead = format!("Start the file with these very words, as a comment{year}: {}", header.trim());
            let finding = subject.finding(rule.id(), Decision::Block, "the new file lacks the header", &instead);
            findings.push(Finding { line: Some(1), ..finding });
        }
        if let Some(licenses) = &self.licenses {
            for (offset, license) in subject.introduced(|version| foreign(licenses, version))? {
                let instead =
                    format!("Leave this code out and write your own: the licences allowed are {}", licenses.list());
                let finding = subject.finding(
                    rule.id(),
                    Decision::Block,
                    format!("this brings in code under {license}"),
                    &instead,
                );
                findings.push(point_at(finding, subject.after.text()?.as_bytes(), offset));
            }
        }
        Ok(findings)
    }
}

fn lacks_header(header: &str, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<bool> {
    let (place, text) = (Place::of(subject.path()), subject.after.text()?);
    let extension = place.name().rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_asked_for = rule.rule.paths.iter().any(|glob| glob.ends_with(&format!(".{extension}")));
    let is_foreign = place.is_vendored() || place.is_generated() || place.is_fixture() || says_generated(text);
    let wanted = words(header);
    let has_it = |text: &str| {
        let end = lines_with_offsets(text).nth(TOP_LINES + header.lines().count()).map_or(text.len(), |(at, _)| at);
        words(&text[..end]).contains(&wanted)
    };
    if subject.before.entry.is_some()
        || !(is_asked_for || SOURCE.contains(&extension))
        || is_foreign
        || text.trim().is_empty()
        || has_it(text)
    {
        return Ok(false);
    }
    let is_moved = subject.origin()?.is_some_and(is_deletion);
    Ok(!is_moved && !subject.is_from_history()?)
}

/// Without comment marks, line breaks and years, so that a header is the same in any language and at any time.
fn words(text: &str) -> String {
    let is_year = |word: &str| word.len() == 4 && word.parse().is_ok_and(|year: u16| (1970..2200).contains(&year));
    let text = text.replace("{year}", "").replace(STAND_IN_LETTER, " ");
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && !is_year(word));
    words.flat_map(|word| [word, " "]).collect()
}

/// The licences that comments state, anywhere in the file, and that are not allowed.
fn foreign(licenses: &Licenses<'_>, version: &Version<'_>) -> Result<Vec<Violation<(usize, String)>>> {
    let place = Place::of(version.path);
    let is_license_file =
        ["license", "licence", "copying"].iter().any(|name| place.name().split(['.', '-']).next() == Some(name));
    let mut found: Vec<Violation<(usize, String)>> = Vec::new();
    for (offset, line) in lines_with_offsets(version.text()?) {
        let is_comment =
            ["#", "//", "/*", "*", "--", ";", "<!--"].iter().any(|mark| line.trim_start().starts_with(mark));
        if !is_license_file && (!is_comment || place.is_prose()) {
            continue;
        }
        let license = match line.split_once("SPDX-License-Identifier:") {
            Some((_, rest)) => Some(rest.trim().trim_end_matches(['*', '/', '-', '>', ' ']))
                .filter(|it| licenses.allow(it) == Some(false)),
            None => {
                let line = line.to_ascii_lowercase();
                NOTICES
                    .iter()
                    .find(|(words, _)| line.contains(words))
                    .map(|&(_, id)| id)
                    .filter(|id| !licenses.allow_any(id))
            }
        };
        if let Some(license) = license.filter(|it| found.iter().all(|known| known.detail.1 != *it)) {
            found.push(Violation { identity: fingerprint(license), detail: (offset, license.to_owned()) });
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_header_in_latin_1_has_the_same_words() {
        let saved = cofferdam_code::decode(b"# \xa9 2026 Soci\xe9t\xe9");
        assert_eq!(super::words(&saved), super::words("© {year} Société"));
    }
}
