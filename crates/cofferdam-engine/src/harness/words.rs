//! All that an agent is told. Each message says what became of its work, why, and what to do next.

use std::path::Path;

use cofferdam_core::{ChangeSet, Decision, Finding, Requirement, Verdict, count, printable};
use cofferdam_gate::MERGE_CONFLICT;
use cofferdam_harness::Harness;
use cofferdam_policy::{Enforcement, Policy};

use super::{Place, Session};
use crate::review::{self, Dossier};

const MOST_FINDINGS: usize = 10;
const MOST_DIFF_LINES: usize = 40;
const LONGEST_LINE: usize = 300;

pub(super) const CANNOT_REWRITE: &str = "cofferdam: a hook in the policy rewrote this call, and only shell commands \
    can be rewritten here. Nothing was done. Tell the user.";

pub(super) fn briefing(session: &Session, policy: &Policy) -> String {
    const NETWORK: &str = "The network is closed except for hosts that the user has allowed.";
    let shell = if session.place != Place::Host {
        format!(
            "You are working in a sandbox. All that you write is staged, and lands only when the user applies it and \
             the rules allow it. {NETWORK}"
        )
    } else if session.has_transactions() {
        format!(
            "Each shell command runs in a sandbox, and what it writes lands whole if the rules allow it, or not at all. \
             Only the workspace and /tmp are writable. Send a background process's output to /tmp, where it shows at \
             once. {NETWORK}"
        )
    } else {
        "Shell commands are judged by their text before they run.".to_owned()
    };
    let verdicts = match policy.enforcement {
        Enforcement::Enforce => {
            "File edits and risky commands are judged before they run. A refusal says why, and what to do instead: \
             follow it, and don't work around it. Only the user can approve."
        }
        Enforcement::Observe => "This is a trial period: the rules' verdicts are recorded, and stop nothing.",
    };
    format!("cofferdam governs this session.\n{shell}\n{verdicts}")
}

/// About a call that did not run.
pub fn denial(verdict: &Verdict, program: &str) -> String {
    let (id, findings) = (&verdict.id, findings(verdict));
    match verdict.decision {
        Decision::Escalate => format!(
            "cofferdam: held for review ({id}). Nothing was run or written.\n{findings}\
             A person has to agree to this. Don't try it another way: tell the user (`cofferdam approve {id}`), and carry on with other work."
        ),
        _ => format!(
            "cofferdam: blocked ({id}). Nothing was run or written.\n{findings}{}",
            how_to_request(verdict, program)
        ),
    }
}

/// For the person, in the harness's own prompt.
pub(super) fn question(verdict: &Verdict) -> String {
    let reasons: Vec<String> = stops(verdict).take(MOST_FINDINGS).map(headline).collect();
    format!("cofferdam holds this for review ({}): {}", verdict.id, reasons.join("; "))
}

/// For the person, in the harness's own prompt. Claude Code shows ten lines, so the diff comes last.
pub(super) fn request(dossier: &Dossier, change: &ChangeSet) -> String {
    let review::Escalation { id, verdict, why, place, .. } = &dossier.escalation;
    let files = change.changes.iter().filter(|change| change.has_content()).map(|change| change.path.to_string());
    let (effect, subject) = match place {
        review::Place::Action => ("lets this pass once", vec![verdict.action.summary.clone()]),
        review::Place::Stage { .. } => ("lands", files.collect()),
    };
    let objection = |finding: &Finding| {
        let why = finding.why.as_ref().map(|why| format!(". {why}")).unwrap_or_default();
        let owners: String = finding.owners.iter().map(|owner| format!(" {owner}")).collect();
        format!("{}{why}{owners}", headline(finding))
    };
    let is_change =
        |line: &&str| line.starts_with(['+', '-']) && !line.starts_with("--- a/") && *line != "--- /dev/null";
    [
        format!("cofferdam: the agent asks for an exception. In full: cofferdam review {id}\n"),
        excerpt([format!("Yes {effect}: {}", subject.join(", "))], 1),
        excerpt((!dossier.effects.is_empty()).then(|| format!("also: {}", dossier.effects.join("; "))), 1),
        excerpt(stops(verdict).map(objection), 3),
        excerpt(why.iter().map(|why| format!("the agent's reason: {why}")), 1),
        excerpt(dossier.patch.lines().filter(is_change).map(str::to_owned), MOST_DIFF_LINES),
    ]
    .concat()
}

/// What is cut is said to be.
fn excerpt(lines: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut lines = lines.into_iter();
    let shown = |line: String| {
        let (start, rest) = line.split_at(line.floor_char_boundary(LONGEST_LINE));
        format!("{}{}\n", printable(start), if rest.is_empty() { "" } else { " (cut)" })
    };
    let text: String = lines.by_ref().take(most).map(shown).collect();
    match lines.count() {
        0 => text,
        more => format!("{text}(and {more} more)\n"),
    }
}

/// The output of a `request` whose prompt was accepted.
pub(super) fn accepted(id: &str) -> String {
    format!(
        "cofferdam: the prompt about {id} was accepted. That takes effect before your next step: a kept change lands, \
         and a refused call passes once if you repeat it. Carry on; you will be told if it can't.\n"
    )
}

pub(super) fn nobody_answered(id: &str) -> String {
    format!(
        "{id} is not approved, since no person is known to have answered its prompt. It waits for review: tell the \
         user (`cofferdam approve {id}`), and carry on with other work."
    )
}

