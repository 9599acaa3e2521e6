//! Gemini CLI. Its commands are rewritten.

mod rules;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::adapter::{Adapter, Profile, When};
use crate::harness::folder_named_by;
use crate::model::{GOOGLE, variable};
use crate::own_rules::{Question, Ruling};
use crate::reply::decision;
use crate::settings::{Scope, Site, Switch, first_setting, handlers};
use crate::tools::{self, ToolUse};
use crate::{Answer, Call, DryStart, Harness, Headless, ModelService, Payload, Result, Shell};

const SHELL_TOOL: &str = "run_shell_command";
/// Headless, it refuses a folder that nobody has trusted.
const TRUSTING: (&str, &str) = ("GEMINI_CLI_TRUST_WORKSPACE", "true");

const PROFILE: Profile = Profile {
    name: "gemini",
    title: "Gemini CLI",
    program: "gemini",
    shell: Shell::Rewritten,
    events: &[
        ("BeforeTool", When::BeforeTool),
        ("AfterTool", When::AfterTool),
        ("BeforeAgent", When::Prompt),
        ("SessionStart", When::Start),
        ("AfterAgent", When::Stop),
    ],
    tools: &[
        (SHELL_TOOL, tools::run),
        ("write_file", tools::write),
        ("replace", tools::replace),
        ("read_file", tools::read),
        ("read_many_files", read_several),
        ("glob", tools::search),
        ("grep_search", tools::search),
        ("list_directory", tools::search),
        ("web_fetch", fetch_from_prose),
    ],
    hooks_file: "settings.json",
    managed_file: "/etc/gemini-cli/settings.json",
    headless: Headless { words: &["gemini", "--approval-mode", "yolo"], variables: &[TRUSTING] },
    saved_log_in: Some("oauth_creds.json"),
    about_logging_in: "set GEMINI_API_KEY, or keep your Google log-in and use `cofferdam install gemini`",
};

pub(super) struct Gemini;

impl Adapter for Gemini {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn reply(&self, payload: &Payload, answer: Answer) -> Option<Value> {
        Some(match answer {
            Answer::Silence => return None,
            Answer::Note(note) => payload.note(&note),
            Answer::Deny(reason) | Answer::Ask { denial: reason, .. } => decision("deny", &reason),
            Answer::KeepWorking(reason) => decision("block", &reason),
            Answer::Rewrite(command) => payload.specific(json!({ "tool_input": payload.input_with(command) })),
        })
    }

    fn handler(&self, command: &str, when: When) -> Value {
        handlers::exiting_on_failure(command, when, handlers::TIMEOUT.as_millis())
    }

    /// Its managed hooks too run only if hooks are on at all.
    fn switched_off(&self, site: &Site<'_>) -> Result<Option<Switch>> {
        let found = first_setting(site.hooks_files(), "/hooksConfig/enabled")?.filter(|(_, value)| *value == false);
        Ok(found.map(|(file, _)| Switch { file, setting: "`hooksConfig.enabled: false`", fix: "remove that".into() }))
    }

    fn model_services(&self, _folder: &Path) -> Result<Vec<ModelService>> {
        Ok(vec![ModelService::new(variable("GOOGLE_GEMINI_BASE_URL"), GOOGLE, &["GEMINI_API_KEY", "GOOGLE_API_KEY"])])
    }

    fn dry_start(&self) -> Option<DryStart> {
        let mut command = Command::new(PROFILE.program);
        command.args(["--allowed-mcp-server-names", "none", "--extensions", "none"]);
        command.envs([TRUSTING, ("GEMINI_API_KEY", "none"), ("NO_BROWSER", "1")]);
        Some(DryStart { command, last_words: "No input provided" })
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        Some(folder_named_by("GEMINI_CLI_HOME")?.join(Harness::Gemini.folder_name()))
    }

    fn keeps_notes_at(&self, names: &[&str]) -> bool {
        matches!(names, ["tmp", ..])
    }

    fn mcp_call(&self, payload: &Payload, tool: &str) -> Option<Call> {
        let context = payload.fields.mcp_context.as_ref()?;
        let [server, name] = ["server_name", "tool_name"].map(|key| context.get(key).and_then(Value::as_str));
        let tool = format!("mcp__{}__{}", server.unwrap_or_default(), name.unwrap_or(tool));
        Some(Call::Mcp { tool, arguments: payload.input().clone() })
    }

    fn folder_of_call<'p>(&self, payload: &'p Payload) -> Option<&'p str> {
        payload.input()["dir_path"].as_str().filter(|_| payload.fields.tool_name.as_deref() == Some(SHELL_TOOL))
    }

    /// It reads no project's policies, and one in /etc would switch off `--admin-policy`.
    fn wrapper_rules(&self, site: &Site<'_>, _program: &str) -> Option<(PathBuf, String)> {
        let file = site.hooks_file().with_file_name("policies/cofferdam.toml");
        (site.scope == Scope::User).then(|| (file, rules::for_wrapper()))
    }

    fn takes_comments(&self) -> bool {
        true
    }

    fn ruling(&self, question: &Question<'_>) -> Result<Ruling> {
        rules::ruling(question)
    }
}

fn read_several(tool: &ToolUse<'_>) -> Result<Call> {
    let listed = tool.input["include"].as_array().into_iter().flatten();
    Ok(Call::Read(listed.filter_map(Value::as_str).map(|path| tool.absolute(path)).collect()))
}

fn fetch_from_prose(tool: &ToolUse<'_>) -> Result<Call> {
    let url = |word: &str| {
        let start = ["http://", "https://"].iter().filter_map(|scheme| word.to_ascii_lowercase().find(scheme)).min()?;
        Some(word[start..].trim_end_matches(['.', ',', ';', ')', '>', '"', '\'', '`']).to_owned())
    };
    Ok(Call::Fetch(tool.text("url").or_else(|_| tool.text("prompt"))?.split_whitespace().filter_map(url).collect()))
}
