//! What one file says about other files. It depends on that file alone, so it can be remembered.

use std::rc::Rc;

use cofferdam_core::{EdgeKind, FactError};
use serde::{Deserialize, Serialize};

use super::Family;
use crate::{Limit, MAX_BYTES, Problem, decode};

/// One import, as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Import {
    pub specifier: String,
    /// In Python, what `from` takes from the module, with spaces between. Each may be a module too.
    pub(crate) members: String,
    pub kind: EdgeKind,
    /// In Rust, a path in code and not a `use`. It may well start with something that is no module.
    pub(crate) is_mention: bool,
    /// In bytes of the decoded text.
    pub offset: usize,
}

impl Import {
    pub(crate) fn new(specifier: impl Into<String>, kind: EdgeKind, offset: usize) -> Self {
        Self { specifier: specifier.into(), members: String::new(), kind, is_mention: false, offset }
    }

    /// The specifier, and each member as a module of it.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let members = self.members.split_whitespace().map(|member| format!("{}.{member}", self.specifier));
        std::iter::once(self.specifier.clone()).chain(members)
    }

    /// Whether it starts from the importing file, and not from a package's name.
    pub fn is_relative(&self) -> bool {
        self.specifier.starts_with('.')
            || ["crate::", "self::", "super::"].iter().any(|it| self.specifier.starts_with(it))
    }

    /// Whether `other` imports as much in the same way, wherever it stands.
    pub fn is_within(&self, other: &Self) -> bool {
        (&self.specifier, self.kind) == (&other.specifier, other.kind)
            && self.members.split(' ').all(|member| other.members.split(' ').any(|theirs| theirs == member))
    }
}

/// A name in a Rust module that leads on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Declaration {
    InlineModule,
    /// With its `#[path]`, if it has one.
    FileModule(Option<String>),
    /// `pub use`, with the path that it offers.
    Reexport(String),
    /// Any other `use`.
    Private,
}

/// Why a file's imports are not known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// Completes "it is".
    pub reason: String,
    /// The file may be valid, and is beyond the parser's limits.
    pub is_limit: bool,
}

/// What a language's reader finds.
#[derive(Default)]
pub(crate) struct Found {
    pub imports: Vec<Import>,
    pub declarations: Vec<(String, Declaration)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub imports: Vec<Rc<Import>>,
    /// By path within the file, such as `tests::support`.
    pub(super) declarations: Vec<(String, Declaration)>,
    pub gap: Option<Gap>,
}

impl Outline {
    /// Empty for a file in a language that the graph does not cover.
    pub fn of(path: &str, bytes: &[u8]) -> Self {
        read(path, bytes).map_or_else(Self::unknown, |Found { imports, declarations }| Self {
            imports: imports.into_iter().map(Rc::new).collect(),
            declarations,
            gap: None,
        })
    }

    pub(super) fn unknown(problem: Problem) -> Self {
        let gap = match problem {
            Problem::Invalid(error) => Gap { reason: format!("not valid on line {}", error.line), is_limit: false },
            Problem::Unchecked(limit) => Gap { reason: limit.to_string(), is_limit: true },
        };
        Self { gap: Some(gap), ..Self::default() }
    }

    /// Whether imports in other files go through both versions of a file in the same way.
    pub fn steers_like(&self, other: &Self) -> bool {
        self.signposts().eq(other.signposts())
    }

    fn signposts(&self) -> impl Iterator<Item = &(String, Declaration)> {
        self.declarations
            .iter()
            .filter(|(_, it)| matches!(it, Declaration::Reexport(_) | Declaration::FileModule(Some(_))))
    }

    pub(crate) fn declaration(&self, name: &str) -> Option<&Declaration> {
        let named = self.declarations.iter().filter(|(declared, _)| declared == name).map(|(_, it)| it);
        // `mod run; pub use run::run;` declares a name twice, and only the module has a path go on.
        named.min_by_key(|it| matches!(it, Declaration::Reexport(_) | Declaration::Private))
    }

    /// Writing to memory can't fail, and if it did, [`Outline::load`] would say so.
    pub(super) fn derive(path: &str, bytes: &[u8]) -> Vec<u8> {
        postcard::to_stdvec(&Self::of(path, bytes)).unwrap_or_default()
    }

    pub(super) fn load(bytes: &[u8]) -> Result<Self, FactError> {
        postcard::from_bytes(bytes).map_err(|cause| FactError::new(format!("cannot read a file's imports: {cause}")))
    }
}

fn read(path: &str, bytes: &[u8]) -> Result<Found, Problem> {
    let Some(family) = Family::of(path) else { return Ok(Found::default()) };
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Limit::Size.into());
    }
    (family.importing().read)(&decode(bytes), path)
}
