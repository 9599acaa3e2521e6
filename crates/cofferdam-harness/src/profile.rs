//! What a harness needs in order to run inside a sandbox.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::{env, fs};

use crate::settings::{read_any, read_json};
use crate::{Harness, Result};

const ANTHROPIC: &str = "https://api.anthropic.com";
const OPENAI: &str = "https://api.openai.com";
const GOOGLE: &str = "https://generativelanguage.googleapis.com";
/// As OpenHands names them: the start of a model's name, the variables for its address and its key, and its address.
const PROVIDERS: [(&str, &str, &str, &str); 4] = [
    ("anthropic/", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", ANTHROPIC),
    ("openai/", "OPENAI_BASE_URL", "OPENAI_API_KEY", OPENAI),
    ("gemini/", "GEMINI_API_BASE", "GEMINI_API_KEY", GOOGLE),
    ("openrouter/", "OPENROUTER_API_BASE", "OPENROUTER_API_KEY", "https://openrouter.ai"),
];
/// Codex's own sandbox can't start inside another that has a private `/tmp`. Ours confines as much as this mode,
pub(crate) const CODEX_WRITES: &str = "workspace-write";
/// so there it becomes this one.
pub(crate) const CODEX_UNCONFINED: &str = "danger-full-access";
const SCRIPT_HEAD: u64 = 64 << 10;

/// Where a harness sends its prompts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelService {
    pub url: String,
    /// The variables that hold a key for it, and are set.
    pub keys: Vec<String>,
}

impl Harness {
    /// The harness that this command starts. OpenHands is a library, so its scripts are known by their imports.
    pub fn started_by(words: &[OsString]) -> Option<Self> {
        let program = Path::new(words.first()?).file_name()?.to_str()?;
        let is_script = |word: &&OsString| word.as_encoded_bytes().ends_with(b".py");
        let runs_python = program.starts_with("python") || program == "uv" || program.ends_with(".py");
        let script = words.iter().find(is_script).filter(|_| runs_python);
        let by_name = Self::ALL.into_iter().find(|harness| harness.program() == program);
        by_name.or_else(|| script.is_some_and(|script| imports_openhands(script.as_ref())).then_some(Self::Openhands))
    }

    /// Changes the arguments that would not work inside a sandbox.
    pub fn adapt_arguments(self, words: &mut [OsString]) {
        let mut follows_flag = false;
        for word in words.iter_mut().filter(|_| self == Self::Codex) {
            let flag = word.to_str().and_then(|text| text.strip_suffix(CODEX_WRITES)).map(str::to_owned);
            if let Some(flag) = flag.filter(|flag| flag == "--sandbox=" || (follows_flag && flag.is_empty())) {
                *word = OsString::from(flag + CODEX_UNCONFINED);
            }
            follows_flag = matches!(word.to_str(), Some("-s" | "--sandbox"));
        }
    }

    /// Only the user's own settings count. A project's could send the key elsewhere.
    pub fn model_services(self, home: &Path) -> Result<Vec<ModelService>> {
        let folder = self.user_folder(home);
        let text = |value: &serde_json::Value| value.as_str().map(str::to_owned);
        Ok(match self {
            Self::ClaudeCode => {
                let url = text(&read_json(&folder.join("settings.json"))?["env"]["ANTHROPIC_BASE_URL"]);
                let keys = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
                vec![service(url.or(variable("ANTHROPIC_BASE_URL")), ANTHROPIC, &keys)]
            }
            Self::Codex => {
                let config = read_any(&folder.join("config.toml"))?;
                let provider = &config["model_providers"][config["model_provider"].as_str().unwrap_or_default()];
                let url =
                    text(&provider["base_url"]).or(text(&config["openai_base_url"])).or(variable("OPENAI_BASE_URL"));
                let keys =
                    provider["env_key"].as_str().map_or(vec!["CODEX_API_KEY", "OPENAI_API_KEY"], |key| vec![key]);
                vec![service(url, OPENAI, &keys)]
            }
            Self::Gemini => {
                vec![service(variable("GOOGLE_GEMINI_BASE_URL"), GOOGLE, &["GEMINI_API_KEY", "GOOGLE_API_KEY"])]
            }
            Self::Openhands => openhands_services(),
        })
    }

    /// What to do when no key is set.
    pub fn about_logging_in(self) -> &'static str {
        match self {
            Self::ClaudeCode => "run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, or set ANTHROPIC_API_KEY",
            Self::Codex => "set CODEX_API_KEY, or keep your ChatGPT log-in and use `cofferdam install codex`",
            Self::Gemini => "set GEMINI_API_KEY, or keep your Google log-in and use `cofferdam install gemini`",
            Self::Openhands => "set LLM_API_KEY, with LLM_MODEL or LLM_BASE_URL",
        }
    }
}

/// The content of Claude Code's `.claude.json`, with `key` accepted. It would otherwise ask, and recommend refusing.
pub fn claude_state_accepting(file: &Path, key: &str) -> Result<String> {
    const REMEMBERED_ENDING: usize = 20;
    let ending = key.get(key.len().saturating_sub(REMEMBERED_ENDING)..);
    let mut state = read_json(file)?.as_object().cloned().unwrap_or_default();
    state.insert("customApiKeyResponses".into(), serde_json::json!({ "approved": [ending], "rejected": [] }));
    Ok(serde_json::Value::Object(state).to_string())
}

fn openhands_services() -> Vec<ModelService> {
    if let Some(url) = variable("LLM_BASE_URL") {
        return vec![service(Some(url), "", &["LLM_API_KEY"])];
    }
    let model = variable("LLM_MODEL").unwrap_or_default();
    let services = PROVIDERS.into_iter().map(|(prefix, url, key, default)| {
        let keys = [key, "LLM_API_KEY"];
        service(variable(url), default, if model.starts_with(prefix) { &keys } else { &keys[..1] })
    });
    services.filter(|service| !service.keys.is_empty()).collect()
}

fn service(url: Option<String>, default: &str, keys: &[&str]) -> ModelService {
    let keys = keys.iter().filter(|key| variable(key).is_some()).map(|key| (*key).to_owned()).collect();
    ModelService { url: url.unwrap_or_else(|| default.to_owned()), keys }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn imports_openhands(script: &Path) -> bool {
    let mut head = Vec::new();
    let is_read = script.is_file()
        && fs::File::open(script).and_then(|file| file.take(SCRIPT_HEAD).read_to_end(&mut head)).is_ok();
    let imports =
        |line: &str| ["import openhands", "from openhands"].iter().any(|start| line.trim_start().starts_with(start));
    is_read && String::from_utf8_lossy(&head).lines().any(imports)
}
