//! Java, by tree-sitter.

use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use crate::grammar::{self, Grammar};
use crate::language::Profile;
use crate::limits::{MAX_TIME, isolated};
use crate::test_cases::{TestSyntax, is_marked, name_of};
use crate::{Limit, Problem};

const GRAMMAR: Grammar =
    Grammar { has_dollar_in_names: true, ..Grammar::new("java", || tree_sitter_java::LANGUAGE.into(), &TESTS) };

pub(super) const JAVA: Profile = Profile {
    grammar: Some(GRAMMAR),
    names: &["java"],
    ..Profile::new("Java", |file| file.ending == "java", |text, _| isolated(text, check))
};

const TESTS: TestSyntax = TestSyntax {
    name: test_name,
    marks,
    skips_the_file: |_| false,
    calls: &[("method_invocation", "name")],
    skipping_calls: &[],
    assertions: &["assert_statement"],
    failures: &["throw_statement"],
    functions: &["method_declaration", "variable_declarator"],
};

fn test_name(node: &grammar::Node<'_>) -> Option<String> {
    name_of(node, "method_declaration").filter(|_| is_marked(&marks(node), "Test"))
}

fn marks<'t>(node: &grammar::Node<'t>) -> Vec<grammar::Node<'t>> {
    if !matches!(&*node.kind(), "method_declaration" | "class_declaration") {
        return Vec::new();
    }
    node.children().filter(|it| it.kind() == "modifiers").flat_map(|it| it.children().collect::<Vec<_>>()).collect()
}

fn check(text: &str) -> Result<(), Problem> {
    parse(text).or_else(|problem| match respelt(text).filter(|_| matches!(problem, Problem::Invalid(_))) {
        Some(respelt) => parse(&respelt),
        None => Err(problem),
    })
}

/// Puts the forms of Java 21 that the grammar lacks in words that it has, of the same length: a record pattern with a
/// qualified name, `case final`, and an annotation before `...`.
fn respelt(text: &str) -> Option<String> {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$.".contains(byte);
    let mut bytes = text.replace("case final ", "case       ").into_bytes();
    for (end, sign) in text.match_indices('(').chain(text.match_indices(" ...")) {
        let start = end - bytes[..end].iter().rev().take_while(is_in_name).count();
        let is_qualified_type = bytes[start..end].rsplit(|&byte| byte == b'.').all(|name| !name.is_empty())
            && text[start..end].rsplit('.').next().is_some_and(|name| name.starts_with(char::is_uppercase));
        match sign {
            "(" if is_qualified_type => {
                bytes[start..end].iter_mut().filter(|it| **it == b'.').for_each(|it| *it = b'_')
            }
            " ..." if bytes[..start].ends_with(b"@") => bytes[start - 1..end].fill(b' '),
            _ => {}
        }
    }
    String::from_utf8(bytes).ok().filter(|respelt| respelt != text)
}

fn parse(text: &str) -> Result<(), Problem> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_java::LANGUAGE.into()).map_err(|cause| Limit::Failure(cause.to_string()))?;
    let deadline = Instant::now() + MAX_TIME;
    let mut in_time =
        |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(options)).ok_or(Limit::Time)?;
    let Some(error) = first_error(tree.root_node()) else { return Ok(()) };
    if is_newer_than_grammar(text, error.start_byte()) {
        return Ok(());
    }
    let message = if error.is_missing() { format!("expected `{}`", error.kind()) } else { "unexpected text".into() };
    Err(Problem::at_offset(text, error.start_byte(), message))
}

/// The innermost node of the first error.
fn first_error(root: Node<'_>) -> Option<Node<'_>> {
    let mut node = Some(root).filter(Node::has_error)?;
    let mut cursor = root.walk();
    while let Some(child) = { node }.children(&mut cursor).find(Node::has_error) {
        node = child;
    }
    Some(node)
}

/// The grammar stops at Java 21. It lacks module imports, several patterns in one `case`, and statements before
/// `super(…)` or `this(…)`.
fn is_newer_than_grammar(text: &str, offset: usize) -> bool {
    let start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..].lines().next().unwrap_or_default().trim();
    let is_statement = |prefix| line.starts_with(prefix) && line.ends_with(';');
    ["import module ", "super(", "this("].into_iter().any(is_statement)
        || line.starts_with("case ") && line.contains(" _")
}
