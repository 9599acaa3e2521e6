use std::fmt;

use crate::languages::{go, java, javascript, json, python, rust, toml, yaml};
use crate::limits::{isolated, on_large_stack};
use crate::{Limit, MAX_BYTES, Problem};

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
    /// The language of the file at `path`, which has `/` between names.
    pub fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let (stem, extension) = name.rsplit_once('.')?;
        Some(match extension {
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "json" if json::allows_comments(path, stem) => Self::Jsonc,
            "json" => Self::Json,
            "jsonc" | "code-workspace" | "code-snippets" | "jshintrc" | "swcrc" => Self::Jsonc,
            "json5" | "babelrc" => Self::Json5,
            "py" | "pyi" | "pyw" => Self::Python,
            "rs" => Self::Rust,
            "toml" => Self::Toml,
            "lock" if matches!(stem, "Cargo" | "poetry" | "uv") => Self::Toml,
            "ts" | "mts" | "cts" if stem.split('.').skip(1).any(|part| part == "d") => Self::TypeScriptDeclarations,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "yaml" | "yml" => Self::Yaml,
            _ => return None,
        })
    }

    /// Finds the first syntax error. Text in a dialect that the parser doesn't know, such as Flow, passes.
    pub fn check(self, text: &str) -> Result<(), Problem> {
        if text.len() as u64 > MAX_BYTES {
            return Err(Limit::Size.into());
        }
        if text.trim().is_empty() {
            return Ok(());
        }
        match self {
            Self::Json | Self::Jsonc | Self::Json5 => json::check(text, self),
            Self::Toml => toml::check(text),
            Self::Yaml => yaml::check(text),
            Self::Go => isolated(text, go::check),
            Self::Java => isolated(text, java::check),
            Self::Python => on_large_stack(text, python::check),
            Self::Rust => isolated(text, rust::check),
            Self::JavaScript | Self::Tsx | Self::TypeScript | Self::TypeScriptDeclarations => {
                isolated(text, move |text| javascript::check(text, self))
            }
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Go => "Go",
            Self::Java => "Java",
            Self::JavaScript => "JavaScript",
            Self::Json | Self::Jsonc => "JSON",
            Self::Json5 => "JSON5",
            Self::Python => "Python",
            Self::Rust => "Rust",
            Self::Toml => "TOML",
            Self::Tsx | Self::TypeScript | Self::TypeScriptDeclarations => "TypeScript",
            Self::Yaml => "YAML",
        })
    }
}
