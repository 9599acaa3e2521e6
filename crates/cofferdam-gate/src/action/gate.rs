use std::path::Path;

use cofferdam_core::{Decision, Finding, Proposed, RepoPath, Surroundings};
use cofferdam_policy::{Policy, Scoped, Tool, ToolRule};
use cofferdam_shell::{Call, Redirect, Script, ShellError, Start, Word};

use super::files::{self, Touch};
use super::matching::{self, Reach};
use super::ruling::quote;
use super::{Ruling, Site};

/// The permission rules and auto lists of one policy, at one site.
pub struct ActionGate<'a> {
    pub(super) policy: &'a Policy,
    pub(super) site: &'a Site,
    pub(super) facts: &'a dyn Surroundings,
}

/// An action, read into calls.
pub struct Reading {
    pub(super) action: Proposed,
    pub(super) script: Script,
    /// These two go with the calls.
    pub(super) touches: Vec<Vec<Touch>>,
    pub(super) lines: Vec<String>,
    unreadable: Option<ShellError>,
}

impl Reading {
    pub fn action(&self) -> &Proposed {
        &self.action
    }

    /// Each program that a shell command would run, with its arguments.
    pub fn commands(&self) -> impl Iterator<Item = String> {
        let written =
            self.script.calls.iter().zip(&self.lines).filter(|(call, _)| !call.is_implied && !call.words.is_empty());
        written.map(|(_, line)| quote(line))
    }

    pub(super) fn indices(&self) -> std::ops::Range<usize> {
        0..self.script.calls.len()
    }

    /// The call at `index`, as a message names it.
    pub(super) fn describe(&self, index: usize, site: &Site) -> String {
        let path = || quote(&self.touches[index].first().map_or(String::new(), |touch| site.short(&touch.path.text)));
        match &self.action {
            Proposed::Shell { .. } => quote(&self.lines[index]),
            Proposed::Write { .. } | Proposed::Patch { .. } => format!("editing {}", path()),
            Proposed::Read { .. } => format!("reading {}", path()),
            Proposed::Fetch { url } => format!("fetching {}", quote(url)),
            Proposed::Mcp { tool, .. } => quote(tool),
        }
    }
}

impl<'a> ActionGate<'a> {
    pub fn new(policy: &'a Policy, site: &'a Site, facts: &'a dyn Surroundings) -> Self {
        Self { policy, site, facts }
    }

    /// `patched` lists the paths that a patch changes.
    pub fn read(&self, action: Proposed, patched: &[RepoPath]) -> Reading {
        let Site { workspace, folder, home, .. } = self.site;
        let implied = |words: &[&str]| Call {
            words: words.iter().copied().map(Word::literal).collect(),
            folder: Word::literal(folder),
            is_implied: true,
            ..Call::default()
        };
        let edit =
            |path: &str| Call { writes: vec![Redirect { path: self.locate(path), appends: true }], ..implied(&[]) };
        let of_calls = |calls| Ok(Script { calls, is_simple: false });
        let script = match &action {
            Proposed::Shell { command } => cofferdam_shell::read(command, Start { folder, home, workspace }),
            Proposed::Write { path, .. } => of_calls(vec![edit(path)]),
            Proposed::Patch { .. } => {
                of_calls(patched.iter().map(|path| edit(&format!("{workspace}/{}", path.to_str_lossy()))).collect())
            }
            Proposed::Read { path } => of_calls(vec![Call { reads: vec![self.locate(path)], ..implied(&[]) }]),
            Proposed::Fetch { url } => of_calls(vec![implied(&["curl", "--url", url])]),
            Proposed::Mcp { .. } => of_calls(vec![implied(&[])]),
        };
        let (script, unreadable) =
            script.map_or_else(|error| (Script::default(), Some(error)), |script| (script, None));
        let is_shell = matches!(action, Proposed::Shell { .. });
        let touches = |call| if is_shell { files::touches(call) } else { self.with_real_paths(files::touches(call)) };
        let (touches, lines) = script.calls.iter().map(|call| (touches(call), call.line())).unzip();
        Reading { action, script, touches, lines, unreadable }
    }

