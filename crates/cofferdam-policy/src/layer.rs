use std::fmt;

use cofferdam_core::printable;

use crate::Sources;
use crate::file::Keys;

/// Whose file an entry comes from, highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Managed,
    User,
    Project,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Managed => "managed",
            Self::User => "user",
            Self::Project => "project",
        })
    }
}

/// An entry, and whose file it comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scoped<T> {
    pub value: T,
    pub scope: Scope,
}

/// Which of a file's entries take effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Take {
    All,
    Tightening,
    Loosening,
}

/// One file being laid over the policy so far. A section asks it about each entry.
pub(crate) struct Layer<'a> {
    pub sources: &'a Sources<'a>,
    pub scope: Scope,
    /// What the managed file says; empty while that file is itself applied.
    pub managed: &'a Keys,
    take: Take,
    /// Each loosening that the file asks for, in words.
    pub loosenings: Vec<String>,
    /// Each loosening that the managed file rules out, in words.
    pub overruled: Vec<String>,
}

impl<'a> Layer<'a> {
    pub fn new(sources: &'a Sources<'a>, scope: Scope, managed: &'a Keys, take: Take) -> Self {
        Self { sources, scope, managed, take, loosenings: Vec::new(), overruled: Vec::new() }
    }

    pub fn scoped<T>(&self, value: T) -> Scoped<T> {
        Scoped { value, scope: self.scope }
    }

    pub fn may_tighten(&self) -> bool {
        self.take != Take::Loosening
    }

    pub fn may_only_tighten(&self) -> bool {
        self.take == Take::Tightening
    }

    /// Trust compares the `words`, so they must differ for any two entries that differ in effect.
    pub fn may_loosen(&mut self, words: &str, managed_forbids: bool) -> bool {
        let list = if managed_forbids { &mut self.overruled } else { &mut self.loosenings };
        list.push(printable(words).into_owned());
        !managed_forbids && self.take != Take::Tightening
    }

    /// Whether a limit may go from `current` to `wanted`, where lower is tighter and `None` is no limit.
    pub fn may_limit<T: Ord>(&mut self, wanted: T, current: Option<T>, managed: Option<T>, words: &str) -> bool {
        if current.is_none_or(|current| wanted <= current) {
            return self.may_tighten();
        }
        self.may_loosen(words, managed.is_some_and(|managed| wanted > managed))
    }
}
