//! The obvious calls in `python -c`, `node -e` and the like, as the shell commands that would do the same.

mod functions;
mod tokens;
mod values;

use std::collections::HashMap;

use self::functions::{ENVIRONMENT_AS_TEXT, Effect, LIBRARIES, NO_VERIFICATION, PATH_METHODS, names};
use self::tokens::{Token, until};
use self::values::Values;
use crate::parse::Result;
use crate::scope::{Scope, Stream};
use crate::walk::Walker;
use crate::{Args, Call, Redirect, ShellError, Word, listed};

struct Interpreter {
    programs: &'static str,
    code_options: &'static str,
    /// Every option that takes a value.
    with_value: &'static str,
    comment: &'static str,
}

const INTERPRETERS: &[Interpreter] = &[
    Interpreter { programs: "python pypy", code_options: "-c", with_value: "-c -m -W -X", comment: "#" },
    Interpreter {
        programs: "node nodejs bun tsx ts-node deno",
        code_options: "-e --eval -p --print -pe eval",
        with_value: "-e --eval -p --print -pe eval -r --require --import",
        comment: "//",
    },
    Interpreter { programs: "ruby", code_options: "-e", with_value: "-e -r -I", comment: "#" },
    Interpreter { programs: "perl", code_options: "-e -E", with_value: "-e -E -I -M", comment: "#" },
    Interpreter { programs: "php", code_options: "-r", with_value: "-r -d", comment: "//" },
];

fn interpreter(program: &str) -> Option<&'static Interpreter> {
    let name = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.iter().find(|interpreter| listed(interpreter.programs, name))
}

pub(crate) fn is_interpreter(program: &str) -> bool {
    interpreter(program).is_some()
}

impl Walker<'_> {
    pub fn interpreter(&mut self, call: &Call, mut scope: Scope, input: &Stream) -> Result<Option<Stream>> {
        let Some(language) = interpreter(call.program()) else { return Ok(None) };
        if let [option, module @ ..] = call.arguments()
            && option.text == "-m"
        {
            return self.run(module.to_vec(), &mut scope, input).map(Some);
        }
        let args = Args::leading(call.arguments(), language.with_value);
        let piped = call.input.as_ref().filter(|_| matches!(args.operand(0), "" | "-"));
        let Some(code) = args.value(language.code_options).or(piped) else { return Ok(None) };
        let tokens = tokens::split(&code.text, language.comment);
        let values = Values { scope: &scope, variables: HashMap::new() };
        let bare = &without_strings(&tokens);
        let dumps_environment = ENVIRONMENT_AS_TEXT.split(' ').any(|dump| bare.contains(dump));
        let (reads, requests) = Default::default();
        let mut reader =
            Reader { walker: self, values, tokens: &tokens, code: bare, dumps_environment, reads, requests };
        reader.read()?;
        reader.libraries(&code.text)?;
        Ok(Some(Stream { calls: reader.reads, ..Stream::default() }))
    }
}

fn without_strings(tokens: &[Token<'_>]) -> String {
    let spelling = |token: &Token<'_>| match token {
        Token::Name(name) => (*name).to_owned(),
        Token::Mark(mark) => mark.to_string(),
        Token::Text(_) => " ".to_owned(),
    };
    tokens.iter().map(spelling).collect()
}

struct Reader<'r, 'w> {
    walker: &'r mut Walker<'w>,
    values: Values<'r>,
    tokens: &'r [Token<'r>],
    /// Without its strings and spaces.
    code: &'r str,
    dumps_environment: bool,
    /// The implied calls that read a file.
    reads: Vec<usize>,
    /// Each URL that is requested, and whether with a body.
    requests: Vec<(Word, bool)>,
}

