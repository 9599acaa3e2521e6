//! The JSON file that lists a harness's hooks. It is edited in place, so order, layout and comments stay.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::{Wiring, hook_command};
use crate::error::read_text;
use crate::shell::{OWN_PREFIX_VARIABLE, PREFIX_VARIABLE};
use crate::{Harness, HarnessError, Result};

/// Longer than the hook's own deadline, since a harness runs the call when its timeout passes.
const TIMEOUT_SECONDS: u64 = 60;

/// The event before a tool comes first.
pub(super) fn events(harness: Harness) -> &'static [&'static str] {
    match harness {
        Harness::ClaudeCode => {
            &["PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "SessionStart", "Stop"]
        }
        Harness::Codex | Harness::Openhands => {
            &["PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "Stop"]
        }
        Harness::Gemini => &["BeforeTool", "AfterTool", "BeforeAgent", "SessionStart", "AfterAgent"],
    }
}

impl Harness {
    /// What it would give its hook before running `command` in `folder`.
    pub fn payload_before(self, command: &str, folder: &Path) -> Value {
        let (event, input) = (events(self)[0], json!({ "command": command }));
        json!({ "hook_event_name": event, "cwd": folder, "tool_name": "Bash", "tool_input": input })
    }
}

/// Hooks fail open, so the one before a tool is made to fail closed in whichever way the harness offers.
pub(super) fn handler(harness: Harness, event: &str, program: &str) -> Value {
    let timeout = match harness {
        Harness::ClaudeCode | Harness::Codex | Harness::Openhands => TIMEOUT_SECONDS,
        Harness::Gemini => TIMEOUT_SECONDS * 1000,
    };
    let command = hook_command(harness, program);
    let mut handler = json!({ "type": "command", "command": command, "timeout": timeout });
    match harness {
        _ if event != events(harness)[0] => {}
        Harness::ClaudeCode | Harness::Codex => handler["onFailure"] = "block".into(),
        Harness::Openhands | Harness::Gemini => {
            handler["command"] = format!("{command} || {{ echo 'the cofferdam hook failed' >&2; exit 2; }}").into();
        }
    }
    handler
}

pub(super) fn is_our_command(harness: Harness, command: &str) -> bool {
    matches!(&shlex::split(command).unwrap_or_default()[..], [program, hook, name, ..]
        if is_our_program(program) && hook == "hook" && name == harness.name())
}

pub(super) fn is_our_program(program: &str) -> bool {
    Path::new(program).file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"cofferdam"))
}

pub(super) fn is_ours(harness: Harness, handler: &Value) -> bool {
    handler["command"].as_str().is_some_and(|command| is_our_command(harness, command))
}

/// Null if there is no such file.
pub(crate) fn read_json(path: &Path) -> Result<Value> {
    read_text(path)?.map_or(Ok(Value::Null), |text| parse_json(path, &text))
}

pub(super) fn parse_json(path: &Path, text: &str) -> Result<Value> {
    Ok(syntax_tree(path, text)?.to_serde_value().unwrap_or_default())
}

fn syntax_tree(path: &Path, text: &str) -> Result<CstRootNode> {
    if text.starts_with('\u{feff}') {
        return Err(HarnessError::settings(path, "it starts with a byte order mark; save it as UTF-8 without one"));
    }
    CstRootNode::parse(text, &ParseOptions::default()).map_err(|cause| HarnessError::settings(path, cause))
}

