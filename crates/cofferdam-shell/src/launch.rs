//! Records a call, and follows it into whatever it starts.

use crate::expand::split_fields;
use crate::parse::Result;
use crate::scope::{Scope, Stream};
use crate::walk::Walker;
use crate::wrappers::{self, Runs, Wrapped};
use crate::{Args, Call, Machine, Mount, ShellError, Word, inline, listed, output, search};

const SHELLS: &str = "sh bash dash zsh ksh ash fish";
const DECODERS: &str = "base64 base32 xxd rev openssl";
const XARGS_OPTIONS: &str = "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s -j --jobs";

impl Walker<'_> {
    pub fn run(&mut self, words: Vec<Word>, scope: &mut Scope, input: &Stream) -> Result<Stream> {
        let index = self.record(words, scope, input)?;
        let call = self.calls[index].clone();
        let inner = match self.builtin_of(&call, scope, input)? {
            Some(output) => Some(output),
            None => self.nested(|walker| walker.follow(&call, index, scope, input))?,
        };
        let lines = match &inner {
            Some(inner) => inner.lines.clone(),
            None => output::predict(&call, input, self.start),
        };
        let calls = std::iter::once(index).chain(inner.into_iter().flat_map(|inner| inner.calls)).collect();
        Ok(Stream { calls, lines, files: Vec::new() })
    }

    fn record(&mut self, words: Vec<Word>, scope: &Scope, input: &Stream) -> Result<usize> {
        let call = Call {
            words,
            environment: scope.environment(),
            folder: scope.folder.clone(),
            machine: scope.machine.clone(),
            mounts: scope.mounts.clone(),
            reads: input.files.clone(),
            input: input.text(),
            fed_by: input.calls.clone(),
            parent: scope.parent,
            ..Call::default()
        };
        let sources = call.mounts.iter().map(|mount| &mount.source);
        let values = call.environment.iter().map(|(_, value)| value).chain(sources);
        self.spend(call.words.iter().chain(&call.input).chain(values).map(|word| word.text.len() + 64).sum())?;
        self.calls.push(call);
        Ok(self.calls.len() - 1)
    }

    /// Records an effect that the parent has by itself, as the call that would have the same.
    pub fn imply(&mut self, words: Vec<Word>, scope: &Scope) -> Result<usize> {
        let index = self.record(words, scope, &Stream::default())?;
        self.calls[index].is_implied = true;
        Ok(index)
    }

    fn builtin_of(&mut self, call: &Call, scope: &mut Scope, input: &Stream) -> Result<Option<Stream>> {
        match call.words.first() {
            Some(name) => self.builtin(&name.text, &call.words, scope, input),
            None => Ok(Some(Stream::silent())),
        }
    }

    /// The output of what the call starts; `None` if it starts nothing that the text shows.
    fn follow(&mut self, call: &Call, index: usize, outer: &Scope, input: &Stream) -> Result<Option<Stream>> {
        let scope = || Scope { parent: Some(index), ..outer.inherited() };
        let output = match call.program() {
            program if listed(SHELLS, program) => self.shell(call, scope(), input)?,
            "xargs" | "parallel" => Some(self.xargs(call, scope(), input)?),
            "find" | "fd" | "fdfind" => return self.search(call, &scope()),
            program => match wrappers::unwrap(program, call.arguments()) {
                Some(wrapped) => self.wrapped(wrapped, scope(), input)?,
                None if program == "git" => return self.git(call, scope(), input),
                None if inline::is_interpreter(program) => return self.interpreter(call, scope(), input),
                None => None,
            },
        };
        self.calls[index].is_wrapper = output.is_some();
        Ok(output)
    }

    fn shell(&mut self, call: &Call, mut scope: Scope, input: &Stream) -> Result<Option<Stream>> {
        let args = Args::leading(call.arguments(), "-o -O --rcfile --init-file");
        let (text, input) = match (args.operands.first(), &call.input) {
            _ if args.has("-n") => return Ok(None),
            (Some(text), _) if args.has("-c") => (text, input),
            (first, Some(text)) if args.has("-s") || first.is_none_or(|word| word.text == "-") => {
                (text, &Stream::default())
            }
            (None, None) if call.fed_by.iter().any(|&source| listed(DECODERS, self.calls[source].program())) => {
                return Err(ShellError::Encoded);
            }
            _ => return Ok(None),
        };
        scope.parameters = args.operands_from(1).to_vec();
        self.script(&text.text, &mut scope, input).map(Some)
    }

    fn wrapped(&mut self, wrapped: Wrapped, mut scope: Scope, input: &Stream) -> Result<Option<Stream>> {
        let Wrapped { wrapper, own, mut inner } = wrapped;
        let place = own.operands.iter().chain(own.values("-n --namespace --context -a --app -e --environment"));
        let place = || place.map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
        match wrapper.runs {
            Runs::InContainer if scope.machine == Machine::Local => {
                let mounts = Mount::all_in(&own, &scope.folder);
                scope = Scope { mounts, ..Scope::on(Machine::Container(own.operand(0).to_owned()), scope.parent) };
            }
            Runs::Remotely => scope = Scope::on(Machine::Remote(place()), scope.parent),
            Runs::Here | Runs::InContainer => {}
        }
        if let Some(folder) = own.value(wrapper.folder_options) {
            scope.enter(folder);
        }
        if wrapper.runs == Runs::InContainer {
            inner.splice(..0, own.value("--entrypoint").filter(|program| !program.text.is_empty()).cloned());
        }
        if let Some(script) = own.value(wrapper.script_options) {
            return self.script(&script.text, &mut scope, input).map(Some);
        }
        if wrapper.through_shell {
            return match (inner.is_empty(), input.text()) {
                (false, _) => self.script(&Word::join(&inner, " ").text, &mut scope, input).map(Some),
                (true, Some(text)) => self.script(&text.text, &mut scope, &Stream::default()).map(Some),
                (true, None) => Ok(None),
            };
        }
        let assignments = inner.iter().take_while(|word| word.split_once('=').is_some_and(|(name, _)| is_name(name)));
        for word in inner.drain(..assignments.count()).collect::<Vec<_>>() {
            if let Some((name, value)) = word.split_once('=') {
                scope.set(name, vec![value]);
                scope.export(name);
            }
        }
        (!inner.is_empty()).then(|| self.run(inner, &mut scope, input)).transpose()
    }

    fn xargs(&mut self, call: &Call, mut scope: Scope, input: &Stream) -> Result<Stream> {
        let args = Args::leading(call.arguments(), XARGS_OPTIONS);
        let mut parts = args.operands.splitn(2, |word| word.text == ":::");
        let mut template = parts.next().unwrap_or_default().to_vec();
        let items = parts.next().map_or_else(|| input.items("$(input)"), <[Word]>::to_vec);
        match &template[..] {
            [] => template.push(Word::literal("echo")),
            [command] if call.program() == "parallel" && command.text.contains(' ') => {
                template.splice(..0, ["sh", "-c"].map(Word::literal));
            }
            _ => {}
        }
        let braces = (args.has("-i --replace") || call.program() == "parallel").then_some("{}");
        let marker = args.value("-I -J").map(|marker| marker.text.as_str()).or(braces);
        match marker.filter(|marker| template.iter().any(|word| word.text.contains(marker))) {
            Some(marker) => self.for_items(&template, marker, &items, &scope),
            None => {
                template.extend(items.iter().flat_map(split_fields));
                self.run(template, &mut scope, &Stream::default())
            }
        }
    }

    fn for_items(&mut self, template: &[Word], marker: &str, items: &[Word], scope: &Scope) -> Result<Stream> {
        let mut output = Stream::silent();
        for item in items {
            let words = template.iter().map(|word| replace(word, marker, item)).collect();
            output.append(self.run(words, &mut scope.clone(), &Stream::default())?);
        }
        Ok(output)
    }

    fn search(&mut self, call: &Call, scope: &Scope) -> Result<Option<Stream>> {
        let search = search::read(call);
        if search.deletes {
            let words = ["rm", "-r", "--"].map(Word::literal).into_iter().chain(search.found.iter().cloned());
            self.imply(words.collect(), scope)?;
        }
        let mut output = Stream { lines: Some(search.found.clone()), ..Stream::default() };
        for command in &search.commands {
            output.append(self.for_items(command, "{}", &search.found, scope)?);
        }
        Ok(Some(output))
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn replace(word: &Word, marker: &str, item: &Word) -> Word {
    if marker.is_empty() || !word.text.contains(marker) {
        return word.clone();
    }
    let mut replaced = Word { text: String::new(), unknown_at: word.unknown_at.map(|_| 0), ..word.clone() };
    for (place, part) in word.text.split(marker).enumerate() {
        if place > 0 {
            replaced.push(item);
        }
        replaced.text.push_str(part);
    }
    replaced
}
