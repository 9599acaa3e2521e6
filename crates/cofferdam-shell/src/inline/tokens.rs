//! Splits code into names, strings and marks, closely enough for Python, JavaScript, Ruby, Perl and PHP.

use crate::expand::unescape;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'c> {
    /// With the names before it, if only dots part them: `os.path.join`.
    Name(&'c str),
    Text(String),
    Mark(char),
}

pub(super) fn split<'c>(code: &'c str, comment: &str) -> Vec<Token<'c>> {
    let mut tokens = Vec::new();
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with(comment) {
            rest.find('\n').unwrap_or(rest.len())
        } else if matches!(first, '\'' | '"' | '`') {
            // A prefix such as Python's `f` or `r` belongs to the string.
            tokens.pop_if(|last| matches!(last, Token::Name("f" | "r" | "b" | "rb" | "rf")));
            let (text, length) = string(rest, first);
            tokens.push(Token::Text(unescape(text)));
            length
        } else if is_in_name(first) {
            let length = rest.find(|c| !is_in_name(c) && c != '.').unwrap_or(rest.len());
            tokens.push(Token::Name(rest[..length].trim_start_matches('$')));
            length
        } else {
            tokens.extend((first == '\n' || !first.is_whitespace()).then_some(Token::Mark(first)));
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    tokens
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// The content of the string that starts `code`, and the length of the whole.
fn string(code: &str, quote: char) -> (&str, usize) {
    let fence = if code.starts_with(&quote.to_string().repeat(3)) { &code[..3] } else { &code[..1] };
    let body = &code[fence.len()..];
    let mut is_escaped = false;
    for (at, character) in body.char_indices() {
        if !is_escaped && body[at..].starts_with(fence) {
            return (&body[..at], at + 2 * fence.len());
        }
        is_escaped = !is_escaped && character == '\\';
    }
    (body, code.len())
}

/// The tokens up to the first of `ends` that is outside any bracket, or up to a bracket that they didn't open.
pub(super) fn until<'t, 'c>(tokens: &'t [Token<'c>], ends: &str) -> &'t [Token<'c>] {
    const LONGEST: usize = 400;
    let mut depth = 0usize;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            _ if at == LONGEST => return &tokens[..at],
            Token::Mark(mark) if depth == 0 && (ends.contains(*mark) || ")]}".contains(*mark)) => return &tokens[..at],
            Token::Mark('(' | '[' | '{') => depth += 1,
            Token::Mark(')' | ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    tokens
}
