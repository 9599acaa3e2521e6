//! Python 3, by Ruff's parser. Syntax of any version passes, since the project's version is not known.

use ruff_python_ast::token::TokenKind;
use ruff_python_parser::{Mode, lexer, parse_module};

use crate::nesting::{Nesting, Step};
use crate::{Limit, Problem};

pub(crate) fn check(text: &str) -> Result<(), Problem> {
    bound_nesting(text)?;
    parse_module(text).map(drop).map_err(|error| Problem::at_offset(text, error.location.start().into(), error.error))
}

fn bound_nesting(text: &str) -> Result<(), Limit> {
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
