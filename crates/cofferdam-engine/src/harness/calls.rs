//! Judges a tool call before it runs.

use std::path::Path;

use cofferdam_core::{Decision, Proposal, Proposed};
use cofferdam_harness::own_rules::{self, Question, Ruling};
use cofferdam_harness::settings::{Scope, Site};
use cofferdam_harness::shell::{self, OwnCommand};
use cofferdam_harness::{Answer, Call, Event, FileChange, Moment, Payload, Shell};
use cofferdam_policy::Enforcement;
use cofferdam_stage::Tree;

use super::{Session, nearest_folder, words};
use crate::decide::real_path;
use crate::{Decided, Result};

impl Session {
    pub(super) fn before(&self, call: &Call, event: &Event) -> Result<Answer> {
        let policy = self.workspace.policy()?;
        let mut strictest: Option<Decided> = None;
        for action in self.actions(call, false)? {
            let decided = self.workspace.decide_call(&self.proposal(action, event))?;
            if strictest.as_ref().is_none_or(|known| decided.verdict.decision > known.verdict.decision) {
                strictest = Some(decided);
            }
        }
        let Some(Decided { verdict, rewritten, notes, .. }) = strictest else { return Ok(Answer::Silence) };
        let command = match (call, rewritten) {
            (Call::Shell(original), Some(Proposed::Shell { command })) => Some(self.in_place_of(original, &command)),
            (_, Some(_)) if verdict.decision != Decision::Block => {
                return Ok(Answer::Deny(words::CANNOT_REWRITE.into()));
            }
            _ => None,
        };
        let writes = matches!(call, Call::Change(_)) || (matches!(call, Call::Shell(_)) && !self.has_transactions());
        if writes && verdict.decision != Decision::Block {
            self.memory.note_change()?;
        }
        Ok(match (verdict.decision, call, command) {
            (Decision::Block, ..) => Answer::Deny(words::denial(&verdict, self.program())),
            (_, Call::Misfit { path, problem }, _) if policy.enforcement == Enforcement::Enforce => {
                Answer::Deny(words::misfit(path, problem))
            }
            (Decision::Escalate, _, command) => {
                let (question, denial) = (words::question(&verdict), words::denial(&verdict, self.program()));
                Answer::Ask { id: verdict.id, question, denial, command }
            }
            (_, _, Some(command)) => Answer::Rewrite(command),
            _ if notes.is_empty() => Answer::Silence,
            _ => Answer::Note(notes.join("\n")),
        })
    }

    pub(super) fn proposal(&self, action: Proposed, event: &Event) -> Proposal {
        let (cwd, session) = (Some(nearest_folder(&event.cwd)), self.workspace.origin.session.clone());
        Proposal { cwd, session, prompt: self.memory.prompt(), ..action.into() }
    }

    /// What a call amounts to. Once it `is_done`, the tree already holds its changes.
    pub(super) fn actions(&self, call: &Call, is_done: bool) -> Result<Vec<Proposed>> {
        let read = |path: &Path| Proposed::Read { path: text(path) };
        Ok(match call {
            Call::Shell(command) => vec![Proposed::Shell { command: self.what_runs(command).to_owned() }],
            Call::Input(text) if self.read_command(text, self.workspace.root()).is_none() => Vec::new(),
            Call::Input(text) => vec![Proposed::Shell { command: text.clone() }],
            Call::Change(files) => self.writes(files, is_done)?,
            // Why an edit doesn't fit tells something of the file, so the agent must be allowed to read it.
            Call::Misfit { path, .. } => vec![read(path)],
            Call::Read(paths) => paths.iter().map(|path| read(path)).collect(),
            Call::Fetch(urls) => urls.iter().map(|url| Proposed::Fetch { url: url.clone() }).collect(),
            Call::Mcp { tool, arguments } => vec![Proposed::Mcp { tool: tool.clone(), arguments: arguments.clone() }],
            Call::Other => Vec::new(),
        })
    }

