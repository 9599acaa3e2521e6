//! What a language's module has to say about it, and the questions that this answers.

use std::fmt;

use crate::grammar::Grammar;
use crate::graph::Family;
use crate::{Language, Limit, MAX_BYTES, Problem, Symbol};

/// Gives `None` for text that does not parse. It runs isolated, and only on text that has passed the check.
pub(crate) type ReadSymbols = fn(&str, Language) -> Option<Vec<Symbol>>;

pub(crate) struct Profile {
    pub title: &'static str,
    pub claims: fn(&FileName<'_>) -> bool,
    /// Finds the first syntax error, within the [limits](crate::limits).
    pub check: fn(&str, Language) -> Result<(), Problem>,
    /// For `pattern` rules and `test-integrity`.
    pub grammar: Option<Grammar>,
    /// What a `pattern` rule may call it, the usual name first.
    pub names: &'static [&'static str],
    /// The languages whose files such a rule searches too.
    pub dialects: &'static [Language],
    /// For the rules about symbols.
    pub symbols: Option<ReadSymbols>,
    /// For the rules about imports.
    pub family: Option<Family>,
}

impl Profile {
    /// With no more than a syntax check.
    pub const fn new(
        title: &'static str,
        claims: fn(&FileName<'_>) -> bool,
        check: fn(&str, Language) -> Result<(), Problem>,
    ) -> Self {
        Self { title, claims, check, grammar: None, names: &[], dialects: &[], symbols: None, family: None }
    }
}

pub(crate) struct FileName<'a> {
    pub path: &'a str,
    pub stem: &'a str,
    /// What follows the last dot.
    pub ending: &'a str,
}

impl Language {
    /// The language of the file at `path`, which has `/` between names.
    pub fn of(path: &str) -> Option<Self> {
        let (stem, ending) = path.rsplit('/').next()?.rsplit_once('.')?;
        Self::ALL.into_iter().find(|language| (language.profile().claims)(&FileName { path, stem, ending }))
    }

    /// The language that a `pattern` rule means by `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|language| language.profile().names.contains(&name))
    }

    /// The usual name of each that a `pattern` rule can search.
    pub fn names() -> Vec<&'static str> {
        Self::ALL.into_iter().filter_map(|language| language.profile().names.first().copied()).collect()
    }

    /// Finds the first syntax error. Text in a dialect that the parser doesn't know, such as Flow, passes.
    pub fn check(self, text: &str) -> Result<(), Problem> {
        if text.len() as u64 > MAX_BYTES {
            return Err(Limit::Size.into());
        }
        if text.trim().is_empty() {
            return Ok(());
        }
        (self.profile().check)(text, self)
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.profile().title)
    }
}
