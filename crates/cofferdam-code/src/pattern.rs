//! Finds code by its shape, with ast-grep.

use std::ops::Range;

use ast_grep_core::Pattern;
use ast_grep_core::matcher::PatternNode;
use ast_grep_core::tree_sitter::LanguageExt;

use crate::grammar::Grammar;
use crate::limits::isolated;
use crate::{Language, Problem};

/// The kind that tree-sitter gives to text that it could not read.
const ERROR: u16 = u16::MAX;

/// A pattern, compiled for each grammar that its language's files are read with.
pub struct CodePattern {
    language: Language,
    compiled: Vec<(Grammar, Pattern)>,
}

#[derive(Debug, thiserror::Error)]
#[error("it is not one whole {0} expression, statement or declaration")]
pub struct BadPattern(Language);

impl CodePattern {
    pub fn new(language: Language, pattern: &str) -> Result<Self, BadPattern> {
        let searched = [&language].into_iter().chain(language.profile().dialects);
        let mut grammars: Vec<Grammar> = searched.filter_map(|it| it.profile().grammar).collect();
        grammars.sort_by_key(|grammar| grammar.name);
        grammars.dedup_by_key(|grammar| grammar.name);
        let compiled: Vec<_> =
            grammars.into_iter().filter_map(|grammar| Some((grammar, compile(grammar, pattern.trim())?))).collect();
        if compiled.is_empty() { Err(BadPattern(language)) } else { Ok(Self { language, compiled }) }
    }

    pub fn reads(&self, language: Language) -> bool {
        language == self.language || self.language.profile().dialects.contains(&language)
    }

    /// The byte ranges that match in a file of `language`.
    pub fn find(&self, language: Language, text: &str) -> Result<Vec<Range<usize>>, Problem> {
        let own = language.profile().grammar.map(|grammar| grammar.name);
        let compiled = self.compiled.iter().find(|(grammar, _)| Some(grammar.name) == own);
        // A string's quotes are parts of their own, so the longest fixed part is in any text that matches.
        let Some((grammar, pattern)) = compiled.filter(|(_, pattern)| text.contains(&*pattern.fixed_string())).cloned()
        else {
            return Ok(Vec::new());
        };
        isolated(text, move |text| Ok(grammar.ast_grep(text).root().find_all(&pattern).map(|it| it.range()).collect()))
    }
}

fn compile(grammar: Grammar, pattern: &str) -> Option<Pattern> {
    let is_whole = |compiled: &Pattern| !has_error(&compiled.node);
    expression_in_context(grammar, pattern)
        .or_else(|| Pattern::try_new(pattern, grammar).ok().filter(is_whole))
        .filter(|_| is_balanced(pattern))
}

fn expression_in_context(grammar: Grammar, pattern: &str) -> Option<Pattern> {
    let [before, after] = grammar.around_expressions?;
    let context = format!("{before}{pattern}{after}");
    let processed = ast_grep_core::Language::pre_process_pattern(&grammar, &context);
    let (tree, whole) = (grammar.ast_grep(&processed), before.len()..processed.len() - after.len());
    let kind =
        tree.root().dfs().find(|it| it.range() == whole && it.kind().ends_with("_expression"))?.kind().into_owned();
    Pattern::contextual(&context, &kind, grammar).ok().filter(|compiled| !has_error(&compiled.node))
}

fn has_error(node: &PatternNode) -> bool {
    match node {
        PatternNode::MetaVar { .. } => false,
        PatternNode::Terminal { kind_id, .. } => *kind_id == ERROR,
        PatternNode::Internal { kind_id, children } => *kind_id == ERROR || children.iter().any(has_error),
    }
}

/// A grammar makes up a missing bracket without an error. One in a string need not be closed.
fn is_balanced(pattern: &str) -> bool {
    let count = |bracket| pattern.matches(bracket).count();
    pattern.contains(['"', '\'', '`', '/'])
        || [('(', ')'), ('[', ']'), ('{', '}')].iter().all(|&(open, close)| count(open) == count(close))
}
