//! Walks the syntax tree, and records each call.

use std::rc::Rc;

use brush_parser::ast::{
    self, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, ExtendedTestExpr,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
};

use crate::builtins::READERS;
use crate::parse::{self, Result};
use crate::scope::{Scope, Stream};
use crate::{Call, Redirect, Script, ShellError, Start, Word, listed};

const MAX_DEPTH: usize = 40;
/// Loops and variables multiply what a short text stands for. This bounds the whole, roughly in bytes.
const BUDGET: usize = 16 << 20;
const COST_OF_A_STEP: usize = 2048;

pub(crate) struct Walker<'a> {
    pub start: Start<'a>,
    pub calls: Vec<Call>,
    /// Each with what the shell knew when it was set.
    pub traps: Vec<(String, Scope)>,
    depth: usize,
    spent: usize,
}

/// The redirections of one command.
struct Plumbing {
    input: Stream,
    output: Vec<Redirect>,
    errors: Vec<Redirect>,
}

impl<'a> Walker<'a> {
    pub fn read(text: &str, start: Start<'a>) -> Result<Script> {
        let mut walker = Self { start, calls: Vec::new(), traps: Vec::new(), depth: 0, spent: 0 };
        let program = parse::program(text)?;
        let mut scope = Scope::new(start);
        walker.program(&program, &mut scope, &Stream::default())?;
        walker.spring_traps(&scope)?;
        let has_substitution = walker.calls.iter().any(|call| call.words.iter().any(|word| !word.sources.is_empty()));
        Ok(Script { is_simple: is_simple(&program) && !has_substitution, calls: walker.calls })
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent += bytes;
        if self.spent > BUDGET { Err(ShellError::TooLarge) } else { Ok(()) }
    }

    pub fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(ShellError::TooDeep);
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    pub fn script(&mut self, text: &str, scope: &mut Scope, input: &Stream) -> Result<Stream> {
        self.spend(text.len())?;
        let program = parse::program(text)?;
        self.nested(|walker| walker.program(&program, scope, input))
    }

    fn program(&mut self, program: &ast::Program, scope: &mut Scope, input: &Stream) -> Result<Stream> {
        self.lists(&program.complete_commands, scope, input)
    }

