//! `find` and `fd`: what they would find, as globs, and what they would do with it.

use crate::{Args, Call, Form, Word, listed};

/// Tests that leave the match as wide as the names alone make it.
const BROAD: &str = "-name -iname -type -maxdepth -mindepth -depth -xdev -mount -print -print0 -delete -o -or -a -and";
const FD_OPTIONS: &str =
    "-e --extension -t --type -E --exclude -d --max-depth -S --size --changed-before --changed-within";

#[derive(Default)]
pub(crate) struct Search {
    pub found: Vec<Word>,
    pub deletes: bool,
    /// `{}` stands for what is found.
    pub commands: Vec<Vec<Word>>,
}

pub(crate) fn read(call: &Call) -> Search {
    if call.program() == "find" { find(call.arguments()) } else { fd(call.arguments()) }
}

fn find(arguments: &[Word]) -> Search {
    let arguments = &arguments[arguments.iter().take_while(|word| listed("-H -L -P -E -x", &word.text)).count()..];
    let (roots, mut rest) =
        arguments.split_at(arguments.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
    let (mut search, mut names, mut form, mut is_shallow) = (Search::default(), Vec::new(), Form::Glob, false);
    let mut is_negated = false;
    while let Some((word, after)) = rest.split_first() {
        rest = after;
        let next = |place: usize| after.get(place).map_or("", |word| word.text.as_str());
        match word.text.as_str() {
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let length = after.iter().take_while(|word| !listed("; +", &word.text)).count();
                search.commands.push(after[..length].to_vec());
                rest = &after[length..];
            }
            "-delete" => search.deletes = true,
            "-maxdepth" => is_shallow = next(0) == "1",
            "-name" | "-iname" if !is_negated && (next(1), next(2)) != ("-prune", "-o") => names.push(next(0)),
            test if test.starts_with('-') && !listed(BROAD, test) && !is_negated && test != "-not" => {
                form = Form::Selection;
            }
            _ => {}
        }
        is_negated = listed("! -not", &word.text);
    }
    search.found = below(roots, &names, is_shallow, form);
    search
}

fn fd(arguments: &[Word]) -> Search {
    let mut parts = arguments.splitn(2, |word| listed("-x --exec -X --exec-batch", &word.text));
    let args = Args::parse(parts.next().unwrap_or_default(), FD_OPTIONS);
    let names: Vec<_> = args.values("-e --extension").map(|extension| format!("*.{}", extension.text)).collect();
    let form = if listed(". .*", args.operand(0)) || args.operands.is_empty() { Form::Glob } else { Form::Selection };
    let found = below(args.operands_from(1), &names.iter().map(String::as_str).collect::<Vec<_>>(), false, form);
    let commands = parts.map(|command| {
        let marker = (!command.iter().any(|word| word.text.contains('{'))).then(|| Word::literal("{}"));
        command.iter().cloned().chain(marker).collect()
    });
    Search { found, deletes: false, commands: commands.collect() }
}

fn below(roots: &[Word], names: &[&str], is_shallow: bool, form: Form) -> Vec<Word> {
    let here = [Word::literal(".")];
    let roots = if roots.is_empty() { &here[..] } else { roots };
    let names = if names.is_empty() { &["*"][..] } else { names };
    let folders = if is_shallow { "" } else { "**/" };
    roots.iter().flat_map(|root| names.iter().map(move |name| root.below(&format!("{folders}{name}"), form))).collect()
}
