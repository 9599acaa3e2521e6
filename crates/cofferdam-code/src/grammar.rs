//! The tree-sitter grammars. They read on past an error, which suits searching and would not suit a syntax check.

use std::borrow::Cow;

use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc, TSLanguage};
use ast_grep_core::{Pattern, PatternError};

use crate::test_cases::TestSyntax;

pub(crate) type Node<'t> = ast_grep_core::Node<'t, StrDoc<Grammar>>;

/// Stands for `$` in a pattern, where a language allows no `$` in a name.
const EXPANDO: char = 'µ';

#[derive(Clone, Copy)]
pub(crate) struct Grammar {
    /// Tells grammars apart.
    pub name: &'static str,
    pub parser: fn() -> TSLanguage,
    pub tests: &'static TestSyntax,
    pub has_dollar_in_names: bool,
    /// The text before and after an expression, where it can't read one that stands alone.
    pub around_expressions: Option<[&'static str; 2]>,
}

impl Grammar {
    pub const fn new(name: &'static str, parser: fn() -> TSLanguage, tests: &'static TestSyntax) -> Self {
        Self { name, parser, tests, has_dollar_in_names: false, around_expressions: None }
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
        if self.has_dollar_in_names { '$' } else { EXPANDO }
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
        (self.parser)()
    }
}