impl Reader<'_, '_> {
    fn read(&mut self) -> Result<()> {
        for (at, token) in self.tokens.iter().enumerate() {
            if let Token::Mark('[' | '(') = token {
                self.bind_comprehension(until(&self.tokens[at + 1..], ""));
            }
            let Token::Name(name) = token else { continue };
            match &self.tokens[at + 1..] {
                [Token::Mark('='), Token::Mark('=' | '>'), ..] => {}
                [Token::Mark('=') | Token::Name("in" | "of"), rest @ ..] => self.bind(name, rest),
                [Token::Mark('('), rest @ ..] => self.function(name, at, until(rest, ""))?,
                rest @ [Token::Text(_), ..] => self.function(name, at, until(rest, ";\n"))?,
                _ => {}
            }
        }
        self.send()
    }

    fn bind(&mut self, name: &str, rest: &[Token<'_>]) {
        let expression = until(rest, ";\n:").split(|token| *token == Token::Name("if")).next().unwrap_or_default();
        match self.values.of(expression) {
            Some(value) => self.values.variables.insert(name.to_owned(), value),
            None => self.values.variables.remove(name),
        };
    }

    /// In `[f(x) for x in y]`, the variable is used before it is named.
    fn bind_comprehension(&mut self, inside: &[Token<'_>]) {
        let clause = inside.iter().position(|token| *token == Token::Name("for")).map(|at| &inside[at + 1..]);
        if let Some([Token::Name(name), Token::Name("in"), rest @ ..]) = clause {
            self.bind(name, rest);
        }
    }

    fn function(&mut self, name: &str, at: usize, arguments: &[Token<'_>]) -> Result<()> {
        let Some(effect) = functions::effect(name) else { return Ok(()) };
        if effect == Effect::Runs {
            return self.command(arguments);
        }
        let second = arguments.get(until(arguments, ",").len() + 1..).unwrap_or_default();
        let is_method = names(PATH_METHODS, name) && (arguments.is_empty() || name.contains('_'));
        let Some(path) = self.values.of(if is_method { self.receiver(at) } else { arguments }) else { return Ok(()) };
        let mode =
            second.iter().find_map(|token| if let Token::Text(mode) = token { Some(mode.as_str()) } else { None });
        match effect {
            Effect::DeletesTree => drop(self.imply(&["rm", "-r", "--"], [path])?),
            Effect::Deletes => drop(self.imply(&["rm", "--"], [path])?),
            Effect::Writes => self.write(path, name.contains("append"))?,
            Effect::Opens if mode.is_some_and(|mode| mode.len() < 4 && mode.contains(['w', 'a', '+'])) => {
                self.write(path, mode.is_some_and(|mode| !mode.contains('w')))?;
            }
            Effect::Reads | Effect::Opens => {
                let index = self.imply(&["cat", "--"], [path])?;
                self.reads.push(index);
            }
            Effect::Copies => drop(self.imply(&["cp", "--"], [path].into_iter().chain(self.values.of(second)))?),
            Effect::Requests if path.text.contains("://") => {
                let is_body = |token: &Token<'_>| matches!(token, Token::Name("body" | "data" | "json" | "files"));
                let sends = names("post put patch", name) || second.iter().any(is_body);
                self.requests.push((path, sends || (names("urlopen Request", name) && !second.is_empty())));
            }
            Effect::Queries => drop(self.imply(&["usql", "-c"], [path].into_iter().chain(self.database()))?),
            Effect::Requests | Effect::Runs => {}
        }
        Ok(())
    }

    fn libraries(&mut self, code: &str) -> Result<()> {
        let called = self.tokens.windows(2).filter_map(|pair| match pair {
            [Token::Name(name), Token::Mark('(')] => name.rsplit('.').next(),
            _ => None,
        });
        let called: Vec<_> = called.map(|name| name.to_lowercase().replace('_', "")).collect();
        for (library, starts, command) in LIBRARIES {
            let is_called = |start| called.iter().any(|name| name.starts_with(start));
            if library.split(' ').any(|name| code.contains(name)) && starts.split(' ').any(is_called) {
                self.imply(command, self.database())?;
            }
        }
        Ok(())
    }

    /// The address that the code connects to, as far as it shows. An embedded database is on this machine.
    fn database(&self) -> Option<Word> {
        self.tokens.iter().find_map(|token| match token {
            Token::Text(text) if text.contains("://") && !text.contains(' ') => Some(Word::literal(text)),
            Token::Text(text) if text == "localhost" || text.contains("sqlite") => {
                Some(Word::literal("db://localhost"))
            }
            Token::Name(name) if name.contains("sqlite") || name.contains("duckdb") => {
                Some(Word::literal("db://localhost"))
            }
            _ => None,
        })
    }

    /// The expression that a method is called on: back to the start of its statement, or to an open bracket.
    fn receiver(&self, method: usize) -> &[Token<'_>] {
        let mut depth = 0usize;
        let is_inside = |token: &&Token<'_>| {
            match token {
                Token::Mark(')' | ']') => depth += 1,
                Token::Mark('(' | '[') if depth > 0 => depth -= 1,
                Token::Mark(mark) if depth == 0 && *mark != '.' => return false,
                _ => {}
            }
            true
        };
        &self.tokens[method - self.tokens[..method].iter().rev().take(100).take_while(is_inside).count()..=method]
    }

    fn command(&mut self, arguments: &[Token<'_>]) -> Result<()> {
        let listed_from = arguments.iter().take(3).position(|token| *token == Token::Mark('['));
        let end = listed_from.map_or(1, |open| open + 1 + until(&arguments[open + 1..], "").len());
        let texts = arguments.iter().take(end).filter_map(|token| match token {
            Token::Text(text) => Some(Word::literal(text)),
            _ => None,
        });
        let (words, mut scope): (Vec<_>, _) = (texts.collect(), self.values.scope.clone());
        let output = match &words[..] {
            [] => return Ok(()),
            [script] => self.walker.script(&script.text, &mut scope, &Stream::default()),
            _ => self.walker.run(words, &mut scope, &Stream::default()),
        };
        match output {
            Ok(output) => self.reads.extend(output.calls),
            // The string may be only a part of the command.
            Err(ShellError::Syntax(_)) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn write(&mut self, path: Word, appends: bool) -> Result<()> {
        let texts = self
            .tokens
            .iter()
            .filter_map(|token| if let Token::Text(text) = token { Some(Word::literal(text)) } else { None });
        let index = match self.dumps_environment {
            true => self.imply(&["env"], [])?,
            false => self.imply(&["echo"], texts.take(200))?,
        };
        self.walker.calls[index].writes.push(Redirect { path: path.resolve(&self.values.scope.folder), appends });
        Ok(())
    }

    /// Whatever the code reads is taken to be in whatever it sends.
    fn send(&mut self) -> Result<()> {
        let code = self.code;
        let is_insecure = NO_VERIFICATION.split_ascii_whitespace().any(|setting| code.contains(setting));
        let program = if is_insecure { &["curl", "-k"][..] } else { &["curl"] };
        if is_insecure && self.requests.is_empty() {
            self.imply(program, [])?;
        }
        let passes_environment = ["environ)", "process.env)", "process.env}"].iter().any(|whole| code.contains(whole));
        if passes_environment && !self.requests.is_empty() {
            let index = self.imply(&["env"], [])?;
            self.reads.push(index);
        }
        for (url, has_body) in std::mem::take(&mut self.requests) {
            let body = [Word::literal("-d"), Word { sources: self.reads.clone(), ..Word::unknown("$(data)") }];
            self.imply(program, [url].into_iter().chain(body.into_iter().filter(|_| has_body)))?;
        }
        Ok(())
    }

    fn imply(&mut self, start: &[&str], rest: impl IntoIterator<Item = Word>) -> Result<usize> {
        self.walker.imply(start.iter().copied().map(Word::literal).chain(rest).collect(), self.values.scope)
    }
}
