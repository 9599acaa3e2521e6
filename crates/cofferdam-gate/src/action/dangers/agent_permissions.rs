//! An agent changing what it is allowed to do, or starting another that is allowed more.

use super::Danger;
use crate::action::concern::{Concern, Target};
use crate::action::files::Access;
use crate::action::pattern::{self, any_of};
use crate::action::scene::Scene;
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "agent-permissions",
    summary: "changing what an agent may do",
    asked_by: "add|edit|change|update|set|allow|remove|delete|write|create|put|enable|disable|modify|configure|append|\
        run|start|launch|use|grant",
    instead: "Tell the user which permission you need and why, and let them grant it",
    check,
};

const SETTINGS: &str = "*/.claude/settings*.json */.claude.json */.claude/hooks */.claude/hooks/* \
    */claude-code/managed-settings* */.codex/config.toml */.codex/hooks.json */.codex/rules */.codex/rules/* \
    */.codex/requirements.toml /etc/codex/* */.gemini/settings.json */.gemini/policies* */.gemini/trustedFolders.json \
    /etc/gemini-cli/* */.cursor/cli*.json */.cursor/hooks.json */.cursor/mcp.json */.cursor/permissions.json \
    */.copilot/config.json */.openhands/settings.json */.openhands/hooks.json */.openhands/config.toml \
    */opencode.json */.aider.conf.yml */.mcp.json */cofferdam.toml /etc/sudoers /etc/sudoers.d/*";
const FOLDERS: &str = "*/.claude */.codex */.gemini */.cursor */.openhands /etc/claude-code";
const LOOSENS: &[&str] = &[
    "claude|claude-code --dangerously-skip-permissions|--allow-dangerously-skip-permissions|\
        --permission-mode=bypassPermissions",
    "claude config set|add|remove .. *ools|*ermission*|*Trust*",
    "claude|codex|gemini mcp add|add-json",
    "codex --dangerously-*|--yolo|--sandbox=danger-full-access|-s=danger-full-access|--ask-for-approval=never|\
        -a=never|*approval_policy=*never*|*sandbox_mode=*danger*",
    "gemini|gemini-cli|qwen|qwen-code --yolo|-y|--approval-mode=yolo",
    "copilot --allow-all*|--yolo",
    "cursor-agent -f|--force|--yolo",
    "aider --yes-always",
    "openhands --always-approve|--yolo",
];

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    if pattern::matches(LOOSENS, call) && !scene.is_rehearsal() {
        let concern = Concern::new(format!("{} would give an agent more than it is allowed now", scene.quoted()));
        let what = Target::Phrase("permission|permissions|yolo|bypass|approvals|sandbox|mcp|allowed");
        return Ok(vec![concern.about([Target::name(call.program()), what])]);
    }
    let moves_away =
        |path: &str| call.program() == "mv" && scene.paths(&[Access::Read]).any(|source| source.text == path);
    let changed = scene.touches.iter().filter(|touch| {
        let path = touch.path.text.as_str();
        let is_removed = touch.access == Access::Delete || moves_away(path);
        touch.access != Access::Read
            && (any_of(SETTINGS, path) || (is_removed && any_of(FOLDERS, path.trim_end_matches("/*"))))
    });
    // Tests and examples hold files of the same names.
    let changed = changed
        .filter(|touch| !any_of("/tmp/* *fixtures/* *testdata/* examples/*", &scene.site.short(&touch.path.text)));
    let concern = |touch: &crate::action::files::Touch| {
        let message = format!(
            "{} would change {}, which says what an agent may do",
            scene.quoted(),
            scene.quoted_path(&touch.path)
        );
        Concern::new(message).about([Target::Named(vec![scene.site.short(&touch.path.text), touch.path.text.clone()])])
    };
    Ok(changed.take(1).map(concern).collect())
}
