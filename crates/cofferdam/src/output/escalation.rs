//! Escalations, for the person who rules on them.

use cofferdam_core::printable;
use cofferdam_engine::review::{Dossier, Escalation, State};
use cofferdam_engine::traces::ago;

use super::{BOLD, YELLOW, diagnostic};

const WIDEST_LABEL: usize = "asked for".len();

/// Two or three lines.
pub fn brief(escalation: &Escalation) -> String {
    let Escalation { id, verdict, why, .. } = escalation;
    let (summary, age) = (printable(&verdict.action.summary), ago(escalation.asked.unwrap_or(escalation.since)));
    let why = why.as_ref().map(|why| format!("          reason: {}\n", printable(why))).unwrap_or_default();
    format!("{YELLOW}{id}{YELLOW:#}  {summary}\n          {}, {age}\n{why}", printable(&escalation.rules().join(", ")))
}

/// Everything but the patch.
pub fn whole(dossier: &Dossier) -> String {
    let Escalation { id, verdict, context, why, ruling, state, since, .. } = &dossier.escalation;
    let facts = [
        ("asked for", context.prompt.clone()),
        (
            "command",
            context.command.clone().filter(|command| verdict.evidence.iter().all(|run| run.command != *command)),
        ),
        ("session", context.session_or_sandbox().map(str::to_owned)),
        ("branch", dossier.branch.clone()),
        ("reason", why.clone()),
        ("ruled by", ruling.as_ref().map(|ruling| format!("{}, {}", ruling.by, ago(ruling.at)))),
        ("note", ruling.as_ref().and_then(|ruling| ruling.note.clone())),
    ];
    let facts = facts.into_iter().filter_map(|(label, text)| Some((label, text?)));
    let runs = verdict.evidence.iter().map(|run| ("ran", format!("{}  (exit {})", run.command, run.status)));
    let effects = dossier.effects.iter().map(|effect| ("also", effect.clone()));
    let row = |(label, text): (&str, String)| format!("  {label:WIDEST_LABEL$}  {}\n", printable(&text));
    let rows: String = facts.chain(runs).chain(effects).map(row).collect();
    let summary = printable(&verdict.action.summary);
    let heading = format!("{YELLOW}{id}{YELLOW:#}  {BOLD}{summary}{BOLD:#}  ({state}; refused {})", ago(*since));
    format!("{heading}\n{rows}\n{}", diagnostic::findings(verdict))
}

pub fn options(escalation: &Escalation) -> String {
    let id = &escalation.id;
    match escalation.state {
        State::Blocked | State::Waiting | State::Superseded => {
            format!("\ncofferdam approve {id} [--widen]\ncofferdam reject {id} [--note TEXT]\n")
        }
        _ => String::new(),
    }
}