    /// The absolute path that a file tool means. `..` is left for the filesystem, since it may follow a link.
    pub fn absolute(&self, path: &str) -> std::path::PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => Path::new(&self.site.home).join(rest),
            None => Path::new(&self.site.folder).join(path),
        }
    }

    fn locate(&self, path: &str) -> Word {
        let absolute = self.absolute(path);
        let has_steps_up = path.split('/').any(|name| name == "..");
        Word::literal(if has_steps_up { self.facts.real_path(&absolute) } else { absolute }.to_string_lossy())
    }

    /// A file tool is judged both by the name that it gives, and by where that leads.
    fn with_real_paths(&self, touches: Vec<Touch>) -> Vec<Touch> {
        let both = |touch: Touch| {
            let path = Word::literal(self.facts.real_path(Path::new(&touch.path.text)).to_string_lossy());
            let real = (path != touch.path).then_some(Touch { access: touch.access, path, is_here: true });
            std::iter::once(touch).chain(real)
        };
        touches.into_iter().flat_map(both).collect()
    }

    /// Deny, then ask, then allow, on every part; and the limits that no rule lifts.
    pub fn permissions(&self, reading: &Reading) -> Ruling {
        let mut ruling = Ruling::default();
        if let Some(error) = &reading.unreadable {
            let instead = "Correct the command, split it into simpler ones, or write it to a script file first";
            ruling.object(
                "shell syntax",
                None,
                Finding::new("unreadable-command", Decision::Escalate, error.to_string(), instead),
            );
        }
        let permissions = &self.policy.permissions;
        for index in reading.indices() {
            self.check_boundary(reading, index, &mut ruling);
            let first = |rules: &'a [Scoped<ToolRule>]| {
                rules.iter().find(|rule| self.is_match(&rule.value, Reach::Wide, reading, index))
            };
            let what = || reading.describe(index, self.site);
            if let Some(Scoped { value: rule, scope }) = first(&permissions.deny) {
                let message = format!("{} is denied by {rule} in the {scope} policy", what());
                let instead = "Do the task without it. If it can't be done that way, tell the user";
                ruling.object(
                    format!("deny: {rule}"),
                    Some(*scope),
                    Finding { firm: true, ..Finding::new("permissions.deny", Decision::Block, message, instead) },
                );
            } else if let Some(Scoped { value: rule, scope }) = first(&permissions.ask) {
                let message = format!("{} needs a person's approval, by {rule} in the {scope} policy", what());
                let instead = "Ask the user, and carry on with other work meanwhile";
                ruling.object(
                    format!("ask: {rule}"),
                    Some(*scope),
                    Finding::new("permissions.ask", Decision::Escalate, message, instead),
                );
            } else if let Some(Scoped { value: rule, scope }) = self.allowed_by(reading, index) {
                ruling.note(format!("allow: {rule}"), Some(*scope), &format!("no soft denial applies to {}", what()));
            }
        }
        ruling
    }

    /// Whether a hook with this `match` is to see the action.
    pub fn concerns(&self, matcher: &ToolRule, reading: &Reading) -> bool {
        let is_shell = matches!(reading.action, Proposed::Shell { .. });
        // A hook on `Edit` expects a file tool's payload, and one on all of `Bash` sees unreadable commands too.
        is_shell == (matcher.tool == Tool::Bash)
            && ((is_shell && matcher.pattern().is_none())
                || reading.indices().any(|index| self.is_match(matcher, Reach::Wide, reading, index)))
    }

    /// Whether an allow rule settles every part, so that only hard denials are left to look for.
    pub fn is_settled(&self, reading: &Reading) -> bool {
        let needs_rule = |index: &usize| !reading.script.calls[*index].is_wrapper;
        reading.indices().filter(needs_rule).all(|index| self.allowed_by(reading, index).is_some())
    }

    pub(super) fn is_match(&self, rule: &ToolRule, reach: Reach, reading: &Reading, index: usize) -> bool {
        matching::matches(rule, reach, reading, index, self.site)
    }

    /// A rule that allows a call allows what that call starts.
    pub(super) fn allows(&self, rule: &ToolRule, reading: &Reading, index: usize) -> bool {
        let mut lineage = std::iter::successors(Some(index), |&index| reading.script.calls[index].parent);
        lineage.any(|index| self.is_match(rule, Reach::Exact, reading, index))
    }

    pub(super) fn allowed_by(&self, reading: &Reading, index: usize) -> Option<&'a Scoped<ToolRule>> {
        let is_in_force =
            |rule: &&Scoped<ToolRule>| !(self.policy.auto.classify_all_shell && rule.value.tool == Tool::Bash);
        self.policy.permissions.allow.iter().filter(is_in_force).find(|rule| self.allows(&rule.value, reading, index))
    }
}
