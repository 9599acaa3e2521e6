//! `review`, `approve`, `reject` and `request`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use cofferdam_core::{count, printable};
use cofferdam_engine::review::{Approved, Asker, Dossier, Escalation, Place, Reviewer, State, Widening};
use cofferdam_engine::{EngineError, Workspace, harness};
use serde_json::json;

use super::{current_folder, staged, workspace};
use crate::args::Format;
use crate::output::{self, escalation, pager};
use crate::status;

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// Show this one in full [default: all that wait]
    id: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The id of the verdict that refused it
    id: String,
    /// For the rest of the session, also lift these rules on these paths, or on all below FOLDER
    #[arg(long, value_name = "FOLDER", require_equals = true)]
    widen: Option<Option<PathBuf>>,
    /// For the record, and for the agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct RejectArgs {
    /// The id of the verdict that refused it
    id: String,
    /// What to do differently; the agent gets it with its next command
    #[arg(long, visible_alias = "why", value_name = "TEXT")]
    note: Option<String>,
    /// Count it as drift from the project's design in `cofferdam stats`
    #[arg(long)]
    drift: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct RequestArgs {
    /// The id of the verdict that refused it
    id: String,
    /// Why the task needs this
    #[arg(long, value_name = "TEXT")]
    why: String,
    #[command(flatten)]
    format: Format,
}

pub fn review(args: &ReviewArgs) -> Result<u8> {
    let workspace = workspace()?;
    let has_person = io::stdin().is_terminal() && io::stdout().is_terminal();
    let queue = match &args.id {
        Some(id) => vec![workspace.escalation(id)?],
        None => workspace.queue()?,
    };
    let dossiers = || queue.iter().map(|escalation| workspace.dossier(escalation.clone()));
    if args.format.json {
        let dossiers = dossiers().collect::<Result<Vec<_>, _>>()?;
        if args.id.is_some() { output::json(&dossiers[0]) } else { output::json(&dossiers) }?;
    } else if queue.is_empty() {
        output::print("nothing waits for review\n")?;
    } else if has_person {
        for dossier in dossiers() {
            if !put_to_person(&workspace, &dossier?)? {
                break;
            }
        }
    } else if args.id.is_some() {
        let dossier = workspace.dossier(queue[0].clone())?;
        let patch = output::printable_lines(&dossier.patch);
        output::print(&format!("{}{patch}\n{}", escalation::whole(&dossier), escalation::options(&queue[0])))?;
    } else {
        let briefs: String = queue.iter().map(escalation::brief).collect();
        let waiting = count(queue.len() as u64, "escalation");
        output::print(&format!("{briefs}{waiting}; `cofferdam review ID` shows one in full\n"))?;
    }
    Ok(status::OK)
}

/// Returns whether to go on to the next.
fn put_to_person(workspace: &Workspace, dossier: &Dossier) -> Result<bool> {
    const QUESTION: &str = "[a]pprove, approve and [w]iden, [r]eject, [d]iff, [s]kip, [q]uit?";
    let (id, format) = (&dossier.escalation.id, Format { json: false });
    output::print(&escalation::whole(dossier))?;
    pager::show_patch(dossier.patch.as_bytes())?;
    let approve = |widening| {
        let approved = workspace.approve(id, &Reviewer::local(None), &widening)?;
        tell_approved(&approved, format).map(drop)
    };
    while dossier.escalation.state.is_open() {
        let ruled = match output::prompt(QUESTION)?.as_deref() {
            None | Some("q") => return Ok(false),
            Some("s") => break,
            Some("a") => approve(Widening::None),
            Some("w") => approve(Widening::SamePaths),
            Some("r") => {
                let reviewer = Reviewer::local(output::prompt("A note for the agent:")?);
                let drift = output::ask("Is it drift from the project's design?")? == Some(true);
                workspace.reject(id, &reviewer, drift).map_err(Into::into).and_then(|it| tell_rejected(&it, format))
            }
            Some("d") => {
                pager::show_patch(dossier.patch.as_bytes())?;
                continue;
            }
            Some(_) => continue,
        };
        match ruled {
            Err(error) if matches!(error.downcast_ref(), Some(EngineError::Settled(_) | EngineError::Refused(_))) => {
                output::error(&error);
            }
            ruled => ruled?,
        }
        break;
    }
    output::print("\n")?;
    Ok(true)
}

pub fn approve(args: ApproveArgs) -> Result<u8> {
    let workspace = workspace()?;
    let widening = match args.widen {
        None => Widening::None,
        Some(None) => Widening::SamePaths,
        Some(Some(folder)) => Widening::Below(workspace.path_of(&current_folder()?.join(folder))?),
    };
    tell_approved(&workspace.approve(&args.id, &Reviewer::local(args.note), &widening)?, args.format)
}

fn tell_approved(Approved { judged, escalation }: &Approved, format: Format) -> Result<u8> {
    for grant in escalation.ruling.iter().flat_map(|ruling| &ruling.grants) {
        output::notice(&format!("`{}` is lifted on {} for the session {}", grant.rule, grant.path, grant.session));
    }
    if judged.verdict.objections().any(|finding| finding.firm) {
        output::notice("no approval can lift this");
    }
    if escalation.place == Place::Action && judged.verdict.allows() && !format.json {
        output::print(&format!("approved, to pass once: {}\n", printable(&judged.verdict.action.summary)))?;
        return Ok(status::OK);
    }
    if let Some(task) = escalation.context.task.as_ref().filter(|_| judged.verdict.allows() && !format.json) {
        output::print(&format!("approved. A worker carries on with the task, or `cofferdam task resume {task}`\n"))?;
        return Ok(status::OK);
    }
    staged::report(judged, format, "landed:", |id| format!("; `cofferdam undo {id}` takes it back"))
}

pub fn reject(args: RejectArgs) -> Result<u8> {
    tell_rejected(&workspace()?.reject(&args.id, &Reviewer::local(args.note), args.drift)?, args.format)?;
    Ok(status::OK)
}

fn tell_rejected(escalation: &Escalation, format: Format) -> Result<()> {
    if format.json {
        return Ok(output::json(escalation)?);
    }
    Ok(output::print(&format!("rejected {}; the agent is told with its next command\n", escalation.id))?)
}

pub fn request(args: &RequestArgs) -> Result<u8> {
    let escalation = if harness::is_wrapped() {
        json!({ "id": harness::request_from_inside(&args.id, &args.why)?, "state": State::Waiting })
    } else {
        serde_json::to_value(workspace()?.request(Asker::User, &args.id, &args.why)?)?
    };
    if args.format.json {
        output::json(&escalation)?;
    } else {
        let id = escalation["id"].as_str().unwrap_or(&args.id);
        output::print(&format!("{id} waits for a person (`cofferdam review`). Carry on with other work meanwhile\n"))?;
    }
    Ok(status::OK)
}
