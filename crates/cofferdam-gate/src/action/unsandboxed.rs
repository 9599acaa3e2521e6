//! Which commands may run on the host, and in what form.

use cofferdam_core::{Decision, Finding};
use cofferdam_policy::Scoped;
use cofferdam_shell::{Call, Form, listed};

use super::matching::{self, Reach};
use super::ruling::quote;
use super::{ActionGate, Reading, Ruling, pattern};

/// An agent can write hooks and some settings, so none of them gets to run on the host.
const GIT_SAFEGUARDS: [&str; 3] = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "protocol.ext.allow=never"];
/// Anything else could be an alias, or runs a program by its nature.
const GIT_COMMANDS: &str =
    "push fetch pull ls-remote commit tag status log diff show branch merge lfs verify-commit verify-tag";
/// Git takes any unambiguous start of a long option.
const GIT_OPTIONS: &str =
    "--upload-pack --receive-pack --exec --strategy --ext-diff --output --template --recurse-submodules";
const PROGRAM_OPTIONS: &[&str] = &[
    "git pull|merge -s|-s*",
    "ssh|scp|sftp -o|-o*|-F|-F*|-S|-S*|-I|-D",
    "rsync -e|-e*|--rsh|--rsync-path",
    "tar -I|-F|--to-command|--use-compress-program|--checkpoint-action|--rsh-command|--info-script",
    "kubectl|helm --kubeconfig|--post-renderer",
    "docker --config",
    "gh alias|extension|ext|config",
    "find -exec|-execdir|-ok|-okdir",
];

impl ActionGate<'_> {
    /// The program and arguments to run on the host, if `sandbox.unsandboxed` lists the command and it is fit for that.
    pub fn unsandboxed(&self, reading: &Reading, ruling: &mut Ruling) -> Option<Vec<String>> {
        let Scoped { value: rule, scope } = self.policy.sandbox.unsandboxed.iter().find(|rule| {
            let mut outermost =
                reading.script.calls.iter().zip(&reading.lines).filter(|(call, _)| call.parent.is_none());
            let pattern = rule.value.pattern().unwrap_or_default();
            outermost.any(|(call, line)| !call.is_implied && matching::command(pattern, Reach::Exact, call, line))
        })?;
        let entry = format!("unsandboxed: {rule}");
        let call = reading.script.calls.first()?;
        if !reading.script.is_simple || call.words.iter().any(|word| !word.is_known() || word.form != Form::Literal) {
            ruling.note(entry, Some(*scope), "stays in the sandbox, since it is not one program with plain arguments");
            return None;
        }
        if let Some(reason) = refusal(&reading.script.calls) {
            let message = format!("{} would run on the host, and {reason}", quote(&call.line()));
            let instead = "Leave that out, or ask the user to run the command";
            ruling.object(
                entry,
                Some(*scope),
                Finding { firm: true, ..Finding::new("unsandboxed", Decision::Block, message, instead) },
            );
            return None;
        }
        ruling.note(entry, Some(*scope), "runs on the host");
        let mut words: Vec<_> = call.words.iter().map(|word| word.text.clone()).collect();
        if call.program() == "git" {
            words.splice(1..1, GIT_SAFEGUARDS.into_iter().flat_map(|setting| ["-c".to_owned(), setting.to_owned()]));
        }
        Some(words)
    }
}

fn refusal(calls: &[Call]) -> Option<&'static str> {
    let call = calls.first()?;
    let is_program_option = |text: &str| {
        let name = text.split('=').next().unwrap_or_default();
        text.starts_with("ext::") || (name.len() > 2 && GIT_OPTIONS.split(' ').any(|option| option.starts_with(name)))
    };
    let is_git = call.program() == "git";
    if calls.iter().any(|call| call.program() == "cofferdam") {
        Some("cofferdam is never run that way")
    } else if calls.iter().skip(1).any(|inner| inner.machine == call.machine) {
        Some("it starts another program there")
    } else if is_git && !call.arguments().first().is_some_and(|command| listed(GIT_COMMANDS, &command.text)) {
        Some("git takes only its everyday subcommands there, with no option before them")
    } else if pattern::matches(PROGRAM_OPTIONS, call)
        || (is_git && call.arguments().iter().any(|word| is_program_option(&word.text)))
    {
        Some("one of its options can name a program")
    } else {
        None
    }
}
