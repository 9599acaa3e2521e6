//! Codex. Its commands are rewritten, and it runs only the hooks that its settings record as trusted.

mod config;
mod rules;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::adapter::{Adapter, Profile, When};
use crate::edits::Anchors;
use crate::harness::folder_named_by;
use crate::model::{OPENAI, variable};
use crate::own_rules::{Question, Ruling};
use crate::reply::decision;
use crate::settings::{FileEdit, Scope, Site, Switch, Wiring, first_setting, handlers, read_any};
use crate::{Answer, DryStart, Headless, ModelService, Payload, Result, Shell, tools};

const CONFIG: &str = "config.toml";
/// Codex's own sandbox can't start inside another that has a private `/tmp`. Ours confines as much as this mode,
const WRITES: &str = "workspace-write";
/// so there it becomes this one.
const UNCONFINED: &str = "danger-full-access";
/// Codex calls its hooks, and then fails for want of this key before it sends anything.
const KEYLESS_PROVIDER: &str =
    r#"model_providers.cofferdam-doctor={name="none",base_url="http://127.0.0.1:0",env_key="COFFERDAM_NO_SUCH_KEY"}"#;

const PROFILE: Profile = Profile {
    name: "codex",
    title: "Codex",
    program: "codex",
    shell: Shell::Rewritten,
    events: &[
        ("PreToolUse", When::BeforeTool),
        ("PostToolUse", When::AfterTool),
        ("UserPromptSubmit", When::Prompt),
        ("SessionStart", When::Start),
        ("Stop", When::Stop),
    ],
    tools: &[
        ("Bash", tools::run),
        ("apply_patch", |tool| tools::patch(tool, Anchors::Required)),
        ("view_image", |tool| tool.read("path")),
    ],
    hooks_file: "hooks.json",
    managed_file: "/etc/codex/requirements.toml",
    headless: Headless { words: &["codex", "exec", "-s", WRITES, "-"], variables: &[] },
    saved_log_in: Some("auth.json"),
    about_logging_in: "set CODEX_API_KEY, or keep your ChatGPT log-in and use `cofferdam install codex`",
};

pub(super) struct Codex;

impl Adapter for Codex {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn reply(&self, payload: &Payload, answer: Answer) -> Option<Value> {
        Some(match answer {
            Answer::Silence => return None,
            Answer::Note(note) => payload.note(&note),
            Answer::Deny(reason) | Answer::Ask { denial: reason, .. } => payload.refuse_permission(&reason),
            Answer::KeepWorking(reason) => decision("block", &reason),
            // It takes no rewrite without an `allow`, which skips none of the user's prompts.
            Answer::Rewrite(command) => {
                payload.specific(json!({ "permissionDecision": "allow", "updatedInput": payload.input_with(command) }))
            }
        })
    }

    fn handler(&self, command: &str, when: When) -> Value {
        handlers::blocking_on_failure(command, when)
    }

    fn switched_off(&self, site: &Site<'_>) -> Result<Option<Switch>> {
        let [managed, lower @ ..] = site.hooks_files();
        let lower = lower.into_iter().filter(|_| site.scope != Scope::Managed).map(|file| file.with_file_name(CONFIG));
        let found = first_setting([managed].into_iter().chain(lower), "/features/hooks")?;
        let found = found.filter(|(_, value)| *value == false);
        Ok(found.map(|(file, _)| Switch::yielding_to_managed(site, file, "`features.hooks = false`")))
    }

    fn model_services(&self, folder: &Path) -> Result<Vec<ModelService>> {
        let config = read_any(&folder.join(CONFIG))?;
        let provider = &config["model_providers"][config["model_provider"].as_str().unwrap_or_default()];
        let url = provider["base_url"].as_str().or(config["openai_base_url"].as_str()).map(str::to_owned);
        let keys = provider["env_key"].as_str().map_or(vec!["CODEX_API_KEY", "OPENAI_API_KEY"], |key| vec![key]);
        Ok(vec![ModelService::new(url.or(variable("OPENAI_BASE_URL")), OPENAI, &keys)])
    }

    fn dry_start(&self) -> Option<DryStart> {
        let settings =
            ["model_provider=cofferdam-doctor", KEYLESS_PROVIDER, "features.plugins=false", "features.apps=false"];
        let mut command = Command::new(PROFILE.program);
        command.args(["exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]);
        command.args(settings.into_iter().flat_map(|setting| ["-c", setting])).arg("test");
        Some(DryStart { command, last_words: "COFFERDAM_NO_SUCH_KEY" })
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        folder_named_by("CODEX_HOME")
    }

    fn edits(&self, site: &Site<'_>, wiring: Option<Wiring<'_>>) -> Result<Vec<FileEdit>> {
        if site.scope == Scope::Managed {
            return Ok(vec![FileEdit::of(site.hooks_file(), |path, text| config::required_hooks(path, text, wiring))?]);
        }
        let hooks = site.edit_hooks(wiring, |_| Ok(()))?;
        let is_in_sandbox = wiring.is_some_and(|wiring| !wiring.takes_shell);
        let config = FileEdit::of(site.harness.user_folder(site.home).join(CONFIG), |path, text| {
            let text = config::trust(path, text, &hooks)?;
            if is_in_sandbox { config::for_sandbox(path, &text, site.workspace) } else { Ok(text) }
        })?;
        Ok(vec![hooks, config])
    }

    fn wrapper_rules(&self, site: &Site<'_>, program: &str) -> Option<(PathBuf, String)> {
        Some((site.hooks_file().with_file_name("rules/cofferdam.rules"), rules::for_wrapper(program)))
    }

    fn ruling(&self, question: &Question<'_>) -> Result<Ruling> {
        rules::ruling(question)
    }

    fn confines_more_than_a_transaction(&self, payload: &Payload) -> bool {
        payload.transcript().is_some_and(rules::confines_more_than_a_transaction)
    }

    fn adapt_arguments(&self, words: &mut [OsString]) {
        let mut follows_flag = false;
        for word in words {
            let flag = word.to_str().and_then(|text| text.strip_suffix(WRITES)).map(str::to_owned);
            if let Some(flag) = flag.filter(|flag| flag == "--sandbox=" || (follows_flag && flag.is_empty())) {
                *word = OsString::from(flag + UNCONFINED);
            }
            follows_flag = matches!(word.to_str(), Some("-s" | "--sandbox"));
        }
    }
}
