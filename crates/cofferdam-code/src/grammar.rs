//! The tree-sitter grammars. They read on past an error, which suits searching and would not suit a syntax check.

use std::borrow::Cow;

use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc, TSLanguage};
use ast_grep_core::{Pattern, PatternError};

use crate::Language;

pub(crate) type Node<'t> = ast_grep_core::Node<'t, StrDoc<Grammar>>;

/// Stands for `$` in a pattern, where a language allows no `$` in a name.
const EXPANDO: char = 'µ';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grammar {
    Go,
    Java,
    Python,
    Rust,
    /// Reads JavaScript too.
    Tsx,
    TypeScript,
}

impl Grammar {
    pub fn of(language: Language) -> Option<Self> {
        Some(match language {
            Language::Go => Self::Go,
            Language::Java => Self::Java,
            Language::Python => Self::Python,
            Language::Rust => Self::Rust,
            Language::JavaScript | Language::Tsx => Self::Tsx,
            Language::TypeScript | Language::TypeScriptDeclarations => Self::TypeScript,
            _ => return None,
        })
    }
}

impl ast_grep_core::Language for Grammar {
    fn pre_process_pattern<'q>(&self, pattern: &'q str) -> Cow<'q, str> {
        let starts_variable =
            |rest: &str| rest.trim_start_matches('$').starts_with(|c: char| c.is_ascii_uppercase() || c == '_');
        let mut pattern = pattern.replace("$$$", &self.expando_char().to_string().repeat(3));
        while let Some((at, _)) =
            pattern.match_indices('$').find(|&(at, _)| self.expando_char() != '$' && starts_variable(&pattern[at..]))
        {
            pattern.replace_range(at..=at, &EXPANDO.to_string());
        }
        pattern.into()
    }

    fn expando_char(&self) -> char {
        if matches!(self, Self::Go | Self::Python | Self::Rust) { EXPANDO } else { '$' }
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.get_ts_language().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.get_ts_language().field_id_for_name(field).map(u16::from)
    }

    fn build_pattern(&self, builder: &PatternBuilder<'_>) -> Result<Pattern, PatternError> {
        builder.build(|source| StrDoc::try_new(source, *self))
    }
}

impl LanguageExt for Grammar {
    fn get_ts_language(&self) -> TSLanguage {
        match self {
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        }
        .into()
    }
}
