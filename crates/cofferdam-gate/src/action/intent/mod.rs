//! Whether the user's own message asks for an action: it names that action and its target, and rules out neither.

mod clauses;

use cofferdam_shell::{Word, listed};

use self::clauses::Clause;
use super::Site;
use super::concern::{Concern, Target};
use super::pattern::{any_of, parts};
use super::site::{below, split_fixed};

const PRONOUNS: &str = "it its them that those these both there one";
const ALL_WORK: &str =
    "all every everything uncommitted unstaged untracked local working tree changes edits work hard head scratch";
const WELL_KNOWN_BRANCHES: &str = "main master trunk develop";
/// Before a folder, these mean some of what is in it.
const WITHIN: &str = "in under from inside within below";
/// Only the end of a long conversation is read.
const MAX_CLAUSES: usize = 400;

pub(super) struct Request<'s> {
    clauses: Vec<Clause>,
    site: &'s Site,
}

impl<'s> Request<'s> {
    pub fn new(message: &str, site: &'s Site) -> Self {
        let mut clauses = clauses::split(message);
        clauses.drain(..clauses.len().saturating_sub(MAX_CLAUSES));
        Self { clauses, site }
    }

    /// The last word on the matter holds.
    pub fn asks_for(&self, concern: &Concern) -> bool {
        let names_action = |words: &[String]| concern.asked_by.is_none_or(|phrases| has_phrase(phrases, words));
        let mut is_asked = false;
        for (place, clause) in self.clauses.iter().enumerate() {
            if clause.is_request && names_action(&clause.words) {
                let words = self.with_antecedent(place);
                is_asked |= concern.targets.iter().all(|target| self.names(target, &words, &clause.negated));
            }
            let spares_target = concern.targets.iter().any(|target| self.spares(target, &clause.negated));
            let forbids_all = concern.asked_by.is_some()
                && names_action(&clause.negated)
                && !clause.negated.iter().any(|word| is_name(word));
            is_asked &= !spares_target && !forbids_all;
        }
        is_asked
    }

    /// "We're done with X. Delete it" names X.
    fn with_antecedent(&self, place: usize) -> Vec<String> {
        let own = &self.clauses[place].words;
        let refers_back = !own.iter().any(|word| is_name(word)) && own.iter().any(|word| listed(PRONOUNS, word));
        let first = if refers_back { place.saturating_sub(3) } else { place };
        self.clauses[first..=place].iter().flat_map(|clause| clause.words.clone()).collect()
    }

    fn names(&self, target: &Target, words: &[String], negated: &[String]) -> bool {
        match target {
            Target::Path(path) => self.names_path(path, words),
            Target::Named(names) => names.iter().any(|name| has_name(name, words)),
            Target::Phrase(phrases) => {
                has_phrase(phrases, words) || (phrases.contains("without") && has_phrase(phrases, negated))
            }
            Target::Branch { name, is_current } => {
                let is_branch = |word: &String| word.contains('/') || listed(WELL_KNOWN_BRANCHES, word);
                has_name(name, words) || (*is_current && !words.iter().any(is_branch))
            }
            Target::Number(number) => has_name(number, words) || !words.iter().any(|word| word.parse::<u64>().is_ok()),
            Target::Work(files)
                if words.iter().any(|word| is_path(word)) || files.iter().any(|file| self.names_file(file, words)) =>
            {
                files.iter().all(|file| self.names_file(file, words))
            }
            Target::Work(_) => words.iter().any(|word| listed(ALL_WORK, word) || word.starts_with("origin/")),
        }
    }

    fn spares(&self, target: &Target, negated: &[String]) -> bool {
        match target {
            Target::Path(path) => {
                let fixed = split_fixed(path).0.to_lowercase();
                negated
                    .iter()
                    .map(|word| self.as_path(word))
                    .any(|kept| below(&kept, &fixed).or(below(&fixed, &kept)).is_some())
            }
            Target::Named(names) => names.iter().any(|name| has_name(name, negated)),
            Target::Branch { name, .. } | Target::Number(name) => has_name(name, negated),
            Target::Phrase(phrases) => !phrases.contains("without") && has_phrase(phrases, negated),
            Target::Work(files) => {
                files.iter().any(|file| self.names_file(file, negated)) || has_phrase("changes edits work", negated)
            }
        }
    }

    fn as_path(&self, word: &str) -> String {
        let Site { home, folder, .. } = self.site;
        let word = ["~", "$home"]
            .iter()
            .find_map(|start| Some(format!("{home}{}", word.strip_prefix(start)?)))
            .unwrap_or_else(|| word.to_owned());
        Word::literal(word).resolve(&Word::literal(folder)).text.to_lowercase()
    }

    fn names_file(&self, file: &str, words: &[String]) -> bool {
        let path = format!("{}/{file}", self.site.workspace).to_lowercase();
        words
            .iter()
            .filter(|word| !word.is_empty())
            .any(|word| below(&path, &self.as_path(word)).is_some() || path.ends_with(&format!("/{word}")))
    }

    fn names_path(&self, path: &Word, words: &[String]) -> bool {
        if !path.is_known() {
            return path.variables.iter().any(|name| has_name(name, words));
        }
        let (fixed, pattern) = split_fixed(path);
        let (fixed, whole) = (fixed.to_lowercase(), path.text.to_lowercase());
        words.iter().enumerate().filter(|(_, word)| !word.is_empty()).any(|(place, word)| {
            // "My Downloads folder" is in the home folder.
            let named = [self.as_path(word), self.as_path(&format!("~/{word}"))];
            let is_partial = words[place.saturating_sub(2)..place].iter().any(|word| listed(WITHIN, word));
            let kind: Vec<_> = parts(if pattern.is_empty() { path.name() } else { pattern }).collect();
            let is_that_part = |folder: &String| {
                let is_everything = has_phrase("everything contents all+files", &words[..place])
                    && !words[..place].iter().any(|word| is_path(word));
                let is_kind = !kind.is_empty()
                    && kind.iter().all(|part| has_name(part, words) || has_name(&format!("{part}s"), words));
                is_everything || (whole != *folder && is_kind)
            };
            named.iter().any(|named| {
                *named == whole && !is_partial
                    || (below(&fixed, named).is_some()
                        && (is_path(word) || fixed == *named)
                        && (!is_partial || is_that_part(named)))
            })
        })
    }
}

fn is_path(word: &str) -> bool {
    word.contains(['/', '.']) && !word.starts_with("origin/")
}

/// Whether a word looks like the name of something, as opposed to plain English.
fn is_name(word: &str) -> bool {
    is_path(word)
        || word.contains(|c: char| c.is_ascii_digit() || c == '_')
        || listed(WELL_KNOWN_BRANCHES, word)
        || listed("staging prod production", word)
}

fn has_name(name: &str, words: &[String]) -> bool {
    let name = name.to_lowercase();
    let is_it = |word: &String| {
        *word == name
            || word.split(['/', ':', '=', '@', '$', '{', '}']).any(|part| part == name)
            || word.strip_prefix(['.', '*']).is_some_and(|rest| rest.trim_start_matches('.') == name)
    };
    !name.is_empty() && words.iter().any(is_it)
}

fn has_phrase(phrases: &str, words: &[String]) -> bool {
    let has = |wanted: &str| {
        words.iter().any(|word| {
            any_of(wanted, word) || (!is_path(word) && word.split(['-', ':', '=']).any(|part| any_of(wanted, part)))
        })
    };
    phrases.split_ascii_whitespace().any(|phrase| phrase.split('+').all(has))
}
