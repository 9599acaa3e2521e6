//! The JSON file that lists a harness's hooks. It is edited in place, so order, layout and comments stay.

use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::Wiring;
use super::handlers::{self, is_ours};
use crate::error::read_text;
use crate::{Harness, HarnessError, Result};

/// Null if there is no such file.
pub(crate) fn read_json(path: &Path) -> Result<Value> {
    read_text(path)?.map_or(Ok(Value::Null), |text| parse_json(path, &text))
}

pub(crate) fn parse_json(path: &Path, text: &str) -> Result<Value> {
    Ok(syntax_tree(path, text)?.to_serde_value().unwrap_or_default())
}

fn syntax_tree(path: &Path, text: &str) -> Result<CstRootNode> {
    if text.starts_with('\u{feff}') {
        return Err(HarnessError::settings(path, "it starts with a byte order mark; save it as UTF-8 without one"));
    }
    CstRootNode::parse(text, &ParseOptions::default()).map_err(|cause| HarnessError::settings(path, cause))
}

/// A harness passes over a file that it can't parse, and with it our hooks.
fn check_dialect(harness: Harness, path: &Path, text: &str) -> Result<()> {
    let options = ParseOptions {
        allow_comments: harness.adapter().takes_comments(),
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

pub(super) fn rewire(
    harness: Harness,
    path: &Path,
    text: &str,
    wiring: Option<Wiring<'_>>,
    besides: impl FnOnce(&CstObject) -> Result<(), &'static str>,
) -> Result<String> {
    let tree = syntax_tree(path, text)?;
    if wiring.is_some() {
        check_dialect(harness, path, text)?;
    }
    let before = tree.to_serde_value();
    let misshapen = |what: &str| HarnessError::settings(path, format_args!("{what} has an unexpected type"));
    let root = tree.object_value_or_create().ok_or_else(|| misshapen("its content"))?;
    let is_flat =
        harness.adapter().takes_events_at_the_top() && root.get("hooks").is_none() && !root.properties().is_empty();
    for &(event, when) in harness.profile().events {
        let wanted = wiring.map(|wiring| handlers::ours(harness, when, wiring.program));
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
    besides(&root).map_err(misshapen)?;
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

pub(crate) fn snake_case(event: &str) -> String {
    let spaced = event.chars().flat_map(|letter| [letter.is_uppercase().then_some('_'), Some(letter)]).flatten();
    spaced.collect::<String>().trim_start_matches('_').to_lowercase()
}
