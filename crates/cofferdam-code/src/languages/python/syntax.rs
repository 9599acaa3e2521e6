//! The syntax check, by Ruff's parser. Syntax of any version passes, since the project's version is not known.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{LexicalErrorType, Mode, ParseErrorType, lexer, parse_unchecked};

use crate::nesting::{Nesting, Step};
use crate::{Limit, Problem, brackets};

pub(super) fn check(text: &str) -> Result<(), Problem> {
    bound_nesting(text)?;
    let parsed = parse_unchecked(text, Mode::Module.into());
    let Some(error) = parsed.errors().first() else { return Ok(()) };
    let offset = error.location.start().into();
    // An open string swallows the brackets after it.
    let is_cause = matches!(&error.error, ParseErrorType::Lexical(cause) if *cause != LexicalErrorType::Eof);
    let brackets = parsed.tokens().iter().filter_map(|token| {
        let (kind, range) = token.as_tuple();
        Some((range.start().into(), bracket(kind)?))
    });
    Err(match brackets::unclosed(brackets, offset).filter(|_| !is_cause) {
        Some((offset, bracket)) => brackets::never_closed(text, offset, bracket),
        None => Problem::at_offset(text, offset, &error.error),
    })
}

fn bracket(token: TokenKind) -> Option<char> {
    Some(match token {
        TokenKind::Lpar => '(',
        TokenKind::Rpar => ')',
        TokenKind::Lsqb => '[',
        TokenKind::Rsqb => ']',
        TokenKind::Lbrace => '{',
        TokenKind::Rbrace => '}',
        _ => return None,
    })
}

pub(super) fn bound_nesting(text: &str) -> Result<(), Limit> {
    let mut nesting = Nesting::default();
    let mut tokens = lexer::lex(text, Mode::Module);
    loop {
        nesting.step(match tokens.next_token() {
            TokenKind::EndOfFile => return Ok(()),
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace | TokenKind::Indent => Step::Open,
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace | TokenKind::Dedent => Step::Close,
            TokenKind::Comma => Step::Comma,
            TokenKind::Newline | TokenKind::Semi => Step::EndOfStatement,
            TokenKind::Lambda | TokenKind::Yield => Step::LongLink,
            TokenKind::Name | TokenKind::Int | TokenKind::Float | TokenKind::String => continue,
            TokenKind::Comment | TokenKind::NonLogicalNewline => continue,
            _ => Step::Link,
        })?;
    }
}
