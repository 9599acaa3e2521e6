//! Codex's `prefix_rule`s. They are written in Starlark, whose syntax is Python's.

use std::path::Path;

use ruff_python_ast::{Expr, ExprCall, Stmt};
use serde_json::Value;

use super::PROFILE;
use crate::error::read_text;
use crate::own_rules::{Question, Ruling, files_in};
use crate::shell::{ASKING_WRAPPER, WHY_IT_ASKS, WRAPPER};
use crate::{Harness, HarnessError, Result};

struct Rule {
    /// The choices for each of the first words.
    pattern: Vec<Vec<String>>,
    ruling: Ruling,
}

pub(super) fn ruling(question: &Question<'_>) -> Result<Ruling> {
    let mut rules = required_rules(Path::new(PROFILE.managed_file))?;
    let mut fallback = Ruling::NoObjection;
    let folders = ["/etc/codex".into(), Harness::Codex.user_folder(question.home), question.workspace.join(".codex")];
    for file in folders.iter().flat_map(|folder| files_in(&folder.join("rules"), "rules")) {
        // Most files only hold what the user has allowed for good.
        let text = read_text(&file)?.filter(|text| text.contains("forbidden") || text.contains("prompt"));
        match text.map(|text| parse(&text, &file)) {
            Some(Some(found)) => rules.extend(found),
            Some(None) => fallback = Ruling::LeaveAlone(format!("{} computes its rules", file.display())),
            None => {}
        }
    }
    let parts = if rules.is_empty() { Vec::new() } else { (question.parts)() };
    let matching = rules.into_iter().filter(|rule| parts.iter().any(|words| rule.matches(words)));
    Ok(matching.map(|rule| rule.ruling).fold(fallback, Ruling::max))
}

pub(super) fn for_wrapper(program: &str) -> String {
    let program = Value::from(program);
    format!(
        "# A wrapped command has been judged, and runs in cofferdam's sandbox in place of Codex's.\n\
         prefix_rule(pattern = [{program}, \"{WRAPPER}\"], decision = \"allow\")\n\
         prefix_rule(pattern = [{program}, \"{ASKING_WRAPPER}\"], decision = \"allow\")\n\
         prefix_rule(pattern = [{program}, \"{ASKING_WRAPPER}\"], decision = \"prompt\", justification = \"{WHY_IT_ASKS}\")\n"
    )
}

impl Rule {
    fn new(pattern: Vec<Vec<String>>, decision: &str, justification: Option<&str>, file: &Path) -> Self {
        let ruling = match decision {
            "forbidden" => Ruling::Deny(justification.map_or_else(|| file.display().to_string(), str::to_owned)),
            "prompt" => Ruling::Ask,
            _ => Ruling::NoObjection,
        };
        Self { pattern, ruling }
    }

    fn matches(&self, words: &[String]) -> bool {
        let fits = |(place, (choices, word)): (usize, (&Vec<String>, &String))| {
            choices.iter().any(|choice| choice == word || (place == 0 && Path::new(word).ends_with(choice)))
        };
        words.len() >= self.pattern.len() && self.pattern.iter().zip(words).enumerate().all(fits)
    }
}

/// `None` unless the file is a plain list of calls with literal arguments.
fn parse(text: &str, file: &Path) -> Option<Vec<Rule>> {
    let mut rules = Vec::new();
    for statement in ruff_python_parser::parse_module(text).ok()?.suite() {
        let Stmt::Expr(statement) = statement else { return None };
        let Some(call) = statement.value.as_call_expr() else { continue };
        if call.func.as_name_expr()?.id == "prefix_rule" {
            rules.push(prefix_rule(call, file)?);
        }
    }
    Some(rules)
}

fn prefix_rule(call: &ExprCall, file: &Path) -> Option<Rule> {
    let text = |value: &Expr| Some(value.as_string_literal_expr()?.value.to_str().to_owned());
    let choices = |word: &Expr| match word.as_list_expr() {
        Some(list) => list.elts.iter().map(text).collect(),
        None => text(word).map(|word| vec![word]),
    };
    let pattern = call.arguments.find_argument_value("pattern", 0)?.as_list_expr()?.elts.iter().map(choices);
    let decision = call.arguments.find_argument_value("decision", 1).map_or(Some("allow".to_owned()), text)?;
    let justification = call.arguments.find_keyword("justification").and_then(|keyword| text(&keyword.value));
    Some(Rule::new(pattern.collect::<Option<_>>()?, &decision, justification.as_deref(), file))
}

/// An administrator's rules, which are TOML.
fn required_rules(file: &Path) -> Result<Vec<Rule>> {
    let Some(text) = read_text(file)?.filter(|text| text.contains("prefix_rules")) else { return Ok(Vec::new()) };
    let required: Value = toml::from_str(&text).map_err(|cause| HarnessError::settings(file, cause))?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let choices = |word: &Value| {
        list(&word["any_of"]).iter().chain([&word["token"]]).filter_map(Value::as_str).map(str::to_owned).collect()
    };
    let rule = |rule: &Value| {
        let pattern = list(&rule["pattern"]).iter().map(choices).collect();
        Rule::new(pattern, rule["decision"].as_str().unwrap_or_default(), rule["justification"].as_str(), file)
    };
    Ok(list(&required["rules"]["prefix_rules"]).iter().map(rule).collect())
}

/// Whether the user has started this Codex session read-only, with files hidden, or asking about each command.
///
/// A wrapped command runs outside Codex's own sandbox, which would undo that. Only the transcript tells.
pub(super) fn confines_more_than_a_transaction(transcript: &Path) -> bool {
    let last_turn = || {
        let text = std::fs::read(transcript).ok()?;
        let mark = memchr::memmem::rfind(&text, br#""type":"turn_context""#)?;
        let line = &text[memchr::memrchr(b'\n', &text[..mark]).map_or(0, |end| end + 1)..];
        serde_json::Deserializer::from_slice(line).into_iter::<Value>().next()?.ok()
    };
    last_turn().is_some_and(|turn| {
        let (turn, files) = (&turn["payload"], &turn["payload"]["permission_profile"]["file_system"]);
        let access = || files["entries"].as_array().into_iter().flatten().map(|entry| &entry["access"]);
        let is_read_only = files["type"] == "restricted" && access().all(|access| *access != "write");
        let hides_files = access().any(|access| *access != "write" && *access != "read");
        is_read_only
            || hides_files
            || turn["sandbox_policy"]["type"] == "read-only"
            || turn["approval_policy"] == "untrusted"
    })
}
