//! The list of languages. How one is read is in its module, in a [`Profile`] and perhaps an [`Importing`].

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

cofferdam_core::registry! {
    /// A grammar that files are checked against. A file is in the first that claims it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub enum Language: fn profile() -> Profile {
        Go => go::GO,
        Java => java::JAVA,
        /// With JSX, as a script or a module.
        JavaScript => javascript::JAVASCRIPT,
        Python => python::PYTHON,
        Rust => rust::RUST,
        Tsx => javascript::TSX,
        TypeScriptDeclarations => javascript::DECLARATIONS,
        TypeScript => javascript::TYPESCRIPT,
        /// With comments and trailing commas.
        Jsonc => json::JSONC,
        Json => json::JSON,
        Json5 => json::JSON5,
        Toml => toml::TOML,
        Yaml => yaml::YAML,
    }
}

cofferdam_core::registry! {
    /// The languages that import in one way.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum Family: fn importing() -> Importing {
        Go => go::IMPORTING,
        /// With TypeScript, and the scripts in Vue and Svelte components.
        JavaScript => javascript::IMPORTING,
        Python => python::IMPORTING,
        Rust => rust::IMPORTING,
    }
}
