//! The syntax check, by gosyn.

use gosyn::token::{Keyword, Operator, Token, TokenKind};
use gosyn::{Error, LexicalToken};

use crate::nesting::{Nesting, Step};
use crate::{Limit, Problem, brackets};

pub(super) fn check(text: &str) -> Result<(), Problem> {
    // gosyn numbers both of the first two lines 1. With an empty line in front, its numbers are the text's own.
    let padded = format!("\n{text}");
    let tokens = gosyn::tokenize_source(&padded).map_err(|error| problem(error.downcast_ref(), &error))?;
    bound_nesting(&padded, &tokens)?;
    let Err(error) = gosyn::parse_source(with_else_terminated(&padded, &tokens)) else { return Ok(()) };
    let problem = problem(error.downcast_ref(), &error);
    Err(unclosed_bracket(&padded, &tokens, &problem).unwrap_or(problem))
}

/// Tokens are placed by characters, not bytes.
fn unclosed_bracket(padded: &str, tokens: &[LexicalToken], problem: &Problem) -> Option<Problem> {
    let Problem::Invalid(error) = problem else { return None };
    let characters: Vec<char> = padded.chars().collect();
    let end_of_line = padded.split_inclusive('\n').take(error.line + 1).map(|line| line.chars().count()).sum();
    let operators = tokens.iter().filter(|lexed| matches!(lexed.token, Token::Operator(_)));
    let operators = operators.filter_map(|lexed| Some((lexed.start, *characters.get(lexed.start)?)));
    let (position, bracket) = brackets::unclosed(operators, end_of_line)?;
    Some(brackets::never_closed(&padded[1..], padded.char_indices().nth(position)?.0 - 1, bracket))
}

/// Go lets a semicolon be left out before `}`, but gosyn insists on one after an `else` block.
pub(super) fn with_else_terminated(text: &str, tokens: &[LexicalToken]) -> String {
    let tokens: Vec<_> = tokens.iter().filter(|lexed| !matches!(lexed.token, Token::Comment(_))).collect();
    let (mut blocks, mut ends) = (Vec::new(), Vec::new());
    for [previous, current, next] in tokens.array_windows() {
        match current.token {
            Token::Operator(Operator::BraceLeft) => blocks.push(previous.token == Token::Keyword(Keyword::Else)),
            Token::Operator(Operator::BraceRight) => {
                let is_else = blocks.pop() == Some(true);
                ends.extend((is_else && next.token == current.token).then_some(current.start));
            }
            _ => {}
        }
    }
    let semicolon_after = |position| ends.binary_search(&position).is_ok().then_some(';');
    text.chars()
        .enumerate()
        .flat_map(|(position, character)| [Some(character), semicolon_after(position)])
        .flatten()
        .collect()
}

pub(super) fn problem(error: Option<&Error>, fallback: &dyn ToString) -> Problem {
    match error {
        Some(Error::Else { reason, .. }) if reason == "too many depth" => Limit::Depth.into(),
        Some(Error::Else { location: (line, column), reason, .. }) => Problem::at(*line, column + 1, reason),
        Some(Error::UnexpectedToken { location: (line, column), expect, actual, .. }) => {
            Problem::at(*line, column + 1, unexpected(expect, actual.as_ref()))
        }
        Some(Error::IO(_)) | None => Problem::at(1, 1, fallback.to_string()),
    }
}

fn unexpected(expected: &[TokenKind], found: Option<&Token>) -> String {
    let found = found.map_or_else(|| "end of file".to_owned(), |token| format!("{token:?}"));
    let expected: Vec<_> = expected.iter().map(|kind| format!("{kind:?}")).collect();
    if expected.is_empty() {
        return format!("unexpected {found}");
    }
    format!("expected {}, found {found}", expected.join(" or "))
}

fn bound_nesting(text: &str, tokens: &[LexicalToken]) -> Result<(), Limit> {
    use Operator::{BarackLeft, BarackRight, BraceLeft, BraceRight, Comma, Dec, Inc, ParenLeft, ParenRight};
    let mut nesting = Nesting::default();
    let mut line_ends = text.chars().enumerate().filter(|&(_, character)| character == '\n').peekable();
    let mut may_end = false;
    for LexicalToken { start, token, .. } in tokens.iter().filter(|lexed| !matches!(lexed.token, Token::Comment(_))) {
        while line_ends.next_if(|(end, _)| end < start).is_some() {
            if may_end {
                nesting.step(Step::EndOfStatement)?;
            }
        }
        may_end =
            matches!(token, Token::Literal(..) | Token::Operator(ParenRight | BarackRight | BraceRight | Inc | Dec));
        nesting.step(match token {
            Token::Operator(ParenLeft | BarackLeft | BraceLeft) => Step::Open,
            Token::Operator(ParenRight | BarackRight | BraceRight) => Step::Close,
            // A semicolon may be in the middle of an `else if`.
            Token::Operator(Comma | Operator::SemiColon) => Step::Comma,
            Token::Keyword(Keyword::Else) => Step::LongLink,
            Token::Literal(..) => continue,
            _ => Step::Link,
        })?;
    }
    Ok(())
}
