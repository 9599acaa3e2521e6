//! Reads the subcommands of a program that no table describes. Most tools say what they do in the same few words.

use cofferdam_shell::{Call, listed};

use crate::action::pattern::{self, any_of, parts};

/// Their operands are files, packages, text or things on this machine, whatever those are called.
const EVERYDAY: &str = "echo printf cat ls ll tree cd pushd mkdir rmdir touch cp mv rm ln chmod chown stat file du wc \
    head tail less more diff sort uniq cut tr tee test [ which type man tldr help export unset alias read source . grep \
    egrep fgrep rg ag ack sed awk jq yq find fd tar zip unzip vi vim nvim nano code open git hg jj svn npm pnpm yarn bun \
    pip pip3 uv poetry conda cargo go apt apt-get brew dnf yum snap pytest jest vitest mocha playwright rspec eslint \
    prettier ruff mypy shellcheck tsc rails rake make just task python python3 node ruby php sh bash zsh tmux pkill \
    pgrep ip kind k3d minikube vagrant molecule multipass colima docker podman docker-compose cofferdam";
const CHECKERS: &str = "*lint* *fmt *format* *check* *spell* *grep *test* *conform *scan*";
/// With one of these, a command only looks, or makes something whose name follows.
const LOOKING: &str = "get list ls show view describe status logs log diff plan preview check validate lint test help \
    info inspect history generate build make add new create";
const DEEPEST: usize = 3;

/// The words of its subcommands, in lower case. Empty if the program is everyday, is in `tables`, or only looks.
pub(super) fn of(call: &Call, tables: &[&[&str]]) -> Vec<String> {
    let program = call.program();
    let describes = |row: &&str| row.split(' ').next().is_some_and(|programs| any_of(programs, program));
    // A project's own program is most likely being tried out.
    let is_by_path = call.words.first().is_none_or(|word| word.text.contains('/'));
    if is_by_path
        || any_of(CHECKERS, program)
        || listed(EVERYDAY, program)
        || tables.iter().copied().flatten().any(describes)
    {
        return Vec::new();
    }
    let operands = pattern::operands(call).into_iter().filter(|operand| operand.after.is_none()).take(DEEPEST);
    let names =
        operands.map(|operand| operand.word.text.as_str()).filter(|text| !text.contains(['/', '.', ' ', '=', '_']));
    let words: Vec<_> = names.flat_map(parts).collect();
    if words.iter().take(2).any(|word| listed(LOOKING, word)) { Vec::new() } else { words }
}