/// A harness passes over a file that it can't parse, and with it our hooks. Only Gemini CLI takes comments.
fn check_dialect(harness: Harness, path: &Path, text: &str) -> Result<()> {
    let options = ParseOptions {
        allow_comments: harness == Harness::Gemini,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let unreadable =
        |cause| HarnessError::settings(path, format_args!("{harness} would not load hooks from it: {cause}"));
    jsonc_parser::parse_to_value(text, &options).map(drop).map_err(unreadable)
}

pub(super) fn rewire(harness: Harness, path: &Path, text: &str, wiring: Option<Wiring<'_>>) -> Result<String> {
    let tree = syntax_tree(path, text)?;
    if wiring.is_some() {
        check_dialect(harness, path, text)?;
    }
    let before = tree.to_serde_value();
    let misshapen = |what: &str| HarnessError::settings(path, format_args!("{what} has an unexpected type"));
    let root = tree.object_value_or_create().ok_or_else(|| misshapen("its content"))?;
    // OpenHands also takes the events at the top, and then ignores a `hooks` beside them, or the other way round.
    let is_flat = harness == Harness::Openhands && root.get("hooks").is_none() && !root.properties().is_empty();
    for event in events(harness) {
        let wanted = wiring.map(|wiring| handler(harness, event, wiring.program));
        let hooks = match &wanted {
            _ if is_flat => Some(root.clone()),
            Some(_) => Some(root.object_value_or_create("hooks").ok_or_else(|| misshapen("`hooks`"))?),
            None => root.object_value("hooks"),
        };
        if let Some(hooks) = hooks {
            let name = Some(snake_case(event)).filter(|name| hooks.get(name).is_some());
            set_handler(harness, &hooks, name.as_deref().unwrap_or(event), wanted).ok_or_else(|| misshapen(event))?;
        }
    }
    if harness == Harness::ClaudeCode {
        let prefix = wiring.filter(|wiring| wiring.takes_shell).map(|wiring| wiring.program);
        set_prefix(&root, prefix).ok_or_else(|| misshapen("`env`"))?;
    }
    if tree.to_serde_value() == before || (before.is_none() && wiring.is_none()) {
        return Ok(text.to_owned());
    }
    for key in ["hooks", "env"].into_iter().filter(|key| before.as_ref().is_some_and(|before| before[key] != json!({})))
    {
        root.get(key).filter(|found| found.to_serde_value() == Some(json!({}))).into_iter().for_each(|it| it.remove());
    }
    let text = tree.to_string();
    Ok(if text.split_whitespace().collect::<String>() == "{}" {
        String::new()
    } else {
        text.trim_end().to_owned() + "\n"
    })
}

/// Ours stays in its place, since Codex knows each hook by its position. `None` if the event holds no list.
fn set_handler(harness: Harness, hooks: &CstObject, event: &str, mut wanted: Option<Value>) -> Option<()> {
    if wanted.is_none() && hooks.array_value(event).is_none_or(|groups| groups.elements().is_empty()) {
        return Some(());
    }
    let groups = hooks.array_value_or_create(event)?;
    for group in groups.elements() {
        let Some(handlers) = group.as_object().and_then(|group| group.array_value("hooks")) else { continue };
        let is_ours = |node: &CstNode| node.to_serde_value().is_some_and(|handler| is_ours(harness, &handler));
        let ours: Vec<CstNode> = handlers.elements().into_iter().filter(is_ours).collect();
        for node in &ours {
            match (wanted.take(), node.as_object()) {
                (Some(handler), _) if node.to_serde_value().as_ref() == Some(&handler) => {}
                (Some(handler), Some(stale)) => drop(stale.replace_with(input(&handler))),
                _ => node.clone().remove(),
            }
        }
        if !ours.is_empty() && handlers.elements().is_empty() {
            group.remove();
        }
    }
    if let Some(handler) = wanted {
        groups.append(input(&json!({ "hooks": [handler] })));
    } else if groups.elements().is_empty() {
        hooks.get(event)?.remove();
    }
    Some(())
}

/// A prefix of the user's own moves to another variable, and back. `None` if `env` is no object.
fn set_prefix(root: &CstObject, program: Option<&str>) -> Option<()> {
    if program.is_none() && root.object_value("env").is_none() {
        return Some(());
    }
    let env = root.object_value_or_create("env")?;
    let get = |name: &str| Some(env.get(name)?.to_serde_value()?.as_str()?.to_owned());
    let set = |name: &str, value: Option<&str>| match (env.get(name), value) {
        (Some(known), Some(value)) => known.set_value(value.into()),
        (Some(known), None) => known.remove(),
        (None, Some(value)) => drop(env.append(name, value.into())),
        (None, None) => {}
    };
    let own = get(PREFIX_VARIABLE).filter(|prefix| !is_our_program(prefix)).or_else(|| get(OWN_PREFIX_VARIABLE));
    set(PREFIX_VARIABLE, program.or(own.as_deref()));
    set(OWN_PREFIX_VARIABLE, program.and(own.as_deref()));
    Some(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}

pub(super) fn snake_case(event: &str) -> String {
    let spaced = event.chars().flat_map(|letter| [letter.is_uppercase().then_some('_'), Some(letter)]).flatten();
    spaced.collect::<String>().trim_start_matches('_').to_lowercase()
}
