//! The list of languages. All that sets one apart is in its module, in a [`Profile`] and perhaps an [`Importing`].

mod go;
mod java;
pub(crate) mod javascript;
mod json;
pub(crate) mod python;
mod rust;
mod toml;
mod yaml;

use crate::graph::Importing;
use crate::language::Profile;

/// A grammar that files are checked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Go,
    Java,
    /// With JSX, as a script or a module.
    JavaScript,
    Json,
    /// With comments and trailing commas.
    Jsonc,
    Json5,
    Python,
    Rust,
    Toml,
    Tsx,
    TypeScript,
    TypeScriptDeclarations,
    Yaml,
}

impl Language {
    /// A file is in the first that claims it.
    pub(crate) const ALL: [Self; 13] = [
        Self::Go,
        Self::Java,
        Self::JavaScript,
        Self::Python,
        Self::Rust,
        Self::Tsx,
        Self::TypeScriptDeclarations,
        Self::TypeScript,
        Self::Jsonc,
        Self::Json,
        Self::Json5,
        Self::Toml,
        Self::Yaml,
    ];

    pub(crate) fn profile(self) -> &'static Profile {
        match self {
            Self::Go => &go::GO,
            Self::Java => &java::JAVA,
            Self::JavaScript => &javascript::JAVASCRIPT,
            Self::Json => &json::JSON,
            Self::Jsonc => &json::JSONC,
            Self::Json5 => &json::JSON5,
            Self::Python => &python::PYTHON,
            Self::Rust => &rust::RUST,
            Self::Toml => &toml::TOML,
            Self::Tsx => &javascript::TSX,
            Self::TypeScript => &javascript::TYPESCRIPT,
            Self::TypeScriptDeclarations => &javascript::DECLARATIONS,
            Self::Yaml => &yaml::YAML,
        }
    }
}

/// The languages that import in one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Go,
    /// With TypeScript, and the scripts in Vue and Svelte components.
    JavaScript,
    Python,
    Rust,
}

impl Family {
    pub const ALL: [Self; 4] = [Self::Go, Self::JavaScript, Self::Python, Self::Rust];

    pub(crate) fn importing(self) -> &'static Importing {
        match self {
            Self::Go => &go::IMPORTING,
            Self::JavaScript => &javascript::IMPORTING,
            Self::Python => &python::IMPORTING,
            Self::Rust => &rust::IMPORTING,
        }
    }
}
