use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// When an import takes effect, from the most binding to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EdgeKind {
    /// As the importing file loads.
    Runtime,
    /// Later, if ever: in a function, by `import()`, or in Rust's tests.
    Deferred,
    /// Only for the type checker.
    TypeOnly,
}

impl EdgeKind {
    pub const ALL: [Self; 3] = [Self::Runtime, Self::Deferred, Self::TypeOnly];
}

impl fmt::Display for EdgeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Runtime => "runtime",
            Self::Deferred => "deferred",
            Self::TypeOnly => "type-only",
        })
    }
}
