//! `rules for`, `rules test` and `rules replay`.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use cofferdam_core::{Decision, Finding, count, printable};
use cofferdam_engine::{ExampleOutcome, Guidance, Workspace};

use super::current_folder;
use crate::args::Format;
use crate::output::{self, printable_lines};
use crate::status;

pub fn rules_for(workspace: &Workspace, path: &Path, format: Format) -> Result<u8> {
    let rules = workspace.rules_for(&resolved(&current_folder()?.join(path)))?;
    let describe = |rule: &Guidance| {
        let when = if rule.at_handover { " (at handover)" } else { "" };
        let owners = Some(rule.owners.join(", ")).filter(|owners| !owners.is_empty());
        let notes = [("Why", &rule.why), ("Instead", &rule.instead), ("Owners", &owners)];
        let notes: String =
            notes.iter().filter_map(|(label, text)| Some(format!("\n  {label}: {}", text.as_ref()?))).collect();
        printable_lines(&format!("{}{when}: {}{notes}", rule.rule, rule.says)) + "\n"
    };
    match (format.json, rules.is_empty()) {
        (true, _) => output::json(&rules),
        (_, true) => output::print("only the built-in rules apply there\n"),
        _ => output::print(&rules.iter().map(describe).collect::<String>()),
    }?;
    Ok(status::OK)
}

pub fn test(workspace: &Workspace, format: Format) -> Result<u8> {
    output::notices(&workspace.rule_warnings()?);
    let outcomes = workspace.test_rules()?;
    output::notices(&workspace.policy()?.notices);
    let failed: Vec<_> = outcomes.iter().filter(|outcome| outcome.got != outcome.expected).collect();
    if format.json {
        output::json(&outcomes)?;
    } else {
        for ExampleOutcome { rule, origin, path, expected, got, findings } in &failed {
            let path = printable(path);
            output::print(&format!(
                "{origin}: `{rule}` should {expected} the example for {path}, and gives {got}\n{}",
                lines(findings)
            ))?;
        }
        output::print(&format!("{}, {} failed\n", count(outcomes.len() as u64, "example"), failed.len()))?;
    }
    Ok(if failed.is_empty() { status::OK } else { status::ERROR })
}

pub fn replay(workspace: &Workspace, range: &str, format: Format) -> Result<u8> {
    let commits = workspace.replay_rules(range)?;
    if format.json {
        output::json(&commits)?;
        return Ok(status::OK);
    }
    let mut by_rule: BTreeMap<&str, u64> = BTreeMap::new();
    for commit in commits.iter().filter(|commit| !commit.findings.is_empty()) {
        output::print(&format!("{:.10} {}\n{}", commit.commit, printable(&commit.subject), lines(&commit.findings)))?;
        commit.findings.iter().for_each(|finding| *by_rule.entry(&finding.rule).or_default() += 1);
    }
    let stopped =
        commits.iter().filter(|commit| commit.findings.iter().any(|it| it.decision > Decision::Observe)).count();
    let tally: String =
        by_rule.iter().map(|(rule, &total)| format!("  {rule}: {}\n", count(total, "finding"))).collect();
    output::print(&format!("{stopped} of {} would have been stopped\n{tally}", count(commits.len() as u64, "commit")))?;
    Ok(status::OK)
}

fn lines(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let path = finding.path.iter().map(|path| format!(" {path}"));
        let place: String = path.chain(finding.line.map(|line| format!(":{line}"))).collect();
        format!("  {} [{}]{place}: {}\n", finding.decision, finding.rule, printable(&finding.message))
    };
    findings.iter().map(line).collect()
}

/// Without `..`. The path need not exist.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, component| {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        resolved
    })
}
