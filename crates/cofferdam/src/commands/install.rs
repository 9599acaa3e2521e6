//! `install` and `uninstall`.

use anyhow::{Result, ensure};
use cofferdam_engine::Workspace;
use cofferdam_engine::harness::{FileEdit, Harness, Installation, Scope};
use serde_json::json;

use crate::args::Format;
use crate::{output, status};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = Harness::choices())]
    harness: Harness,
    /// In this project's settings, for everyone who works on it
    #[arg(long)]
    project: bool,
    /// In the machine's managed settings, for all its users. Needs root
    #[arg(long, conflicts_with = "project")]
    managed: bool,
    /// Go ahead without asking, and accept the hosts and the git remote that are offered
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    format: Format,
}

impl Args {
    fn scope(&self) -> Scope {
        match (self.project, self.managed) {
            (true, _) => Scope::Project,
            (_, true) => Scope::Managed,
            _ => Scope::User,
        }
    }

    /// Shows what will change, and changes it unless a person declines.
    fn carry_out(&self, installation: &Installation) -> Result<()> {
        if installation.edits.is_empty() {
            return Ok(());
        }
        output::tell(&installation.edits.iter().map(difference).collect::<String>());
        ensure!(self.yes || output::ask("Make these changes?")?.unwrap_or(true), "nothing was changed");
        Ok(installation.carry_out()?)
    }
}

pub fn install(args: &Args) -> Result<u8> {
    let (workspace, harness) = (super::workspace()?, args.harness);
    let installation = workspace.plan_install(harness, args.scope())?;
    args.carry_out(&installation)?;
    let allowed = if args.managed { Vec::new() } else { offer_hosts(&workspace, args.yes)? };
    if !args.managed {
        offer_origin(&workspace, args.yes)?;
    }
    let check = workspace.examine_harness(harness);
    if args.format.json {
        let mode = if workspace.has_transactions(harness) { "transactions" } else { "decide-only" };
        let changed = changed(&installation);
        output::json(
            &json!({ "harness": harness, "mode": mode, "changed": changed, "allowed": allowed, "check": check }),
        )?;
        return Ok(status::OK);
    }
    output::print(&super::doctor::describe(check.as_slice())?)?;
    output::print(&match installation.edits.is_empty() {
        true => format!("already installed in {harness}\n"),
        false => format!("installed. {}\n", workspace.step_after_install(harness, args.scope())),
    })?;
    Ok(status::OK)
}

pub fn uninstall(args: &Args) -> Result<u8> {
    let installation = super::workspace()?.plan_uninstall(args.harness, args.scope())?;
    args.carry_out(&installation)?;
    if args.format.json {
        output::json(&json!({ "harness": args.harness, "changed": changed(&installation) }))?;
    } else if installation.edits.is_empty() {
        output::print(&format!("not installed in these settings of {}; see --project and --managed\n", args.harness))?;
    } else {
        output::print(&format!("uninstalled. Start a new {} session\n", args.harness))?;
    }
    Ok(status::OK)
}

/// The network starts closed, and the first `npm install` or `git fetch` would fail.
fn offer_hosts(workspace: &Workspace, yes: bool) -> Result<Vec<String>> {
    let registries = workspace.registries()?;
    let hosts = || registries.iter();
    let Some(width) = hosts().map(|it| it.host.to_string().len()).max() else { return Ok(Vec::new()) };
    let lines: String = hosts().map(|it| format!("  {:width$}  {}\n", it.host.to_string(), it.reason)).collect();
    output::tell(&format!(
        "Commands reach no host until you allow it. This project uses:\n{}\n",
        output::printable_lines(&lines)
    ));
    if !yes && !output::ask("Allow them?")?.unwrap_or(false) {
        output::tell("Left closed. `cofferdam network allow HOST` opens one, and `--registries` the registries.\n");
        return Ok(Vec::new());
    }
    workspace.allow_registries(&registries)?;
    Ok(hosts().map(|it| it.host.to_string()).collect())
}

fn offer_origin(workspace: &Workspace, yes: bool) -> Result<()> {
    let Some(origin) = workspace.remote_to_offer()? else { return Ok(()) };
    output::tell("Commands can fetch from and push to this repository's `origin`, with your keys kept outside.\n");
    if yes || output::ask("Allow that?")?.unwrap_or(false) {
        return Ok(workspace.allow_remote(origin)?);
    }
    output::tell("Left closed. `cofferdam network allow --remote origin` opens it.\n");
    Ok(())
}

fn changed(installation: &Installation) -> Vec<String> {
    installation.edits.iter().map(|edit| edit.path.display().to_string()).collect()
}

/// Only the lines that change: those around them may hold a key.
fn difference(FileEdit { path, before, after }: &FileEdit) -> String {
    let verb = match (before, after) {
        (None, _) => "create",
        (_, None) => "remove",
        _ => "change",
    };
    let lines = cofferdam_engine::harness::changed_lines(
        before.as_deref().unwrap_or_default(),
        after.as_deref().unwrap_or_default(),
    );
    let line = |(is_added, text): (bool, String)| {
        let (style, sign) = if is_added { (output::GREEN, '+') } else { (output::RED, '-') };
        format!("  {style}{sign}{style:#} {}\n", output::printable_lines(&text))
    };
    let path = output::printable_lines(&path.to_string_lossy());
    format!("{verb} {path}\n{}", lines.into_iter().map(line).collect::<String>())
}