    fn lists<'l>(
        &mut self,
        lists: impl IntoIterator<Item = &'l CompoundList>,
        scope: &mut Scope,
        input: &Stream,
    ) -> Result<Stream> {
        let mut output = Stream::silent();
        for (_, pipeline) in lists.into_iter().flat_map(|list| &list.0).flat_map(|item| item.0.iter()) {
            output.append(self.pipeline(&pipeline.seq, scope, input)?);
        }
        Ok(output)
    }

    fn pipeline(&mut self, commands: &[Command], scope: &mut Scope, input: &Stream) -> Result<Stream> {
        if let [command] = commands {
            return self.command(command, scope, input);
        }
        let mut stream = input.clone();
        for (place, command) in commands.iter().enumerate() {
            if place > 0 {
                self.capture(&stream);
            }
            stream = self.command(command, &mut scope.clone(), &stream)?;
        }
        Ok(stream)
    }

    pub fn capture(&mut self, stream: &Stream) {
        stream.calls.iter().for_each(|&index| self.calls[index].is_captured = true);
    }

    fn command(&mut self, command: &Command, scope: &mut Scope, input: &Stream) -> Result<Stream> {
        self.spend(COST_OF_A_STEP)?;
        match command {
            Command::Simple(simple) => self.simple(simple, scope, input),
            Command::Compound(compound, redirects) => {
                let plumbing = self.plumbing(redirects.iter().flat_map(|list| &list.0), scope, input)?;
                let output = self.compound(compound, scope, &plumbing.input)?;
                Ok(self.divert(output, plumbing))
            }
            Command::Function(function) => {
                scope.functions.insert(function.fname.value.clone(), Rc::new(function.body.clone()));
                Ok(Stream::silent())
            }
            Command::ExtendedTest(test, _) => self.test(&test.expr, scope).map(|()| Stream::silent()),
        }
    }

    pub fn compound(&mut self, compound: &CompoundCommand, scope: &mut Scope, input: &Stream) -> Result<Stream> {
        self.nested(|walker| match compound {
            CompoundCommand::Arithmetic(sum) => walker.arithmetic(&sum.expr.value, scope).map(|()| Stream::silent()),
            CompoundCommand::ArithmeticForClause(clause) => walker.lists([&clause.body.list], scope, input),
            CompoundCommand::BraceGroup(group) => walker.lists([&group.list], scope, input),
            CompoundCommand::Subshell(subshell) => walker.lists([&subshell.list], &mut scope.clone(), input),
            CompoundCommand::ForClause(clause) => walker.for_each(clause, scope, input),
            CompoundCommand::CaseClause(clause) => {
                walker.expand(&clause.value.value, scope)?;
                walker.lists(clause.cases.iter().filter_map(|case| case.cmd.as_ref()), scope, input)
            }
            CompoundCommand::IfClause(clause) => {
                let others =
                    clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                walker.lists([&clause.condition, &clause.then].into_iter().chain(others), scope, input)
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                walker.lists([&clause.0, &clause.1.list], scope, input)
            }
            CompoundCommand::Coprocess(coprocess) => walker.command(&coprocess.body, &mut scope.clone(), input),
        })
    }

    fn for_each(&mut self, clause: &ast::ForClauseCommand, scope: &mut Scope, input: &Stream) -> Result<Stream> {
        let mut values = Vec::new();
        for word in clause.values.iter().flatten() {
            values.extend(self.expand(&word.value, scope)?);
        }
        if values.is_empty() {
            values = self.expand("\"$@\"", scope)?;
        }
        let mut output = Stream::silent();
        for value in values {
            scope.set(&clause.variable_name, vec![value]);
            output.append(self.lists([&clause.body.list], scope, input)?);
        }
        Ok(output)
    }

    fn test(&mut self, test: &ExtendedTestExpr, scope: &mut Scope) -> Result<()> {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left, scope).and_then(|()| self.test(right, scope))
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => self.test(inner, scope),
            ExtendedTestExpr::UnaryTest(_, word) => self.expand_whole(&word.value, scope).map(drop),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.expand_whole(&left.value, scope).and_then(|_| self.expand_whole(&right.value, scope)).map(drop)
            }
        }
    }

    fn simple(&mut self, command: &ast::SimpleCommand, scope: &mut Scope, input: &Stream) -> Result<Stream> {
        let prefix = command.prefix.as_ref().map_or(&[][..], |prefix| &prefix.0);
        let suffix = command.suffix.as_ref().map_or(&[][..], |suffix| &suffix.0);
        let words = self.words(command.word_or_name.as_ref(), suffix, scope, input)?;
        let redirects = prefix.iter().chain(suffix).filter_map(|item| match item {
            Item::IoRedirect(redirect) => Some(redirect),
            _ => None,
        });
        let plumbing = self.plumbing(redirects, scope, input)?;

        // An assignment in front of a program holds for that program alone.
        let has_assignments = prefix.iter().any(|item| matches!(item, Item::AssignmentWord(..)));
        let mut own_scope = (has_assignments && !words.is_empty()).then(|| scope.clone());
        for item in prefix {
            let scope = own_scope.as_mut().unwrap_or(scope);
            if let Item::AssignmentWord(assignment, _) = item {
                let name = self.assign(assignment, scope)?;
                if !words.is_empty() {
                    scope.export(name);
                }
            }
        }
        // What `IFS= read name` reads outlasts it.
        let own_scope = own_scope.as_mut().filter(|_| words.first().is_none_or(|word| !listed(READERS, &word.text)));
        let output = self.run(words, own_scope.unwrap_or(scope), &plumbing.input)?;
        Ok(self.divert(output, plumbing))
    }

    fn words(
        &mut self,
        name: Option<&ast::Word>,
        suffix: &[Item],
        scope: &mut Scope,
        input: &Stream,
    ) -> Result<Vec<Word>> {
        let mut words = name.map_or(Ok(Vec::new()), |name| self.expand(&name.value, scope))?;
        for item in suffix {
            match item {
                Item::Word(word) => words.extend(self.expand(&word.value, scope)?),
                Item::AssignmentWord(ast::Assignment { value: ast::AssignmentValue::Scalar(value), .. }, word) => {
                    let mut whole = Word::literal(word.value.strip_suffix(&value.value).unwrap_or_default());
                    whole.push(&self.expand_whole(&value.value, scope)?);
                    words.push(whole);
                }
                Item::AssignmentWord(array, _) => drop(self.assign(array, scope)?),
                // As with `tee >(…)`, what the program writes there is taken to be its input.
                Item::ProcessSubstitution(ast::ProcessSubstitutionKind::Write, subshell) => {
                    self.nested(|walker| walker.lists([&subshell.list], &mut scope.clone(), input))?;
                    words.push(Word::literal("/dev/fd/63"));
                }
                Item::ProcessSubstitution(_, subshell) => {
                    let sources = self.substitute(subshell, scope)?.calls;
                    words.push(Word { sources, ..Word::literal("/dev/fd/63") });
                }
                Item::IoRedirect(_) => {}
            }
        }
        Ok(words)
    }

    fn assign<'n>(&mut self, assignment: &'n ast::Assignment, scope: &mut Scope) -> Result<&'n str> {
        let (ast::AssignmentName::VariableName(name) | ast::AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let mut values = scope.get(name).filter(|_| assignment.append).unwrap_or_default();
        match &assignment.value {
            ast::AssignmentValue::Scalar(word) => {
                values.push(self.expand_whole(&word.value, scope)?);
                values = vec![Word::join(&values, "")];
            }
            ast::AssignmentValue::Array(elements) => {
                for (_, word) in elements {
                    values.extend(self.expand(&word.value, scope)?);
                }
            }
        }
        scope.set(name, values);
        Ok(name)
    }

    fn substitute(&mut self, subshell: &ast::SubshellCommand, scope: &Scope) -> Result<Stream> {
        let output = self.nested(|walker| walker.lists([&subshell.list], &mut scope.clone(), &Stream::default()))?;
        self.capture(&output);
        Ok(output)
    }

    fn plumbing<'r>(
        &mut self,
        redirects: impl Iterator<Item = &'r IoRedirect>,
        scope: &mut Scope,
        input: &Stream,
    ) -> Result<Plumbing> {
        let mut plumbing = Plumbing { input: input.clone(), output: Vec::new(), errors: Vec::new() };
        let text = |word| Stream { lines: Some(vec![word]), ..Stream::default() };
        for redirect in redirects {
            match redirect {
                IoRedirect::HereString(_, word) => plumbing.input = text(self.expand_whole(&word.value, scope)?),
                IoRedirect::HereDocument(_, heredoc) => plumbing.input = text(self.expand_heredoc(heredoc, scope)?),
                IoRedirect::OutputAndError(word, appends) => {
                    let path = self.expand_whole(&word.value, scope)?.resolve(&scope.folder);
                    plumbing.output.push(Redirect { path, appends: *appends });
                }
                IoRedirect::File(_, kind, Target::ProcessSubstitution(_, subshell)) => {
                    let output = self.substitute(subshell, scope)?;
                    if matches!(kind, Kind::Read) {
                        plumbing.input = output;
                    }
                }
                IoRedirect::File(descriptor, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                    let word = self.expand_whole(&word.value, scope)?;
                    if !word.text.chars().all(|c| c.is_ascii_digit() || c == '-') {
                        plumbing.open(word.resolve(&scope.folder), *descriptor, kind);
                    }
                }
                IoRedirect::File(_, _, Target::Fd(_)) => {}
            }
        }
        Ok(plumbing)
    }

    fn divert(&mut self, output: Stream, plumbing: Plumbing) -> Stream {
        for &index in &output.calls {
            self.calls[index].writes.extend(plumbing.output.iter().chain(&plumbing.errors).cloned());
        }
        if plumbing.output.is_empty() { output } else { Stream::silent() }
    }
}

impl Plumbing {
    fn open(&mut self, path: Word, descriptor: Option<ast::IoFd>, kind: &Kind) {
        let appends = matches!(kind, Kind::Append | Kind::ReadAndWrite);
        match (kind, descriptor) {
            (Kind::Read | Kind::DuplicateInput, _) => self.input = Stream { files: vec![path], ..Stream::default() },
            (_, None | Some(1)) => self.output.push(Redirect { path, appends }),
            _ if path.text == "/dev/null" => {}
            _ => self.errors.push(Redirect { path, appends }),
        }
    }
}

fn is_simple(program: &ast::Program) -> bool {
    let [CompoundList(items)] = &program.complete_commands[..] else { return false };
    let [ast::CompoundListItem(list, ast::SeparatorOperator::Sequence)] = &items[..] else { return false };
    let [Command::Simple(command)] = &list.first.seq[..] else { return false };
    let mut arguments = command.suffix.iter().flat_map(|suffix| &suffix.0);
    list.additional.is_empty()
        && !list.first.bang
        && command.prefix.is_none()
        && arguments.all(|item| matches!(item, Item::Word(_) | Item::AssignmentWord(..)))
}
