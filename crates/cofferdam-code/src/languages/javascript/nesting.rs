//! Measures nesting with a rough lexer, as only a parser can tell a regular expression or JSX text from code.
//!
//! A wrong guess about a quote or a slash is forgotten at the end of the line, and the stack has ample room for it.

use crate::nesting::{Nesting, Step};
use crate::{Language, Limit};

/// At each `<`, a TypeScript parser tries to read all that follows as type arguments, so a run of them is quadratic.
const MAX_OPEN_ANGLES: usize = 500;

/// Words that take something after them, and so may start a level.
#[rustfmt::skip]
const KEYWORDS: [&str; 23] = [
    "as", "await", "case", "class", "delete", "do", "else", "extends", "for", "if", "in", "instanceof", "keyof", "new",
    "of", "readonly", "return", "satisfies", "throw", "typeof", "void", "while", "yield",
];

pub(super) fn bound(text: &str, language: Language) -> Result<(), Limit> {
    let mut lexer = Lexer { rest: text.as_bytes(), ..Lexer::default() };
    while let Some((&byte, rest)) = lexer.rest.split_first() {
        let token = std::mem::replace(&mut lexer.rest, rest);
        lexer.read(byte, token)?;
        if lexer.open_angles > MAX_OPEN_ANGLES && language != Language::JavaScript {
            return Err(Limit::Depth);
        }
    }
    Ok(())
}

/// The brackets that look like code, each after its offset.
pub(super) fn brackets(text: &str) -> Vec<(usize, char)> {
    let mut lexer = Lexer { rest: text.as_bytes(), ..Lexer::default() };
    let mut found = Vec::new();
    while let Some((&byte, rest)) = lexer.rest.split_first() {
        let token = std::mem::replace(&mut lexer.rest, rest);
        let in_substitution = lexer.substitutions.last().is_some_and(|around| around + 1 == lexer.nesting.brackets());
        if b"()[]{".contains(&byte) || byte == b'}' && !in_substitution {
            found.push((text.len() - token.len(), char::from(byte)));
        }
        if lexer.read(byte, token).is_err() {
            return Vec::new();
        }
    }
    found
}

#[derive(Default)]
struct Lexer<'t> {
    rest: &'t [u8],
    nesting: Nesting,
    /// For each `${` that is open, the number of brackets around it.
    substitutions: Vec<usize>,
    open_angles: usize,
    /// The last token ends an expression, so a slash now divides.
    after_operand: bool,
    /// What came since the last token that may have ended a statement: `;`, `}` or a line break.
    boundary: Option<u8>,
}

impl<'t> Lexer<'t> {
    /// `token` starts with `byte`, and `self.rest` just after it.
    fn read(&mut self, byte: u8, token: &'t [u8]) -> Result<(), Limit> {
        match (byte, self.rest.first()) {
            (b'\n', _) if self.after_operand => self.boundary = self.boundary.or(Some(byte)),
            (..=b' ', _) => {}
            (b'/', Some(b'/')) => self.skip_to(b"\n"),
            (b'/', Some(b'*')) => {
                self.skip_to(b"*/");
                self.skip(2);
            }
            _ if is_word(byte) => self.word(token)?,
            _ => {
                self.boundary = None;
                self.punctuation(byte)?;
            }
        }
        Ok(())
    }

    fn word(&mut self, token: &'t [u8]) -> Result<(), Limit> {
        let (word, rest) = token.split_at(token.iter().take_while(|&&byte| is_word(byte)).count());
        self.rest = rest;
        match (self.boundary.take(), word) {
            (None, _) | (_, b"else") | (Some(b'\n'), b"if" | b"for" | b"while") => {}
            _ => {
                self.open_angles = 0;
                self.nesting.step(Step::EndOfStatement)?;
            }
        }
        self.after_operand = !KEYWORDS.iter().any(|keyword| keyword.as_bytes() == word);
        match word {
            b"else" => self.nesting.step(Step::LongLink),
            _ if self.after_operand => Ok(()),
            _ => self.nesting.step(Step::Link),
        }
    }

    fn punctuation(&mut self, byte: u8) -> Result<(), Limit> {
        let after_operand = std::mem::replace(&mut self.after_operand, b"\"'`)]}".contains(&byte));
        self.open_angles = match byte {
            b'<' => self.open_angles + 1,
            b'>' => self.open_angles.saturating_sub(1),
            b';' | b')' | b']' | b'}' => 0,
            _ => self.open_angles,
        };
        match byte {
            b'"' | b'\'' => self.skip_literal(byte),
            // After `<` and before `>`, a slash belongs to a JSX tag.
            b'<' if self.rest.starts_with(b"/") => self.skip(1),
            b'/' if !after_operand && !self.rest.starts_with(b">") => self.skip_literal(byte),
            b'`' => self.nesting.step(Step::Link).and_then(|()| self.template())?,
            b'(' | b'[' | b'{' => self.nesting.step(Step::Open)?,
            b')' | b']' | b'}' => self.close(byte)?,
            b',' => self.nesting.step(Step::Comma)?,
            b';' => {
                self.boundary = Some(byte);
                self.nesting.step(Step::Comma)?;
            }
            _ => self.nesting.step(Step::Link)?,
        }
        Ok(())
    }

    fn close(&mut self, byte: u8) -> Result<(), Limit> {
        self.nesting.step(Step::Close)?;
        if byte == b'}' && self.substitutions.pop_if(|brackets| *brackets == self.nesting.brackets()).is_some() {
            return self.template();
        }
        self.boundary = (byte == b'}').then_some(byte);
        Ok(())
    }

    /// Reads a template's text, up to its end or its next substitution.
    fn template(&mut self) -> Result<(), Limit> {
        loop {
            match self.rest {
                [] | [b'`', ..] => {
                    self.skip(1);
                    return Ok(());
                }
                [b'$', b'{', ..] => {
                    self.skip(2);
                    self.after_operand = false;
                    self.substitutions.push(self.nesting.brackets());
                    return self.nesting.step(Step::Open);
                }
                [b'\\', ..] => self.skip(2),
                _ => self.skip(1),
            }
        }
    }

    /// Skips a string or a regular expression.
    fn skip_literal(&mut self, delimiter: u8) {
        self.after_operand = true;
        let mut in_class = false;
        while let Some(&byte) = self.rest.first().filter(|&&byte| byte != b'\n') {
            self.skip(if byte == b'\\' { 2 } else { 1 });
            match byte {
                b'[' | b']' if delimiter == b'/' => in_class = byte == b'[',
                _ if byte == delimiter && !in_class => return,
                _ => {}
            }
        }
    }

    fn skip_to(&mut self, end: &[u8]) {
        self.skip(self.rest.windows(end.len()).position(|window| window == end).unwrap_or(self.rest.len()));
    }

    fn skip(&mut self, count: usize) {
        self.rest = self.rest.get(count..).unwrap_or_default();
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}
