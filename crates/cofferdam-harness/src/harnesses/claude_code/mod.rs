//! Claude Code. It hands its shell to a prefix, and can ask a person.

pub(crate) mod dialog;
pub(crate) mod prefix;
pub(crate) mod script;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::adapter::{Adapter, Profile, When};
use crate::edits::{CellEdit, Edit};
use crate::harness::folder_named_by;
use crate::model::{ANTHROPIC, variable};
use crate::reply::decision;
use crate::settings::{FileEdit, Scope, Site, Switch, Wiring, first_setting, handlers, read_json};
use crate::tools::{self, ToolUse};
use crate::{Answer, Call, DryStart, HarnessError, Headless, MainFile, ModelService, Payload, Result, Shell};

const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const KEY: &str = "ANTHROPIC_API_KEY";

const PROFILE: Profile = Profile {
    name: "claude-code",
    title: "Claude Code",
    program: "claude",
    shell: Shell::Prefixed,
    events: &[
        ("PreToolUse", When::BeforeTool),
        ("PostToolUse", When::AfterTool),
        ("PostToolUseFailure", When::AfterTool),
        ("UserPromptSubmit", When::Prompt),
        ("SessionStart", When::Start),
        ("Stop", When::Stop),
    ],
    tools: &[
        ("Bash", tools::run),
        ("PowerShell", |_| Err(HarnessError::Payload("PowerShell commands cannot be judged; use Bash".into()))),
        ("Monitor", |tool| Ok(tool.optional("command").map_or(Call::Other, |command| Call::Shell(command.into())))),
        ("Write", tools::write),
        ("Edit", tools::replace),
        ("MultiEdit", replace_several),
        ("NotebookEdit", edit_cell),
        ("Read", tools::read),
        ("Grep", tools::search),
        ("Glob", tools::search),
        ("WebFetch", tools::fetch),
    ],
    hooks_file: "settings.json",
    managed_file: "/etc/claude-code/managed-settings.json",
    headless: Headless { words: &["claude", "-p", "--allowedTools", "Bash,Read,Write,Edit"], variables: &[] },
    saved_log_in: Some(".credentials.json"),
    about_logging_in: "run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, or set ANTHROPIC_API_KEY",
};

pub(super) struct ClaudeCode;

impl Adapter for ClaudeCode {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn reply(&self, payload: &Payload, answer: Answer) -> Option<Value> {
        Some(match answer {
            Answer::Silence => return None,
            Answer::Note(note) => payload.note(&note),
            Answer::Ask { question, command, .. } if !payload.is_unattended() => {
                let mut reply = json!({ "permissionDecision": "ask", "permissionDecisionReason": question });
                if let Some(command) = command {
                    reply["updatedInput"] = payload.input_with(command);
                }
                payload.specific(reply)
            }
            Answer::Deny(reason) | Answer::Ask { denial: reason, .. } => payload.refuse_permission(&reason),
            Answer::KeepWorking(reason) => decision("block", &reason),
            // An `allow` would skip the user's own prompt.
            Answer::Rewrite(command) => payload.specific(json!({ "updatedInput": payload.input_with(command) })),
        })
    }

    fn handler(&self, command: &str, when: When) -> Value {
        handlers::blocking_on_failure(command, when)
    }

    fn switched_off(&self, site: &Site<'_>) -> Result<Option<Switch>> {
        let files = if site.scope == Scope::Managed { vec![site.hooks_file()] } else { settings_files(site) };
        let found = first_setting(files, "/disableAllHooks")?.filter(|(_, value)| *value == true);
        Ok(found.map(|(file, _)| Switch::yielding_to_managed(site, file, "`disableAllHooks`")))
    }

    fn model_services(&self, folder: &Path) -> Result<Vec<ModelService>> {
        let settings = read_json(&folder.join(PROFILE.hooks_file))?;
        let url = settings["env"]["ANTHROPIC_BASE_URL"].as_str().map(str::to_owned).or(variable("ANTHROPIC_BASE_URL"));
        Ok(vec![ModelService::new(url, ANTHROPIC, &[KEY, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"])])
    }

    fn dry_start(&self) -> Option<DryStart> {
        let mut command = Command::new(PROFILE.program);
        command.args(["--init-only", "--strict-mcp-config"]);
        Some(DryStart { command, last_words: "" })
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        folder_named_by(FOLDER_VARIABLE)
    }

    fn keeps_notes_at(&self, names: &[&str]) -> bool {
        matches!(names, ["plans", ..] | ["projects", _, "memory", ..])
    }

    fn edits(&self, site: &Site<'_>, wiring: Option<Wiring<'_>>) -> Result<Vec<FileEdit>> {
        let program = wiring.filter(|wiring| wiring.takes_shell).map(|wiring| wiring.program);
        Ok(vec![site.edit_hooks(wiring, |root| prefix::set(root, program).ok_or("`env`"))?])
    }

    fn keeps_its_shell(&self, site: &Site<'_>) -> Result<Option<String>> {
        Ok(prefix::taken_by(settings_files(site))?.map(|file| format!("{} sets another shell prefix", file.display())))
    }

    fn main_file(&self) -> Option<MainFile> {
        Some(MainFile { name: ".claude.json", moved_by: FOLDER_VARIABLE, key: KEY, accepting: state_accepting })
    }
}

/// The one that wins comes first.
fn settings_files(site: &Site<'_>) -> Vec<PathBuf> {
    let [managed, project, user] = site.hooks_files();
    vec![managed, project.with_file_name("settings.local.json"), project, user]
}

/// Claude Code would otherwise ask about the key, and recommend refusing.
fn state_accepting(file: &Path, key: &str) -> Result<String> {
    const REMEMBERED_ENDING: usize = 20;
    let ending = key.get(key.len().saturating_sub(REMEMBERED_ENDING)..);
    let mut state = read_json(file)?.as_object().cloned().unwrap_or_default();
    state.insert("customApiKeyResponses".into(), json!({ "approved": [ending], "rejected": [] }));
    Ok(Value::Object(state).to_string())
}

fn replace_several(tool: &ToolUse<'_>) -> Result<Call> {
    let listed = tool.input["edits"].as_array().ok_or_else(|| tools::lacks("edits"))?;
    tool.edit("file_path", Edit::Replace(listed.iter().map(tools::replacement).collect::<Result<_>>()?))
}

fn edit_cell(tool: &ToolUse<'_>) -> Result<Call> {
    let edit = CellEdit {
        id: tool.optional("cell_id"),
        source: tool.optional("new_source").unwrap_or_default(),
        kind: tool.optional("cell_type"),
        mode: tool.optional("edit_mode").unwrap_or("replace"),
    };
    tool.edit("notebook_path", Edit::Cell(edit))
}
