//! `protected-paths`: what the host later runs or trusts, outside any sandbox.
//!
//! Git's configuration belongs to this rule too, and is in `git_config`. Names match in any case, as they do on macOS.

use std::cell::OnceCell;

use cofferdam_core::{Decision, Entry, Facts, Finding, GitChanges, RepoPath};

use crate::Globs;
use crate::diff::get_or_try;
use crate::error::Result;
use crate::links::{Destination, Tree};
use crate::places::{Place, is_gits_own};
use crate::subject::Subject;

pub(crate) const ID: &str = "protected-paths";
pub(super) const INSTEAD: &str = "Leave it out of this change, or have a person approve it";

const HOOK: &str = "is a git hook, which runs on the host";
const CI: &str = "tells CI what to run";
const AGENT: &str = "sets what a coding agent runs or may do";
const EDITOR: &str = "can make an editor run a program";
const SHELL: &str = "runs in a shell that enters the folder";
const POLICY: &str = "is cofferdam's policy";

/// Files and folders that count at the workspace root, after what is said of them.
#[rustfmt::skip]
const AT_THE_ROOT: [(&str, &[&str]); 3] = [
    (CI, &[
        ".buildkite", ".circleci", ".cirrus.yml", ".drone.yml", ".forgejo/workflows", ".gitea/workflows",
        ".github/actions", ".github/workflows", ".gitlab-ci.yml", ".gitlab/ci", ".travis.yml", ".woodpecker",
        ".woodpecker.yml", ".appveyor.yml", "appveyor.yml", "azure-pipelines.yml", "azure-pipelines.yaml",
        "bitbucket-pipelines.yml", "cloudbuild.yaml", ".ci",
    ]),
    ("decides who reviews changes", &["codeowners", ".github/codeowners", ".gitlab/codeowners", "docs/codeowners"]),
    (HOOK, &[".githooks", ".lefthook.yml", ".pre-commit-config.yaml", "lefthook.yml", "lefthook-local.yml"]),
];

/// Those that count in any folder, since a tool may be started there.
#[rustfmt::skip]
const ANYWHERE: [(&str, &[&str]); 6] = [
    (POLICY, &["cofferdam.toml"]),
    (CI, &["jenkinsfile"]),
    (HOOK, &[".husky"]),
    (AGENT, &[
        ".aider.conf.yml", ".claude/agents", ".claude/commands", ".claude/hooks", ".claude/settings.json",
        ".claude/settings.local.json", ".claude/skills", ".codex", ".cursor/cli.json", ".cursor/environment.json",
        ".cursor/hooks", ".cursor/hooks.json", ".cursor/mcp.json", ".gemini", ".github/hooks", ".mcp.json",
        ".opencode", ".openhands", "opencode.json",
    ]),
    (EDITOR, &[
        ".devcontainer", ".devcontainer.json", ".dir-locals.el", ".exrc", ".idea/runconfigurations",
        ".idea/watchertasks.xml", ".nvim.lua", ".vscode/launch.json", ".vscode/mcp.json", ".vscode/settings.json",
        ".vscode/tasks.json", ".zed",
    ]),
    (SHELL, &[".envrc"]),
];

/// Protected paths that projects often link to an ordinary file, which is then just as trusted.
#[rustfmt::skip]
const OFTEN_LINKED: [(&str, &[&str]); 3] = [
    (HOOK, &[
        ".git/hooks", ".git/hooks/commit-msg", ".git/hooks/post-checkout", ".git/hooks/post-commit",
        ".git/hooks/post-merge", ".git/hooks/pre-commit", ".git/hooks/pre-push", ".git/hooks/prepare-commit-msg",
    ]),
    (AGENT, &[".claude/settings.json", ".mcp.json"]),
    (SHELL, &[".envrc"]),
];

/// The built-in rule, with the places that only this workspace protects.
pub(crate) struct Protected<'a> {
    facts: &'a dyn Facts,
    local: OnceCell<Vec<(RepoPath, &'static str)>>,
}

impl<'a> Protected<'a> {
    pub fn new(facts: &'a dyn Facts) -> Self {
        Self { facts, local: OnceCell::new() }
    }

    pub fn check(&self, subject: &Subject<'_>) -> Result<Option<Finding>> {
        let Some(reason) = self.reason(subject)? else { return Ok(None) };
        escalate(subject, ID, reason)
    }

