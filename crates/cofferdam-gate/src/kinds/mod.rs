//! The kinds of rule that a policy can add. Each is one file, with its keys, its words and its check.

mod check;
mod code;
pub(crate) mod companion;
pub(crate) mod dependency;
mod edges;
mod evidence;
pub(crate) mod forbid_import;
mod header;
pub(crate) mod layers;
mod licenses;
mod naming;
pub(crate) mod no_cycles;
pub(crate) mod owners;
pub(crate) mod pattern;
pub(crate) mod public_api;
mod regression_test;
pub(crate) mod standing;

use cofferdam_policy::{KindReader, RuleKind};

pub(crate) use self::check::PolicyRule;
use self::check::{Check, Compile, Importers};
use self::code::unreadable;
pub(crate) use self::code::{language_of, outline};
pub use self::dependency::ecosystem_of;
use crate::GateError;
use crate::error::Result;

const KINDS: &[Entry] = &[
    entry::<forbid_import::ForbidImport>(),
    entry::<layers::Layers>(),
    entry::<no_cycles::NoCycles>(),
    entry::<companion::Companion>(),
    entry::<dependency::Dependency>(),
    entry::<evidence::Evidence>(),
    entry::<header::Header>(),
    entry::<naming::Naming>(),
    entry::<owners::Owners>(),
    entry::<pattern::Pattern>(),
    entry::<public_api::PublicApi>(),
    entry::<regression_test::RegressionTest>(),
    entry::<standing::ProtectedPaths>(),
    entry::<standing::Scope>(),
];

type Compiled<'p> = Result<Box<dyn Check + 'p>>;

struct Entry {
    reader: KindReader,
    /// `None` for a rule of another kind.
    compile: fn(&RuleKind) -> Option<Compiled<'_>>,
}

const fn entry<K: Compile>() -> Entry {
    Entry {
        reader: KindReader::of::<K>(),
        compile: |kind| Some(kind.keys::<K>()?.compile().map(|it| Box::new(it) as _)),
    }
}

pub(crate) fn readers() -> Vec<KindReader> {
    KINDS.iter().map(|entry| entry.reader).collect()
}

fn compile(kind: &RuleKind) -> Compiled<'_> {
    KINDS.iter().find_map(|entry| (entry.compile)(kind)).unwrap_or(Err(GateError::UnknownKind(kind.name())))
}

/// Leaves out each that has no ending.
fn sentences<const N: usize>(parts: [(&str, &str); N]) -> String {
    let whole =
        parts.iter().filter(|(_, ending)| !ending.is_empty()).map(|(start, ending)| format!("{start} {ending}"));
    whole.collect::<Vec<_>>().join(". ")
}
