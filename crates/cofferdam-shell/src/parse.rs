//! The parser, behind limits: it recurses, and on some nestings it backtracks exponentially.

use brush_parser::word::{self, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, ast};

const MAX_BYTES: usize = 1 << 20;
const MAX_OPEN_EXPANSIONS: usize = 150;
/// In units of a doubling of the parser's worst case.
const MAX_NESTING: usize = 14;
const MAX_TEST_OPERATORS: usize = 200;

pub(crate) type Result<T> = std::result::Result<T, ShellError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShellError {
    #[error("the command does not parse: {0}")]
    Syntax(String),
    #[error("the command is too large to judge")]
    TooLarge,
    #[error("the command is nested too deeply to judge")]
    TooDeep,
    #[error("the command runs text that it first decodes, so what it does can't be told")]
    Encoded,
}

fn syntax(cause: impl ToString) -> ShellError {
    ShellError::Syntax(cause.to_string())
}

pub(crate) fn program(text: &str) -> Result<ast::Program> {
    if text.len() > MAX_BYTES {
        return Err(ShellError::TooLarge);
    }
    if open_expansions(text) > MAX_OPEN_EXPANSIONS {
        return Err(ShellError::TooDeep);
    }
    let options = ParserOptions::default();
    // The line ends close a last heredoc, and a last backslash.
    let tokens = brush_parser::uncached_tokenize_str(&format!("{text}\n\n"), &options.tokenizer_options());
    let tokens = respell(tokens.map_err(syntax)?);
    if is_too_deep(&tokens) {
        return Err(ShellError::TooDeep);
    }
    brush_parser::parse_tokens(&tokens, &options).map_err(syntax)
}

/// An upper bound on how deeply expansions nest. One counts as closed only if nothing in it could hide a bracket.
fn open_expansions(text: &str) -> usize {
    let closes_plainly = |rest: &str, closer: char| {
        let next = rest.find(['(', ')', '{', '}', '[', ']', '\'', '"', '`', '\\', '#', '<']);
        next.is_some_and(|at| rest[at..].starts_with(closer))
    };
    let is_open = |rest: &&str| match rest.as_bytes().first() {
        Some(b'(') => !closes_plainly(&rest[1..], ')'),
        Some(b'{') => !closes_plainly(&rest[1..], '}'),
        Some(b'[') => !closes_plainly(&rest[1..], ']'),
        _ => false,
    };
    text.match_indices('$').map(|(at, _)| &text[at + 1..]).filter(is_open).count()
}

/// Puts two valid forms that the parser lacks in words that it has: `select`, and the `;;` of `for ((;;))`.
fn respell(tokens: Vec<Token>) -> Vec<Token> {
    let mut respelt = Vec::with_capacity(tokens.len());
    let mut in_loop_header = false;
    for token in tokens {
        in_loop_header = match token.to_str() {
            "(" => in_loop_header || respelt.last().is_some_and(|last: &Token| last.to_str() == "for"),
            "do" => false,
            _ => in_loop_header,
        };
        match token {
            Token::Operator(text, span) if text == ";;" && in_loop_header => {
                respelt.extend([Token::Operator(";".into(), span.clone()), Token::Operator(";".into(), span)]);
            }
            Token::Word(text, span) if text == "select" && starts_command(respelt.last()) => {
                respelt.push(Token::Word("for".into(), span));
            }
            token => respelt.push(token),
        }
    }
    respelt
}

fn starts_command(previous: Option<&Token>) -> bool {
    match previous {
        None => true,
        Some(Token::Operator(text, _)) => !text.contains(['<', '>']),
        Some(Token::Word(text, _)) => crate::listed("{ ! if then elif else while until do time coproc", text),
    }
}

