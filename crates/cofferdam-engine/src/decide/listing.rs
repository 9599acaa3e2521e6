//! The policy in force, entry by entry.

use cofferdam_gate::action::summary_of;
use cofferdam_policy::{AutoList, Hook, HookEvent, Policy, Rule, Scope, Scoped, ToolRule};
use serde::Serialize;

use crate::{Result, Workspace};

#[derive(Debug, Serialize)]
pub struct PolicyEntry {
    /// Such as `permissions.deny`.
    pub list: String,
    pub entry: String,
    /// `built-in`, `managed`, `user` or `project`.
    pub source: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub about: String,
}

impl PolicyEntry {
    fn new(list: &str, entry: impl ToString, scope: Option<Scope>, about: impl Into<String>) -> Self {
        let source = scope.map_or("built-in".to_owned(), |scope| scope.to_string());
        Self { list: list.to_owned(), entry: entry.to_string(), source, about: about.into() }
    }
}

impl Workspace {
    /// In the order in which they are consulted.
    pub fn policy_entries(&self) -> Result<Vec<PolicyEntry>> {
        let Policy { permissions, hooks, auto, classifier, sandbox, rules, .. } = self.policy()?;
        let mut entries = Vec::new();
        entries.extend(tool_rules("permissions.deny", &permissions.deny));
        entries.extend(tool_rules("permissions.ask", &permissions.ask));
        entries.extend(tool_rules("permissions.allow", &permissions.allow));
        entries.extend(hooks.iter().map(hook));
        entries.extend(auto.lists().into_iter().flat_map(|(key, list)| auto_list(&format!("auto.{key}"), list)));
        entries.extend(
            classifier
                .iter()
                .map(|Scoped { value, scope }| PolicyEntry::new("classifier", &value.model, Some(*scope), &value.url)),
        );
        entries.extend(tool_rules("sandbox.unsandboxed", &sandbox.unsandboxed));
        entries.extend(
            cofferdam_gate::catalogue()
                .built_ins
                .iter()
                .map(|it| PolicyEntry::new("rule", it.id, None, it.decision.to_string())),
        );
        entries.extend(rules.iter().map(rule));
        Ok(entries)
    }
}

fn tool_rules<'r>(list: &'r str, rules: &'r [Scoped<ToolRule>]) -> impl Iterator<Item = PolicyEntry> + 'r {
    rules.iter().map(move |rule| PolicyEntry::new(list, &rule.value, Some(rule.scope), ""))
}

fn hook(Scoped { value: hook, scope }: &Scoped<Hook>) -> PolicyEntry {
    let when = if hook.on == HookEvent::PreTool { "before" } else { "after" };
    let what = hook.matcher.as_ref().map_or("every action".to_owned(), ToString::to_string);
    let place = if hook.host { "on the host" } else { "in a sandbox" };
    PolicyEntry::new("hook", &hook.id, Some(*scope), format!("{when} {what}, {place}: {}", hook.command.join(" ")))
}

fn auto_list(name: &str, list: &AutoList) -> Vec<PolicyEntry> {
    let entry = |text: String, scope| PolicyEntry::new(name, &text, scope, summary_of(&text).unwrap_or_default());
    let defaults = list.defaults().iter().map(|id| entry((*id).to_owned(), None));
    defaults.chain(list.entries.iter().map(|own| entry(own.value.to_string(), Some(own.scope)))).collect()
}

fn rule(rule: &Rule) -> PolicyEntry {
    let except = (!rule.except.is_empty()).then(|| format!("except {}", rule.except.join(" ")));
    let kind = rule.kind.as_ref().map_or("tunes the built-in:", |kind| kind.name());
    let parts = std::iter::once(kind.to_owned())
        .chain(rule.decision.map(|decision| decision.to_string()))
        .chain(rule.paths.iter().cloned())
        .chain(except);
    PolicyEntry::new("rule", &rule.id, Some(rule.scope), parts.collect::<Vec<_>>().join(" "))
}
