//! Go, by gosyn.

use gosyn::token::{Keyword, Operator, Token, TokenKind};
use gosyn::{Error, LexicalToken};

use crate::nesting::{Nesting, Step};
use crate::{Limit, Problem};

pub(crate) fn check(text: &str) -> Result<(), Problem> {
    // gosyn numbers both of the first two lines 1. With an empty line in front, its numbers are the text's own.
    let padded = format!("\n{text}");
    let tokens = gosyn::tokenize_source(&padded).map_err(|error| problem(error.downcast_ref(), &error))?;
    bound_nesting(&padded, &tokens)?;
    gosyn::parse_source(&padded).map(drop).map_err(|error| problem(error.downcast_ref(), &error))
}

fn problem(error: Option<&Error>, fallback: &dyn ToString) -> Problem {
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
