//! `diff`, `check`, `apply`, `discard` and `undo`.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cofferdam_core::printable;
use cofferdam_engine::workbench::Handover;
use cofferdam_engine::{CheckOptions, Judged, Sandbox, Staging, Workspace};

use super::{current_folder, workspace};
use crate::args::Format;
use crate::output::{self, changes, ci, verdict};
use crate::status;

const LARGEST_INPUT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Target {
    /// The sandbox whose stage is meant
    #[arg(long, value_name = "NAME", default_value = Sandbox::DEFAULT)]
    sandbox: String,
    /// The change that is kept under this id
    #[arg(long, conflicts_with = "sandbox")]
    id: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Judge the working tree against its merge base with REV, under that commit's policy
    #[arg(long, value_name = "REV", group = "outside", conflicts_with_all = ["id", "patch"])]
    base: Option<String>,
    /// Judge this patch; - reads it from standard input
    #[arg(long, value_name = "FILE", group = "outside", conflicts_with_all = ["sandbox", "id"])]
    patch: Option<PathBuf>,
    /// First run the rules' commands that have not passed on this tree, in a sandbox
    #[arg(long)]
    run_evidence: bool,
    /// Count the escalations that this team or person owns as approved
    #[arg(long, value_name = "OWNER", value_delimiter = ',', requires = "outside")]
    approved_by: Vec<String>,
    /// Leave out the rules that wait for the handover, as in a pre-commit hook
    #[arg(long, requires = "outside", conflicts_with = "run_evidence")]
    unfinished: bool,
    /// Leave out new files that are not in git's index, as in a pre-commit hook
    #[arg(long, requires = "base", conflicts_with_all = ["run_evidence", "patch"])]
    tracked: bool,
    /// Let that commit's policy tune the built-in rules without `cofferdam trust`, as in CI
    #[arg(long, requires = "base", conflicts_with = "patch")]
    trust_base: bool,
    /// Print the findings for a CI service
    #[arg(long = "format", value_name = "FORMAT", conflicts_with = "json")]
    service: Option<Service>,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Service {
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// Commit the change to this branch, and leave the checkout alone
    #[arg(long)]
    branch: Option<String>,
    /// First run the rules' commands that have not passed on this tree
    #[arg(long)]
    run_evidence: bool,
    #[command(flatten)]
    target: Target,
}

impl Target {
    fn staging<'w>(&self, workspace: &'w Workspace) -> Result<Staging<'w>> {
        Ok(match &self.id {
            Some(id) => workspace.kept(id)?,
            None => workspace.sandbox(&self.sandbox)?.existing()?.staging()?,
        })
    }
}

pub fn diff(target: &Target) -> Result<u8> {
    let workspace = workspace()?;
    let (set, warnings) = target.staging(&workspace)?.changes()?;
    let text = workspace.patch_of(&set.changes)?;
    if target.format.json {
        output::json(&changes::Diff::new(&set, &text, &workspace)?)?;
    } else {
        output::pager::show_patch(&text)?;
        output::notices(&set.beyond_the_patch());
    }
    output::notices(&warnings);
    Ok(status::OK)
}

pub fn check(args: &CheckArgs) -> Result<u8> {
    let is_outside = args.base.is_some() || args.patch.is_some();
    let workspace = if is_outside { Workspace::open_to_judge(&current_folder()?)? } else { workspace()? };
    ensure!(
        args.base.is_none() || args.run_evidence || args.target.sandbox == Sandbox::DEFAULT,
        "--base judges the working tree; with it, --sandbox only says where --run-evidence runs"
    );
    let options = CheckOptions {
        run_evidence: args.run_evidence,
        sandbox: Some(&args.target.sandbox),
        only_tracked: args.tracked,
        is_unfinished: args.unfinished,
        trusts_base: args.trust_base,
        approved_by: &args.approved_by,
    };
    let judged = match (&args.base, &args.patch) {
        (Some(revision), _) => workspace.check_since(revision, options)?,
        (_, Some(file)) => workspace.check_patch(&read_input(file)?, options)?,
        (None, None) => {
            let staging = args.target.staging(&workspace)?;
            if args.run_evidence {
                staging.run_evidence()?;
            }
            staging.check()?
        }
    };
    // With --base the verdict is by that commit's policy, so a mistake in today's is only reported.
    output::notices(
        &workspace
            .rule_warnings()
            .unwrap_or_else(|error| format!("warning: {error}").lines().map(str::to_owned).collect()),
    );
    match args.service {
        None => return report(&judged, args.target.format, "allowed:", |_| String::new()),
        Some(Service::Github) => output::print(&ci::github(&judged.verdict))?,
        Some(Service::Sarif) => output::json(&ci::sarif(&judged.verdict))?,
    }
    output::notices(&judged.notices);
    Ok(status::of(judged.verdict.decision))
}

pub fn apply(args: &ApplyArgs) -> Result<u8> {
    let workspace = workspace()?;
    let staging = args.target.staging(&workspace)?;
    if args.run_evidence {
        staging.run_evidence()?;
    }
    let judged = args.branch.as_ref().map_or_else(|| staging.apply(), |branch| staging.apply_to_branch(branch))?;
    report(&judged, args.target.format, "landed:", |id| format!("; `cofferdam undo {id}` takes it back"))
}

pub fn undo(id: Option<&str>, to: Option<&str>, format: Format) -> Result<u8> {
    let workspace = workspace()?;
    let judged = to.map_or_else(|| workspace.undo(id), |to| workspace.undo_to(to))?;
    if !format.json && judged.verdict.allows() {
        output::print(&format!("undoing {}\n", printable(&judged.verdict.action.summary)))?;
        if changes::total(&judged.set).is_none() {
            output::print("no file or ref had to change, and all is as it was before that landing\n")?;
            return Ok(status::OK);
        }
    }
    report(&judged, format, "restored:", |id| format!("; `cofferdam undo {id}` redoes it"))
}

pub fn discard(target: &Target) -> Result<u8> {
    let dropped = target.staging(&workspace()?)?.discard()?;
    if target.format.json {
        output::json(&serde_json::json!({ "discarded": dropped }))?;
    } else {
        output::print(if dropped { "discarded\n" } else { "nothing is staged\n" })?;
    }
    Ok(status::OK)
}

pub(super) fn report(judged: &Judged, format: Format, done: &str, afterword: impl Fn(&str) -> String) -> Result<u8> {
    let Judged { verdict, set, notices } = judged;
    output::notices(notices);
    if format.json {
        output::json(&Handover::from(judged))?;
    } else if verdict.allows() {
        let afterword = if set.needs_judging() { afterword(&verdict.id) } else { String::new() };
        output::print(&verdict::acceptance(verdict, set, done, &afterword))?;
    } else {
        output::print(&verdict::refusal(verdict))?;
    }
    Ok(status::of(verdict.decision))
}

pub(super) fn read_input(file: &Path) -> Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> =
            if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
        let mut text = Vec::new();
        source.take(LARGEST_INPUT + 1).read_to_end(&mut text).map(|_| text)
    };
    let text = read().with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(text.len() as u64 <= LARGEST_INPUT, "{} is larger than 256 MiB", file.display());
    Ok(text)
}