fn is_too_deep(tokens: &[Token]) -> bool {
    let mut open: Vec<(&str, usize)> = Vec::new();
    let mut test_operators = 0;
    for (at, token) in tokens.iter().enumerate() {
        let text = token.to_str();
        let previous = at.checked_sub(1).map(|at| &tokens[at]);
        let is_keyword = starts_command(previous);
        match text {
            "(" => open.push((")", 1)),
            "{" => open.push(("}", 1)),
            "[[" => open.push(("]]", 1)),
            "if" if is_keyword => open.push(("fi", 1)),
            "for" | "while" | "until" if is_keyword => open.push(("done", 1)),
            "case" if is_keyword => open.push(("esac", 3)),
            "!" | "&&" | "||" if open.iter().any(|(closer, _)| *closer == "]]") => test_operators += 1,
            "coproc" => test_operators += 10,
            _ if is_keyword || matches!(text, ")" | "]]" | "}") => drop(open.pop_if(|(closer, _)| *closer == text)),
            _ => {}
        }
        if open.iter().map(|(_, cost)| cost).sum::<usize>() > MAX_NESTING || test_operators > MAX_TEST_OPERATORS {
            return true;
        }
    }
    false
}

/// A word in pieces.
pub(crate) struct Pieces {
    pub pieces: Vec<WordPieceWithSource>,
    /// What the pieces' offsets refer to.
    pub text: String,
    heredocs: Vec<String>,
}

impl Pieces {
    pub fn of_word(text: &str) -> Result<Self> {
        let (text, heredocs) = lift_heredocs(text);
        check_brackets(&text)?;
        Ok(Self { pieces: word::parse(&text, &ParserOptions::default()).map_err(syntax)?, text, heredocs })
    }

    pub fn of_heredoc(text: &str) -> Result<Self> {
        check_brackets(text)?;
        let pieces = word::parse_heredoc(text, &ParserOptions::default()).map_err(syntax)?;
        Ok(Self { pieces, text: text.to_owned(), heredocs: Vec::new() })
    }

    /// The text of a piece, with its heredocs put back.
    pub fn restore(&self, text: &str) -> String {
        let bodies = self.heredocs.iter().enumerate();
        bodies.fold(text.to_owned(), |text, (number, body)| text.replace(&placeholder(number), body))
    }
}

fn placeholder(number: usize) -> String {
    format!("\u{e000}{number}\u{e000}")
}

/// The word parser reads a heredoc inside `$(…)` as code, and trips over a lone quote or bracket in a commit message.
fn lift_heredocs(word: &str) -> (String, Vec<String>) {
    let Some(start) = word.find("$(") else { return (word.to_owned(), Vec::new()) };
    let (mut lifted, mut rest, mut bodies) = (word[..start].to_owned(), &word[start..], Vec::new());
    while let Some(body) = next_heredoc(rest).filter(|_| bodies.len() < MAX_NESTING) {
        lifted += &rest[..body.start];
        lifted += &placeholder(bodies.len());
        bodies.push(rest[body.clone()].to_owned());
        rest = &rest[body.end..];
    }
    (lifted + rest, bodies)
}

fn next_heredoc(text: &str) -> Option<std::ops::Range<usize>> {
    let operator = text.find("<<")? + 2;
    let tag = text[operator..].trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let tag = tag.split(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|tag| !tag.is_empty())?;
    let start = operator + text[operator..].find('\n')? + 1;
    let mut end = start;
    for line in text[start..].split_inclusive('\n') {
        if line.trim_matches(['\t', '\n']) == tag {
            return Some(start..end.max(start + 1) - 1);
        }
        end += line.len();
    }
    None
}

/// Brackets make the word parser recurse only inside an expansion.
fn check_brackets(text: &str) -> Result<()> {
    let (mut depth, mut previous) = (0usize, ' ');
    for character in text.chars() {
        match character {
            '(' | '{' | '[' if depth > 0 || matches!(previous, '$' | '@' | '!' | '?' | '+' | '*') => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(ShellError::TooDeep);
        }
        previous = character;
    }
    Ok(())
}