    fn reason(&self, subject: &Subject<'_>) -> Result<Option<&'static str>> {
        let place = Place::of(subject.path());
        if is_gits_own(subject.path()) {
            return in_git_folder(subject, &place);
        }
        if loses_settings(subject, &place)? {
            return Ok(Some("holds local settings, which this change replaces or deletes"));
        }
        let is_link = is_link(subject);
        let local = get_or_try(&self.local, || self.find_local())?;
        let covers = |protected: &RepoPath| match protected.is_root() {
            true => is_hook_name(place.as_str()),
            false => subject.path().starts_with(protected) || is_link && protected.starts_with(subject.path()),
        };
        let local = local.iter().find(|(protected, _)| covers(protected)).map(|&(_, reason)| reason);
        Ok(local.or_else(|| well_known(&place, is_link)))
    }

    fn find_local(&self) -> Result<Vec<(RepoPath, &'static str)>> {
        let tree = Tree::before(&[], self.facts);
        let mut local: Vec<_> = self.facts.hooks_folder()?.map(|folder| (folder, HOOK)).into_iter().collect();
        let listed =
            OFTEN_LINKED.iter().flat_map(|&(reason, paths)| paths.iter().map(move |&path| (path.into(), reason)));
        for (path, reason) in local.clone().into_iter().chain(listed) {
            if let Some(target) = tree.link_at(&path)?
                && let Destination::Inside(real) = tree.follow(&path, &target)?
            {
                local.push((real, reason));
            }
        }
        Ok(local)
    }
}

/// A policy's own rule of this kind.
pub(crate) fn check_listed(subject: &Subject<'_>, id: &str, paths: &Globs) -> Result<Option<Finding>> {
    let is_protected = paths.matches(subject.path()) || is_link(subject) && paths.lie_below(subject.path());
    if is_protected { escalate(subject, id, "is protected by the policy") } else { Ok(None) }
}

pub(crate) fn check_git_state(git: &GitChanges) -> impl Iterator<Item = Finding> {
    let finding = |path: &RepoPath, message, instead| Finding {
        path: Some(path.clone()),
        ..Finding::new(ID, Decision::Escalate, message, instead)
    };
    let commands = git.rebase_commands.iter().map(move |exec| {
        let message = format!("a paused rebase would run `{}` for whoever continues it", exec.command);
        finding(&exec.file, message, "Finish or abort the rebase in the same command")
    });
    let unknown = |path| format!("{path} is in git's own folder, and what it does there is not known");
    commands.chain(git.unknown.iter().map(move |path| finding(path, unknown(path), INSTEAD)))
}

fn escalate(subject: &Subject<'_>, rule: &str, reason: &str) -> Result<Option<Finding>> {
    if subject.needs_no_review()? {
        return Ok(None);
    }
    Ok(Some(subject.finding(rule, Decision::Escalate, format!("{} {reason}", subject.path()), INSTEAD)))
}

/// A link in place of a folder decides what is found at every path below it.
fn is_link(subject: &Subject<'_>) -> bool {
    [&subject.before, &subject.after].iter().any(|version| matches!(version.entry, Some(Entry::Link { .. })))
}

fn well_known(place: &Place, is_link: bool) -> Option<&'static str> {
    let search = |table: &[(&'static str, &[&str])], path: &str| {
        let covers = |protected: &&str| is_within(path, protected) || is_link && is_within(protected, path);
        table.iter().find(|(_, paths)| paths.iter().any(covers)).map(|&(reason, _)| reason)
    };
    let path = place.as_str();
    let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
    search(&AT_THE_ROOT, path)
        .or_else(|| search(&ANYWHERE, path))
        .or_else(|| tails.find_map(|tail| search(&ANYWHERE, tail)).filter(|_| !place.is_vendored()))
        .or_else(|| path.ends_with(".code-workspace").then_some(EDITOR))
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// For when `core.hooksPath` names the workspace itself.
fn is_hook_name(path: &str) -> bool {
    let starts = ["pre-", "post-", "prepare-commit-msg", "commit-msg", "applypatch-msg", "reference-transaction"];
    !path.contains(['/', '.']) && starts.iter().any(|start| path.starts_with(start))
}

/// A stage reports git's state by meaning, but a patch or a file tool can name any file of it.
fn in_git_folder(subject: &Subject<'_>, place: &Place) -> Result<Option<&'static str>> {
    let is_sample = place.name().ends_with(".sample") && place.as_str().rsplit('/').nth(1) == Some("hooks");
    Ok(match place.name() {
        _ if is_sample => None,
        ".git" if is_ordinary_pointer(subject)? => None,
        ".git" => Some("tells git where to find its hooks and configuration"),
        _ if place.as_str().split('/').any(|name| name == "hooks") => Some(HOOK),
        _ => Some("is in git's own folder"),
    })
}

/// The `.git` file of a submodule or a linked worktree, which points into a git folder that is judged itself.
fn is_ordinary_pointer(subject: &Subject<'_>) -> Result<bool> {
    if subject.path().parent().is_some_and(|folder| folder.is_root()) {
        return Ok(false);
    }
    let target = subject.after.text()?.trim_end().strip_prefix("gitdir: ").unwrap_or_default();
    let below = [".git/modules/", ".git/worktrees/"].iter().find_map(|folder| target.split_once(folder));
    let points_into_git =
        below.is_some_and(|(above, name)| (above.is_empty() || above.ends_with('/')) && !name.contains(".."));
    Ok(subject.after.entry.is_none() || points_into_git)
}

/// Nothing can bring back a `.env`, as it is in no commit. Adding to one loses nothing.
fn loses_settings(subject: &Subject<'_>, place: &Place) -> Result<bool> {
    let is_local = place.name() == ".env" || place.name().starts_with(".env.") && subject.change.ignored;
    if !is_local || subject.before.entry.is_none() {
        return Ok(false);
    }
    Ok(subject.after.size().is_none()
        || is_link(subject)
        || !subject.before.lines()?.is_subset(&subject.after.lines()?))
}
