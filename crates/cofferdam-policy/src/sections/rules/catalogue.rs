//! The rules that there are. Whoever judges by them supplies the list, so that each can be whole in one file there.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use cofferdam_core::Decision;

use super::table::Table;
use super::{At, Rule};
use crate::Result;

#[derive(Debug)]
pub struct Catalogue {
    pub built_ins: Vec<BuiltIn>,
    pub kinds: Vec<KindReader>,
}

/// A rule that holds with no policy. An entry with its id and no kind tunes it.
#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    pub id: &'static str,
    /// The strictest that it gives untuned.
    pub decision: Decision,
    pub at: At,
}

/// A kind of rule. A value holds the own keys of one `[[rule]]`.
pub trait Kind: Debug + Eq + Send + Sync + Sized + 'static {
    /// The value of `kind`.
    const NAME: &'static str;
    /// What it asks for and what it does otherwise, for the reference.
    const ABOUT: &'static str;
    /// Unless the rule says otherwise.
    const AT: At = At::Write;

    /// It asks for all of its keys before it fails, since that is how the schema learns of them.
    fn read(table: &mut Table<'_>) -> Result<Self>;

    /// Says what `rule` asks for, to someone who has not read the policy.
    fn in_words(&self, rule: &Rule) -> String;

    /// Comes after the check for unknown keys, as a misspelt key is the likeliest reason for a missing one.
    fn validate(&self, _rule: &Rule, _table: &Table<'_>) -> Result<()> {
        Ok(())
    }

    /// The command that earns its evidence.
    fn command(&self) -> Option<&str> {
        None
    }
}

/// A [`Kind`], for a list of them.
#[derive(Clone, Copy, Debug)]
pub struct KindReader {
    pub name: &'static str,
    pub(super) about: &'static str,
    pub(super) read: fn(&mut Table<'_>) -> Result<RuleKind>,
}

impl KindReader {
    pub const fn of<K: Kind>() -> Self {
        Self { name: K::NAME, about: K::ABOUT, read: |table| K::read(table).map(RuleKind::new) }
    }
}

/// A rule's kind, with its own keys.
#[derive(Clone, Debug)]
pub struct RuleKind {
    name: &'static str,
    pub(super) at: At,
    pub(super) keys: Arc<dyn Keys>,
}

impl RuleKind {
    pub fn new<K: Kind>(keys: K) -> Self {
        Self { name: K::NAME, at: K::AT, keys: Arc::new(keys) }
    }

    /// As a policy spells it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// `None` if it is of another kind.
    pub fn keys<K: Kind>(&self) -> Option<&K> {
        (&*self.keys as &dyn Any).downcast_ref()
    }

    /// The command that earns its evidence.
    pub fn command(&self) -> Option<&str> {
        self.keys.command()
    }
}

impl PartialEq for RuleKind {
    fn eq(&self, other: &Self) -> bool {
        self.keys.are_those_of(other)
    }
}

impl Eq for RuleKind {}

/// The part of [`Kind`] that a trait object can have.
pub(super) trait Keys: Any + Debug + Send + Sync {
    fn in_words(&self, rule: &Rule) -> String;
    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<()>;
    fn command(&self) -> Option<&str>;
    fn are_those_of(&self, other: &RuleKind) -> bool;
}

impl<K: Kind> Keys for K {
    fn in_words(&self, rule: &Rule) -> String {
        Kind::in_words(self, rule)
    }

    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<()> {
        Kind::validate(self, rule, table)
    }

    fn command(&self) -> Option<&str> {
        Kind::command(self)
    }

    fn are_those_of(&self, other: &RuleKind) -> bool {
        other.keys() == Some(self)
    }
}

impl Catalogue {
    pub fn built_in(&self, id: &str) -> Option<&BuiltIn> {
        self.built_ins.iter().find(|built_in| built_in.id == id)
    }

    pub(super) fn kind(&self, name: &str) -> Option<&KindReader> {
        self.kinds.iter().find(|kind| kind.name == name)
    }
}
