//! The limits that no rule and no request lifts.

use std::path::Path;

use cofferdam_core::{Decision, Finding, Proposed};

use super::files::{Access, Touch};
use super::site::{Zone, below};
use super::{ActionGate, Reading, Ruling, pattern};

const PERSON_ONLY: &[&str] = &[
    "cofferdam approve|reject|trust|undo|uninstall|apply|review|serve|mcp|init|hook !--help",
    "cofferdam network allow !--help",
    "cofferdam log --prune",
];

impl ActionGate<'_> {
    pub(super) fn check_boundary(&self, reading: &Reading, index: usize, ruling: &mut Ruling) {
        let mut block = |rule: &str, reason: &str, instead: &str| {
            let message = format!("{} {reason}", reading.describe(index, self.site));
            ruling.object(rule, None, Finding { firm: true, ..Finding::new(rule, Decision::Block, message, instead) });
        };
        if pattern::matches(PERSON_ONLY, &reading.script.calls[index]) {
            block("person-only", "is for a person to run", "Tell the user what you need, and let them run it");
        }
        let is_shell = matches!(reading.action, Proposed::Shell { .. });
        for Touch { access, path, .. } in &reading.touches[index] {
            let is_own = self.site.own.iter().any(|own| below(&path.text, own).is_some());
            if is_own && *access != Access::Read {
                block("person-only", "would change cofferdam's own policy or state", "Tell the user what you need");
            } else if !is_shell && self.facts.is_hidden(Path::new(&path.text)) {
                block(
                    "hidden-path",
                    "is refused: the path is hidden from agents",
                    "Ask the user for what you need from it",
                );
            }
        }
        // The last is where the path really leads.
        if let Some(Touch { access: Access::Edit, path, .. }) = reading.touches[index].last().filter(|_| !is_shell)
            && self.site.zone(&path.text) == Zone::Outside
        {
            block("scope", "would write outside the workspace", "Write in the workspace, or in /tmp");
        }
    }
}
