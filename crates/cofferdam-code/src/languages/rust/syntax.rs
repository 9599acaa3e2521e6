//! The syntax check, by syn.

use proc_macro2::{Delimiter, LexError, Span, TokenStream, TokenTree};

use crate::nesting::{Nesting, Step};
use crate::{Limit, Problem, brackets};

pub(super) fn check(text: &str) -> Result<(), Problem> {
    let tokens = tokenize(text)?;
    match syn::parse2::<syn::File>(tokens.clone()) {
        Err(error) if !is_bare_closure_type(text, error.span()) && !is_included_expression(tokens) => {
            Err(problem(text, error.span(), &error))
        }
        _ => Ok(()),
    }
}

/// The tokens are shallow enough to recurse over.
pub(super) fn tokenize(text: &str) -> Result<TokenStream, Problem> {
    let tokens: TokenStream = without_shebang(text).parse().map_err(|error| lexical_problem(text, &error))?;
    bound_nesting(tokens.clone(), &mut Nesting::default())?;
    Ok(tokens)
}

/// The line break stays, so that lines keep their numbers.
pub(super) fn without_shebang(text: &str) -> &str {
    match text.strip_prefix("#!") {
        Some(rest) if !rest.trim_start().starts_with('[') => rest.find('\n').map_or("", |end| &rest[end..]),
        _ => text,
    }
}

/// Editions before 2021 allow `Box<Fn()>` without `dyn`, which syn does not read.
fn is_bare_closure_type(text: &str, span: Span) -> bool {
    let line = text.lines().nth(span.start().line.saturating_sub(1)).unwrap_or_default();
    let before: String = line.chars().take(span.start().column).collect();
    line[before.len()..].starts_with('(') && ["Fn", "FnMut", "FnOnce"].iter().any(|name| before.ends_with(name))
}

/// A file for `include!` may hold one expression, such as a table.
fn is_included_expression(tokens: TokenStream) -> bool {
    use syn::Expr::{Array, Block, Lit, Match, Reference, Struct};
    matches!(syn::parse2(tokens), Ok(Array(_) | Block(_) | Lit(_) | Match(_) | Reference(_) | Struct(_)))
}

/// The lexer points at a bracket that is still open at the end of the text.
fn lexical_problem(text: &str, error: &LexError) -> Problem {
    let start = error.span().start();
    let found = text.lines().nth(start.line.saturating_sub(1)).and_then(|line| line.chars().nth(start.column));
    match found.filter(|&found| brackets::is_opening(found)) {
        Some(bracket) => Problem::at(start.line, start.column + 1, format_args!("`{bracket}` is never closed")),
        None => {
            problem(text, error.span(), "a bracket, string or comment is not closed, or a character is out of place")
        }
    }
}

fn problem(text: &str, span: Span, message: impl ToString) -> Problem {
    // The end of the input has no span of its own.
    if span.source_text().is_none() {
        return Problem::at_offset(text, text.len(), message);
    }
    Problem::at(span.start().line, span.start().column + 1, message)
}

/// Recurses only as deep as `nesting` allows.
fn bound_nesting(tokens: TokenStream, nesting: &mut Nesting) -> Result<(), Limit> {
    let mut previous = None;
    for token in tokens {
        if previous.is_some_and(|previous| ends_statement(&previous, &token)) {
            nesting.step(Step::EndOfStatement)?;
        }
        match &token {
            TokenTree::Group(group) => {
                nesting.step(Step::Open)?;
                bound_nesting(group.stream(), nesting)?;
                nesting.step(Step::Close)?;
            }
            TokenTree::Punct(punct) => nesting.step(match punct.as_char() {
                ';' => Step::EndOfStatement,
                ',' => Step::Comma,
                '<' | '|' => Step::LongLink,
                _ => Step::Link,
            })?,
            TokenTree::Ident(_) => nesting.step(Step::Link)?,
            TokenTree::Literal(_) => {}
        }
        previous = Some(token);
    }
    Ok(())
}

/// Items and match arms follow each other with no semicolon between them.
fn ends_statement(previous: &TokenTree, next: &TokenTree) -> bool {
    match (previous, next) {
        (TokenTree::Group(group), TokenTree::Ident(word)) => {
            group.delimiter() == Delimiter::Brace && !["else", "as", "in"].iter().any(|keyword| word == keyword)
        }
        (TokenTree::Punct(first), TokenTree::Punct(second)) => (first.as_char(), second.as_char()) == ('=', '>'),
        _ => false,
    }
}
