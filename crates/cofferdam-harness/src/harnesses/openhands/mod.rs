//! OpenHands. It is a Python library, and keeps its shell.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use crate::adapter::{Adapter, Profile, When};
use crate::edits::{Anchors, Edit, Replacement};
use crate::model::{ANTHROPIC, GOOGLE, OPENAI, variable};
use crate::reply::decision;
use crate::settings::{Scope, Site, Switch, handlers};
use crate::tools::{self, ToolUse};
use crate::{Answer, Call, DryStart, Headless, ModelService, Payload, Result, Shell};

/// The start of a model's name, the variables for its address and its key, and its address.
const PROVIDERS: [(&str, &str, &str, &str); 4] = [
    ("anthropic/", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", ANTHROPIC),
    ("openai/", "OPENAI_BASE_URL", "OPENAI_API_KEY", OPENAI),
    ("gemini/", "GEMINI_API_BASE", "GEMINI_API_KEY", GOOGLE),
    ("openrouter/", "OPENROUTER_API_BASE", "OPENROUTER_API_KEY", "https://openrouter.ai"),
];
const SCRIPT_HEAD: u64 = 64 << 10;

const PROFILE: Profile = Profile {
    name: "openhands",
    title: "OpenHands",
    program: "openhands",
    shell: Shell::Kept,
    events: &[
        ("PreToolUse", When::BeforeTool),
        ("PostToolUse", When::AfterTool),
        ("UserPromptSubmit", When::Prompt),
        ("SessionStart", When::Start),
        ("Stop", When::Stop),
    ],
    tools: &[
        ("terminal", terminal),
        ("file_editor", editor),
        ("planning_file_editor", editor),
        ("str_replace_editor", editor),
        ("write_file", tools::write),
        ("edit", tools::replace),
        ("apply_patch", |tool| tools::patch(tool, Anchors::Hints)),
        ("read_file", tools::read),
        ("glob", tools::search),
        ("grep", tools::search),
        ("list_directory", tools::search),
        ("browser_navigate", tools::fetch),
    ],
    hooks_file: "hooks.json",
    // It doesn't look here by itself: a driver has to name the file.
    managed_file: "/etc/openhands/hooks.json",
    headless: Headless { words: &["python3", "-P", "-c", include_str!("agent.py")], variables: &[] },
    saved_log_in: None,
    about_logging_in: "set LLM_API_KEY, with LLM_MODEL or LLM_BASE_URL",
};

pub(super) struct Openhands;

impl Adapter for Openhands {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn reply(&self, _payload: &Payload, answer: Answer) -> Option<Value> {
        Some(match answer {
            Answer::Silence => return None,
            Answer::Note(note) => json!({ "additionalContext": note }),
            Answer::Deny(reason) | Answer::Ask { denial: reason, .. } | Answer::KeepWorking(reason) => {
                decision("deny", &reason)
            }
            Answer::Rewrite(command) => {
                decision("deny", &format!("cofferdam: the policy wants this command in its place: {command}"))
            }
        })
    }

    fn handler(&self, command: &str, when: When) -> Value {
        handlers::exiting_on_failure(command, when, handlers::TIMEOUT.as_secs().into())
    }

    fn switched_off(&self, site: &Site<'_>) -> Result<Option<Switch>> {
        let project = Site { scope: Scope::Project, ..*site };
        let file = project.hooks_file();
        let is_replaced = site.scope == Scope::User && file.exists() && project.hook_command()?.is_none();
        let fix = format!("cofferdam install {} --project", PROFILE.name);
        Ok(is_replaced.then_some(Switch { file, setting: "its own hooks, which replace yours", fix }))
    }

    fn model_services(&self, _folder: &Path) -> Result<Vec<ModelService>> {
        if let Some(url) = variable("LLM_BASE_URL") {
            return Ok(vec![ModelService::new(None, &url, &["LLM_API_KEY"])]);
        }
        let model = variable("LLM_MODEL").unwrap_or_default();
        let services = PROVIDERS.into_iter().map(|(prefix, url, key, default)| {
            let keys = [key, "LLM_API_KEY"];
            ModelService::new(variable(url), default, if model.starts_with(prefix) { &keys } else { &keys[..1] })
        });
        Ok(services.filter(|service| !service.keys.is_empty()).collect())
    }

    fn dry_start(&self) -> Option<DryStart> {
        None
    }

    fn hears_notes_after_tools(&self) -> bool {
        false
    }

    /// It doesn't say which server a tool is from.
    fn mcp_call(&self, payload: &Payload, tool: &str) -> Option<Call> {
        let input = Some(payload.input()).filter(|input| input["kind"] == "MCPToolAction")?;
        Some(Call::Mcp { tool: format!("mcp__openhands__{tool}"), arguments: input["data"].clone() })
    }

    fn takes_events_at_the_top(&self) -> bool {
        true
    }

    fn after_install(&self, site: &Site<'_>) -> Option<String> {
        let place =
            if site.scope == Scope::Managed { format!("{:?}", site.hooks_file()) } else { "working_dir=...".into() };
        Some(format!(
            "OpenHands loads no hooks by itself: pass `hook_config=HookConfig.load({place})` to your Conversation"
        ))
    }

    fn start_command(&self) -> &'static str {
        "python SCRIPT.py"
    }

    /// Its scripts are known by their imports.
    fn is_started_by(&self, program: &str, words: &[OsString]) -> bool {
        let runs_python = program.starts_with("python") || program == "uv" || program.ends_with(".py");
        let script = words.iter().find(|word| word.as_encoded_bytes().ends_with(b".py"));
        runs_python && script.is_some_and(|script| imports_it(script.as_ref()))
    }
}

fn imports_it(script: &Path) -> bool {
    let mut head = Vec::new();
    let is_read =
        script.is_file() && File::open(script).and_then(|file| file.take(SCRIPT_HEAD).read_to_end(&mut head)).is_ok();
    let imports =
        |line: &str| ["import openhands", "from openhands"].iter().any(|start| line.trim_start().starts_with(start));
    is_read && String::from_utf8_lossy(&head).lines().any(imports)
}

fn terminal(tool: &ToolUse<'_>) -> Result<Call> {
    if tools::is_true(&tool.input["is_input"]) {
        Ok(Call::Input(tool.text("command")?.into()))
    } else {
        tools::run(tool)
    }
}

fn editor(tool: &ToolUse<'_>) -> Result<Call> {
    let edit = match tool.text("command")? {
        "view" => return tool.read("path"),
        "create" => Edit::Whole(tool.text("file_text")?),
        "str_replace" => Edit::Replace(vec![Replacement {
            old: tool.text("old_str")?.to_owned(),
            new: tool.optional("new_str").unwrap_or_default().to_owned(),
            everywhere: false,
        }]),
        "insert" => {
            let after = tool.input["insert_line"].as_u64().ok_or_else(|| tools::lacks("insert_line"))?;
            Edit::Insert { after: after as usize, text: tool.text("new_str")? }
        }
        _ => Edit::Unknown,
    };
    tool.edit("path", edit)
}