pub(super) fn not_landed(verdict: &Verdict) -> String {
    format!("the user agreed, but nothing landed, because it is refused anew ({}):\n{}", verdict.id, findings(verdict))
}

/// Empty if no person could lift it.
pub(super) fn how_to_request(verdict: &Verdict, program: &str) -> String {
    match stops(verdict).any(|finding| finding.firm) {
        true => String::new(),
        false => {
            format!("If the task needs exactly this, ask the user: {program} request {} --why REASON\n", verdict.id)
        }
    }
}

/// About a command whose writes were kept.
pub fn after_transaction(verdict: &Verdict) -> String {
    let (id, findings) = (&verdict.id, findings(verdict));
    let request = how_to_request(verdict, "cofferdam");
    match verdict.decision {
        Decision::Escalate => format!(
            "cofferdam: held for review ({id}). The command ran, but none of what it wrote has landed.\n{findings}\
             The change is kept, so don't redo it. Tell the user (`cofferdam approve {id}`), and carry on with other work.\n\
             To see it: cofferdam diff --id {id}\n{request}"
        ),
        // The kept change goes on showing its own version of the path, so no repair of it would merge.
        _ if stops(verdict).any(|finding| finding.rule == MERGE_CONFLICT) => format!(
            "cofferdam: blocked ({id}). The command ran, but nothing landed.\n{findings}\
             Run it again on the files as they are now. To see what it wrote: cofferdam diff --id {id}\n"
        ),
        _ => format!(
            "cofferdam: blocked ({id}). The command ran, but nothing landed: the workspace is as it was.\n{findings}\
             Run a corrected command, or repair the kept change. Each of these must be a command of its own:\n  \
             cofferdam diff --id {id}\n  cofferdam run --amend {id} -- COMMAND\n{request}"
        ),
    }
}

/// What an agent can do with the writes of a command that was killed.
pub fn after_interruption(id: &str) -> String {
    format!("`cofferdam diff --id {id}` shows it, and `cofferdam run --amend {id} -- true` lands it")
}

pub(super) fn about_stage(verdict: &Verdict) -> String {
    let next = match verdict.decision {
        Decision::Block => "Repair this before you finish.",
        _ => "A person will have to agree to this, so don't redo it, and mention it when you finish.",
    };
    format!("cofferdam: what is staged cannot land as it is.\n{}{next}", findings(verdict))
}

/// `None` if the agent has nothing left to do.
pub(super) fn reminder(verdict: &Verdict) -> Option<String> {
    let required = |Requirement { rule, command, .. }: &Requirement| match command {
        Some(command) => format!("- [{}] `{}` must pass on the final tree\n", printable(rule), printable(command)),
        None => format!("- [{}] this rule is not met yet\n", printable(rule)),
    };
    let blocks = stops(verdict).filter(|finding| finding.decision == Decision::Block).take(MOST_FINDINGS).map(finding);
    let list: String = blocks.chain(verdict.still_required.iter().map(required)).collect();
    (!list.is_empty()).then(|| {
        format!("cofferdam: still required before this work is handed over:\n{list}Do what you can of this, and tell the user the rest.")
    })
}

pub(super) fn misfit(path: &Path, problem: &str) -> String {
    let problem = cofferdam_gate::redact(problem);
    format!("cofferdam: cannot judge this edit of {}: {}. Nothing was written.", path.display(), printable(&problem))
}

pub(super) fn own_rule(harness: Harness, says: &str) -> String {
    format!("cofferdam: this command was not run, because the user's own {harness} rule {}", printable(says))
}

fn stops(verdict: &Verdict) -> impl Iterator<Item = &Finding> {
    let with = |decision| verdict.findings.iter().filter(move |finding| finding.decision == decision);
    with(Decision::Block).chain(with(Decision::Escalate))
}

/// The objections, as a list.
pub fn findings(verdict: &Verdict) -> String {
    let more = stops(verdict).count().checked_sub(MOST_FINDINGS).filter(|&more| more > 0);
    let more = more.map(|more| format!("- and {}\n", count(more as u64, "more finding")));
    stops(verdict).take(MOST_FINDINGS).map(finding).chain(more).collect()
}

fn finding(finding: &Finding) -> String {
    let owners = finding.owners.join(", ");
    let details = [
        ("line", finding.snippet.as_deref().unwrap_or_default()),
        ("commit", finding.commit.as_deref().unwrap_or_default()),
        ("why", finding.why.as_deref().unwrap_or_default()),
        ("instead", &finding.instead),
        ("owners", &owners),
    ];
    let detail = |(name, text): (&str, &str)| {
        let lines: Vec<_> = text.trim().lines().map(printable).collect();
        (!lines.is_empty()).then(|| format!("  {name}: {}\n", lines.join("\n    ")))
    };
    format!("- {}\n{}", headline(finding), details.into_iter().filter_map(detail).collect::<String>())
}

fn headline(finding: &Finding) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let is_news = |path: &String| finding.line.is_some() || !finding.message.starts_with(path.as_str());
    let place = finding
        .path
        .as_ref()
        .map(ToString::to_string)
        .filter(is_news)
        .map(|path| format!("{path}{line}: "))
        .unwrap_or_default();
    printable(&format!("[{}] {place}{}", finding.rule, finding.message)).into_owned()
}
