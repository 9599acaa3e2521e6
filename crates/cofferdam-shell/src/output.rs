//! What a few programs print, for following a path or a script through a pipe or a substitution.

use crate::expand::unescape;
use crate::scope::Stream;
use crate::{Args, Call, Form, Machine, Start, Word, listed};

/// One word for each line; `None` if the text doesn't tell.
pub(crate) fn predict(call: &Call, input: &Stream, start: Start<'_>) -> Option<Vec<Word>> {
    let one = |word| Some(vec![word]);
    let args = || call.args("");
    match call.program() {
        "echo" => one(echo(call.arguments())),
        "printf" => printf(call.arguments()),
        "true" | "false" | ":" | "set" | "test" | "[" | "mkdir" | "exit" => Some(Vec::new()),
        "cat" if args().operands.iter().all(|word| word.text == "-") => input.lines.clone(),
        "tee" | "sort" | "uniq" | "tac" | "tr" => input.lines.clone(),
        "head" | "tail" => input.lines.as_deref().map(some_of),
        // These pick from a list of found paths far more often than they make other paths of them.
        "sed" | "awk" | "cut" | "comm" => {
            input.lines.as_deref().filter(|lines| lines.iter().all(|line| line.form != Form::Literal)).map(some_of)
        }
        "npm" | "pnpm" if args().operand(0) == "root" && args().options.is_empty() => {
            one(Word::literal("node_modules"))
        }
        "grep" | "egrep" | "rg" => grep(call, input),
        "pwd" => one(call.folder.clone()),
        "realpath" | "readlink" => args().operands.first().and_then(|path| one(call.resolve(path))),
        "dirname" => {
            args().operands.first().and_then(|path| one(path.below("..", Form::Literal).resolve(&call.folder)))
        }
        "basename" => args()
            .operands
            .first()
            .filter(|path| path.is_known())
            .and_then(|path| one(Word { text: path.name().to_owned(), ..path.clone() })),
        "mktemp" => one(mktemp(call)),
        "date" | "seq" | "uuidgen" | "nproc" => one(Word::literal("0")),
        "ls" => Some(ls(&args())),
        "kubectl" | "oc" => kubectl(call).and_then(one),
        "git" if call.machine == Machine::Local => git(call, start),
        _ => None,
    }
}

fn echo(arguments: &[Word]) -> Word {
    let options = arguments.iter().take_while(|word| listed("-n -e -E -ne -en", &word.text)).count();
    let line = Word::join(&arguments[options..], " ");
    let has_escapes = arguments[..options].iter().any(|option| option.text.contains('e'));
    if has_escapes { unescaped(&line) } else { line }
}

fn printf(arguments: &[Word]) -> Option<Vec<Word>> {
    let (format, values) = arguments.split_first()?;
    if listed(r"%s %s\n %s\0", &format.text) {
        return Some(values.to_vec());
    }
    let mut line = unescaped(format);
    for value in values {
        line.text = line.text.replacen("%s", &value.text, 1);
        line.push(&Word { text: String::new(), ..value.clone() });
    }
    line.unknown_at = line.unknown_at.map(|_| 0);
    Some(vec![line])
}

fn unescaped(word: &Word) -> Word {
    Word { text: unescape(&word.text), unknown_at: word.unknown_at.map(|_| 0), ..word.clone() }
}

fn some_of(lines: &[Word]) -> Vec<Word> {
    let narrowed = |line: &Word| if line.form == Form::Glob { Form::Selection } else { line.form };
    lines.iter().map(|line| Word { form: narrowed(line), ..line.clone() }).collect()
}

fn grep(call: &Call, input: &Stream) -> Option<Vec<Word>> {
    let args = call.args("-e -f -m -A -B -C -g -t --glob --type");
    if !args.has("-l -L --files-with-matches --files") {
        return input.lines.as_deref().filter(|_| !args.has("-o -c")).map(some_of);
    }
    let roots = args.operands_from(usize::from(!args.has("-e -f --files")));
    let here = roots.is_empty().then(|| Word::literal("."));
    Some(roots.iter().chain(&here).map(|root| root.below("**/*", Form::Selection)).collect())
}

fn mktemp(call: &Call) -> Word {
    let args = call.args("-p");
    match (args.value("-p --tmpdir"), args.operands.first()) {
        (Some(folder), _) => folder.below("tmp.XXXXXX", Form::Literal),
        (None, Some(template)) if !args.has("-t --tmpdir") => template.clone(),
        (None, _) => Word::literal("/tmp/tmp.XXXXXX"),
    }
}

fn ls(args: &Args) -> Vec<Word> {
    let entries = |path: &Word| {
        if path.form == Form::Literal && !args.has("-d") { path.below("*", Form::Glob) } else { path.clone() }
    };
    let here = args.operands.is_empty().then(|| Word::literal("."));
    args.operands.iter().chain(&here).map(entries).collect()
}

/// `kubectl get pods -o name` prints `pod/NAME`.
fn kubectl(call: &Call) -> Option<Word> {
    let args = call.args("-n --namespace --context -l --selector --field-selector -o --output");
    let prints_names = args.operand(0) == "get" && args.value("-o --output")?.text == "name";
    let kind = args.operands.get(1).filter(|_| prints_names)?;
    Some(kind.below("*", Form::Selection))
}

fn git(call: &Call, start: Start<'_>) -> Option<Vec<Word>> {
    let args = call.args("-C -c");
    let word = match args.operand(0) {
        "rev-parse" if args.has("--show-toplevel") => Word::literal(start.workspace),
        "rev-parse" | "symbolic-ref" if args.has("--abbrev-ref --short") && args.operand(1) == "HEAD" => {
            Word::literal("HEAD")
        }
        "branch" if args.has("--show-current") => Word::literal("HEAD"),
        "ls-files" | "diff" if args.operand(0) == "ls-files" || args.has("--name-only") => {
            let paths = args.operands_from(args.before_separator.unwrap_or(if args.operand(0) == "diff" {
                usize::MAX
            } else {
                1
            }));
            let is_narrow = !paths.is_empty() || args.has("-o --others -i --ignored -d --deleted");
            call.folder.below("**/*", if is_narrow { Form::Selection } else { Form::Glob })
        }
        _ => return None,
    };
    Some(vec![word])
}
