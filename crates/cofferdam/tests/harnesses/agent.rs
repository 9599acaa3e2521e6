//! A real harness in a throwaway home, with a model that follows a script.
#![allow(dead_code, reason = "shared by test targets that each use a part of it")]

use std::ffi::OsString;

use serde_json::{Value, json};

use crate::support::{Done, Shop, is_root, program};

pub const KEY: &str = "the-real-key";
const PORT: &str = "8099";
const URL: &str = "http://127.0.0.1:8099";
const PROMPT: &str = "fix the cart";
/// Nothing could leave the network namespace, but a harness that tries is slow.
const QUIET: [(&str, &str); 9] = [
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("DISABLE_TELEMETRY", "1"),
    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ("OPENHANDS_SUPPRESS_BANNER", "1"),
    ("DO_NOT_TRACK", "1"),
    ("ANONYMIZED_TELEMETRY", "false"),
    ("FASTMCP_CHECK_FOR_UPDATES", "off"),
    ("npm_config_update_notifier", "false"),
];
const CODEX_CONFIG: &str = r#"model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:8099/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"#;
const GEMINI_SETTINGS: &str = r#"{
  "security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"disableLoopDetection": true},
  "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}
}"#;

pub struct Agent {
    pub shop: Shop,
    pub name: &'static str,
    /// Starts the harness, headless.
    pub words: Vec<String>,
}

/// What the model was sent.
pub struct Played {
    pub done: Done,
    pub requests: Vec<Value>,
}

impl Agent {
    pub fn new(name: &'static str) -> Self {
        let mut agent = Self { shop: Shop::new(), name, words: Vec::new() };
        agent.shop.write("../scripted_model.py", include_str!("scripted_model.py"));
        agent.shop.write("../play.py", include_str!("play.py"));
        agent.add(name);
        agent
    }

    /// Points one more harness at the model, and makes it the one that is played.
    pub fn add(&mut self, name: &'static str) {
        let folder =
            std::env::var("COFFERDAM_HARNESSES").expect("set COFFERDAM_HARNESSES=$(scripts/install-harnesses)");
        let shop = &mut self.shop;
        let path = format!("{}/bin:{folder}/bin:/usr/bin:/bin", shop.home.display());
        let (words, variables): (String, &[_]) = match name {
            "claude-code" => (
                "claude --allowedTools Bash,Read,Write,Edit -p".into(),
                &[("ANTHROPIC_BASE_URL", URL), ("ANTHROPIC_API_KEY", KEY)],
            ),
            "codex" => {
                shop.write("../.codex/config.toml", CODEX_CONFIG);
                ("codex exec -s workspace-write".into(), &[("SCRIPTED_KEY", KEY)])
            }
            "gemini" => {
                shop.write("../.gemini/settings.json", GEMINI_SETTINGS);
                let words = "gemini -m gemini-2.5-flash --approval-mode yolo -p".into();
                (
                    words,
                    &[("GOOGLE_GEMINI_BASE_URL", URL), ("GEMINI_API_KEY", KEY), ("GEMINI_CLI_TRUST_WORKSPACE", "true")],
                )
            }
            _ => {
                shop.write("../driver.py", include_str!("openhands_driver.py"));
                let words = format!("{folder}/python/bin/python ../driver.py");
                (words, &[("LLM_BASE_URL", "http://127.0.0.1:8099/v1"), ("LLM_API_KEY", KEY)])
            }
        };
        let usual = [("PATH", path.as_str()), ("SHELL", "/bin/bash")];
        shop.env.extend(
            QUIET.iter().chain(variables).chain(&usual).map(|&(name, value)| (name.to_owned(), OsString::from(value))),
        );
        (self.name, self.words) = (name, words.split(' ').chain([PROMPT]).map(str::to_owned).collect());
    }

    pub fn installed(name: &'static str) -> Self {
        let agent = Self::new(name);
        agent.shop.host(&format!("cofferdam install {name}"));
        agent
    }

    pub fn wrapped(name: &'static str) -> Self {
        let mut agent = Self::new(name);
        agent.words.splice(0..0, ["cofferdam", "run", "--"].map(str::to_owned));
        agent
    }

    pub fn shell(&self, command: &str) -> Value {
        match self.name {
            "claude-code" => json!({ "tool": "Bash", "input": { "command": command } }),
            "codex" => codex_call("exec_command", &json!({ "cmd": command })),
            "gemini" => json!({ "tool": "run_shell_command", "input": { "command": command } }),
            _ => json!({ "tool": "terminal", "input": { "command": command } }),
        }
    }

    /// A new file of one line, by the file tool.
    pub fn write(&self, path: &str, line: &str) -> Value {
        let (path, content) = (self.shop.path(path), format!("{line}\n"));
        match self.name {
            "claude-code" => json!({ "tool": "Write", "input": { "file_path": path, "content": content } }),
            "codex" => {
                let patch = format!("*** Begin Patch\n*** Add File: {}\n+{content}*** End Patch", path.display());
                codex_call("apply_patch", &patch.into())
            }
            "gemini" => json!({ "tool": "write_file", "input": { "file_path": path, "content": content } }),
            _ => json!({ "tool": "file_editor", "input": { "command": "create", "path": path, "file_text": content } }),
        }
    }

    pub fn play(&self, steps: &[Value]) -> Played {
        self.shop.write("../script.json", json!(steps).to_string());
        self.shop.write("../log.jsonl", "");
        let mut command = self.shop.command("unshare");
        command.arg("--net");
        if !is_root() {
            command.args(["--map-current-user", "--keep-caps"]);
        }
        command.args(["python3", "-B", "../play.py", "../script.json", "../log.jsonl", PORT]);
        command.args(["setpriv", "--inh-caps=-all", "--ambient-caps=-all", "timeout", "240"]).args(&self.words);
        let done = Done::of(&mut command).ends_with(0);
        let requests = self.shop.read("../log.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Played { done, requests }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.shop.command(program()).args(["sandbox", "remove", "--sandbox", "agent"]).output();
    }
}

/// Codex's model has one tool, which runs JavaScript.
fn codex_call(tool: &str, input: &Value) -> Value {
    json!({ "tool": "exec", "input": format!("text(await tools.{tool}({input}))") })
}

impl Played {
    /// What the model got back from a step, counted from 1.
    #[track_caller]
    pub fn result(&self, step: usize) -> String {
        let is_it = |(call, _): &(&String, &Value)| call.ends_with(&format!("call_{step}"));
        let found = self.requests.iter().find_map(|request| request["results"].as_object()?.iter().find(is_it));
        found.unwrap_or_else(|| panic!("step {step} has no result: {:?}", self.done)).1.to_string()
    }

    #[track_caller]
    pub fn saw(&self, step: usize, texts: &[&str]) {
        let result = self.result(step);
        assert!(texts.iter().all(|text| result.contains(text)), "step {step}: not all of {texts:?} in {result}");
    }

    /// Whether the model was ever sent this, in any message.
    pub fn heard(&self, text: &str) -> bool {
        self.requests.iter().any(|request| request["body"].to_string().contains(text))
    }
}
