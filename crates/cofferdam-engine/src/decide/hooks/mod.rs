//! Runs the policy's hooks, which speak Claude Code's hook JSON.

mod process;
mod protocol;

use cofferdam_core::{Decision, Finding, Proposed};
use cofferdam_gate::action::Ruling;
use cofferdam_gate::redact;
use cofferdam_policy::{Hook, HookEvent, Scoped};
use serde_json::Value;

use self::protocol::Reply;
use super::{Hearing, Subject};
use crate::Result;

impl Hearing<'_> {
    /// After a rewrite, the permission rules and the other hooks see the new action. No hook rewrites twice.
    pub(super) fn run_pre_tool_hooks(&self, subject: &mut Subject, notes: &mut Vec<String>) -> Result<Ruling> {
        let mut ruling = Ruling::default();
        let mut waiting: Vec<_> = self.policy.hooks.iter().filter(|hook| hook.value.on == HookEvent::PreTool).collect();
        let mut place = 0;
        while let Some(hook) = waiting.get(place).filter(|_| !ruling.is_final()) {
            place += 1;
            if let Some(action) = self.consult(hook, subject, &mut ruling, notes) {
                *subject = self.read(action)?;
                let again = self.gate.permissions(&subject.reading);
                ruling.findings.extend(again.findings);
                ruling.steps.extend(again.steps);
                waiting.remove(place - 1);
                place = 0;
            }
        }
        Ok(ruling)
    }

    /// Returns the hook's rewrite, if it has one.
    fn consult(
        &self,
        hook: &Scoped<Hook>,
        subject: &Subject,
        ruling: &mut Ruling,
        notes: &mut Vec<String>,
    ) -> Option<Proposed> {
        let Scoped { value: hook, scope } = hook;
        let action = subject.reading.action();
        for call in self.calls_for(hook, subject) {
            let reply = self.ask(hook, call, None);
            let rewrite = reply.as_ref().ok().and_then(|reply| reply.updated_input.as_ref()).map(|input| {
                match hook.may_rewrite {
                    true => protocol::rewritten(action, input),
                    false => Err("rewrites the action, which waits for `cofferdam trust`".to_owned()),
                }
            });
            match (reply, rewrite.transpose()) {
                (Ok(Reply { decision: Decision::Block, reason, .. }), _) => {
                    let finding =
                        Finding::new(&hook.id, Decision::Block, reason, "Do as the hook says, or ask the user");
                    ruling.object(&hook.id, Some(*scope), finding);
                }
                (Err(failure), _) | (_, Err(failure)) => {
                    let message = format!("the hook {} {failure}", hook.id);
                    let instead = "Tell the user: the action waits until the hook is repaired, or they approve it";
                    ruling.object(&hook.id, Some(*scope), Finding::new(&hook.id, Decision::Escalate, message, instead));
                }
                (Ok(reply), Ok(rewrite)) => {
                    notes.extend(
                        reply.context.map(|note| redact(&note).into_owned()).filter(|note| !notes.contains(note)),
                    );
                    let rewrite = rewrite.filter(|new| new != action);
                    if reply.decision == Decision::Escalate {
                        let finding = Finding::new(&hook.id, Decision::Escalate, reply.reason, "Ask the user");
                        ruling.object(&hook.id, Some(*scope), finding);
                    } else {
                        ruling.note(
                            &hook.id,
                            Some(*scope),
                            if rewrite.is_some() { "rewrote it" } else { "no objection" },
                        );
                    }
                    if rewrite.is_some() {
                        return rewrite;
                    }
                }
            }
        }
        None
    }

    /// The action is done, so a hook can only comment, and so can its failure.
    pub(super) fn run_post_tool_hooks(&self, response: &Value) -> Vec<String> {
        let mut hooks =
            self.policy.hooks.iter().map(|hook| &hook.value).filter(|hook| hook.on == HookEvent::PostTool).peekable();
        if hooks.peek().is_none() {
            return Vec::new();
        }
        let actions = match &self.proposal.action {
            Proposed::Patch { diff } => self.patched_files(diff),
            action => vec![action.clone()],
        };
        let subjects: Vec<_> =
            actions.into_iter().map(|action| Subject { reading: self.gate.read(action, &[]), written: None }).collect();
        let mut notes = Vec::new();
        for hook in hooks {
            for call in subjects.iter().flat_map(|subject| self.calls_for(hook, subject)) {
                match self.ask(hook, call, Some(response)) {
                    Ok(reply) => notes.extend(
                        (reply.decision != Decision::Allow).then_some(reply.reason).into_iter().chain(reply.context),
                    ),
                    Err(failure) => notes.push(format!("the hook {} {failure}", hook.id)),
                }
            }
        }
        notes.iter().map(|note| redact(note).into_owned()).collect()
    }

    /// The files that an applied patch names, as they are now.
    fn patched_files(&self, diff: &str) -> Vec<Proposed> {
        let names = diff.lines().filter_map(|line| line.strip_prefix("+++ ")?.split('\t').next());
        let paths = names.map(|name| self.workspace.root().join(name.strip_prefix("b/").unwrap_or(name)));
        let write = |path: std::path::PathBuf| {
            let content = path.is_file().then(|| std::fs::read_to_string(&path).ok())??;
            Some(Proposed::Write { path: path.to_string_lossy().into_owned(), content })
        };
        paths.filter_map(write).collect()
    }

    /// The tool calls that `hook` is to see. A patch is a write of each file, which is what existing hooks understand.
    fn calls_for(&self, hook: &Hook, subject: &Subject) -> Vec<(String, Value)> {
        let is_concerned = |reading| hook.matcher.as_ref().is_none_or(|matcher| self.gate.concerns(matcher, reading));
        if !is_concerned(&subject.reading) {
            return Vec::new();
        }
        let (Proposed::Patch { .. }, Some(written)) = (subject.reading.action(), &subject.written) else {
            return vec![protocol::tool_call(subject.reading.action(), &self.gate)];
        };
        let writes = written.changes.iter().filter(|change| change.has_content()).map(|change| {
            let content = change.after.as_ref().and_then(|after| self.workspace.store.read(after.digest()?).ok());
            Proposed::Write {
                path: self.workspace.layout.absolute(&change.path).to_string_lossy().into_owned(),
                content: String::from_utf8_lossy(&content.unwrap_or_default()).into_owned(),
            }
        });
        let readings: Vec<_> = writes.map(|write| self.gate.read(write, &[])).collect();
        let concerned = readings
            .iter()
            .filter(|reading| hook.matcher.as_ref().is_none_or(|matcher| self.gate.concerns(matcher, reading)));
        concerned.map(|reading| protocol::tool_call(reading.action(), &self.gate)).collect()
    }

    /// An error completes a sentence that starts with the hook's name.
    fn ask(&self, hook: &Hook, call: (String, Value), response: Option<&Value>) -> Result<Reply, String> {
        if hook.is_altered {
            return Err("has changed since it was trusted, and waits for `cofferdam trust`".to_owned());
        }
        let payload = protocol::payload(call, response, self.proposal.session.as_deref(), &self.host.site.folder);
        protocol::reply(&process::run(hook, self.workspace.root(), payload.to_string().as_bytes())?)
    }
}