    fn what_runs<'a>(&self, command: &'a str) -> &'a str {
        match OwnCommand::find(command) {
            Some(OwnCommand::Amend { script, .. }) if self.has_transactions() => script,
            _ => command,
        }
    }

    fn in_place_of(&self, original: &str, rewritten: &str) -> String {
        [original.strip_suffix(self.what_runs(original)).unwrap_or_default(), rewritten].concat()
    }

    /// A patch's files in the workspace are one change, so that moved code counts as moved.
    fn writes(&self, files: &[FileChange], is_done: bool) -> Result<Vec<Proposed>> {
        let home = &self.workspace.locations.home;
        let is_note = |path: &Path| self.harness.keeps_notes_at(path, home) && path == real_path(path, &mut 0);
        let files: Vec<&FileChange> = files.iter().filter(|file| !is_note(&file.path)).collect();
        let is_patch = !is_done && !matches!(files[..], [FileChange { content: Some(_), .. }]);
        let (mut actions, mut changes) = (Vec::new(), Vec::new());
        for FileChange { path, content } in files {
            // A write goes through a link, and a deletion takes the link itself.
            let real = match (content, path.parent().zip(path.file_name())) {
                (None, Some((folder, name))) => real_path(folder, &mut 0).join(name),
                _ => real_path(path, &mut 0),
            };
            if is_patch && real.starts_with(self.workspace.root()) {
                let (tree, content) = (Tree::open(&self.workspace.layout)?, content.as_deref().map(str::as_bytes));
                changes.push(self.workspace.proposed_write(&tree, &real, content, None)?);
            } else {
                actions.push(Proposed::Write { path: text(path), content: content.clone().unwrap_or_default() });
            }
        }
        changes.retain(|change| change.before != change.after);
        if !changes.is_empty() {
            let diff = self.workspace.patch_of(&changes)?;
            actions.push(Proposed::Patch { diff: String::from_utf8_lossy(&diff).into_owned() });
        }
        Ok(actions)
    }

    fn read_command(&self, command: &str, folder: &Path) -> Option<cofferdam_shell::Script> {
        let [folder, home, workspace] = [folder, &self.workspace.locations.home, self.workspace.root()].map(text);
        cofferdam_shell::read(command, cofferdam_shell::Start { folder: &folder, home: &home, workspace: &workspace })
            .ok()
    }

    /// Some harnesses hand a command over only if it is rewritten into a call of cofferdam.
    pub(super) fn wrap_command(
        &self,
        answer: Answer,
        event: &Event,
        payload: &Payload,
        program: &str,
    ) -> Result<Answer> {
        let command = match (&answer, &event.moment) {
            _ if self.harness.shell() != Shell::Rewritten => return Ok(answer),
            (Answer::Rewrite(command), _)
            | (Answer::Silence | Answer::Note(_), Moment::Before(Call::Shell(command))) => command,
            _ => return Ok(answer),
        };
        if own_rules::confines_more_than_a_transaction(payload) {
            return Ok(answer);
        }
        let wrapper = match self.own_ruling(self.what_runs(command), &event.cwd)? {
            Ruling::NoObjection => shell::WRAPPER,
            Ruling::Ask if self.can_ask() => shell::ASKING_WRAPPER,
            Ruling::Ask => return Ok(Answer::Deny(words::own_rule(self.harness, "asks a person first"))),
            Ruling::Deny(reason) => {
                return Ok(Answer::Deny(words::own_rule(self.harness, &format!("forbids it: {reason}"))));
            }
            Ruling::LeaveAlone(_) => return Ok(answer),
        };
        Ok(Answer::Rewrite(shell::wrapped(program, wrapper, self.harness, &self.id, command)))
    }

    fn own_ruling(&self, command: &str, folder: &Path) -> Result<Ruling> {
        let words = |call: cofferdam_shell::Call| call.words.into_iter().map(|word| word.text).collect();
        let parts =
            || self.read_command(command, folder).into_iter().flat_map(|script| script.calls).map(words).collect();
        let (home, workspace) = (&self.workspace.locations.home, self.workspace.root());
        Ok(own_rules::ruling(self.harness, &Question { home, workspace, command, parts: &parts })?)
    }

    /// Whether the harness has the rule that makes it ask about the asking wrapper.
    fn can_ask(&self) -> bool {
        let site = |scope| -> Site<'_> { self.workspace.site(self.harness, scope) };
        Scope::ALL.into_iter().any(|scope| site(scope).rules_file().is_some_and(|file| file.exists()))
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
