//! Gemini CLI's policy files, and the tool lists in its settings.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::SHELL_TOOL;
use crate::error::read_text;
use crate::own_rules::{Question, Ruling, files_in};
use crate::settings::{Scope, Site, read_json};
use crate::shell::{ASKING_WRAPPER, WHY_IT_ASKS};
use crate::{Harness, HarnessError, Result};

const SHELL_TOOLS: [&str; 3] = [SHELL_TOOL, "ShellTool", "*"];
/// A file's priorities count within its tier.
const TIER: u32 = 1000;

#[derive(Deserialize)]
struct PolicyFile {
    #[serde(default)]
    rule: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    tool_name: Option<OneOrMore>,
    mcp_name: Option<String>,
    command_prefix: Option<OneOrMore>,
    command_regex: Option<String>,
    args_pattern: Option<String>,
    decision: String,
    priority: u32,
    deny_message: Option<String>,
    modes: Vec<String>,
    #[serde(skip)]
    file: PathBuf,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

pub(super) fn ruling(question: &Question<'_>) -> Result<Ruling> {
    let mut rules = Vec::new();
    for scope in Scope::ALL {
        let site = Site { harness: Harness::Gemini, scope, home: question.home, workspace: question.workspace };
        rules.extend(listed_in_settings(&site.hooks_file())?);
    }
    let folders = [Harness::Gemini.user_folder(question.home), "/etc/gemini-cli".into()];
    for (tier, folder) in (0..).zip(folders) {
        for file in files_in(&folder.join("policies"), "toml") {
            let text = read_text(&file)?.unwrap_or_default();
            let found: PolicyFile = toml::from_str(&text).map_err(|cause| HarnessError::settings(&file, cause))?;
            let placed = |rule: Rule| Rule { priority: rule.priority + tier * TIER, file: file.clone(), ..rule };
            rules.extend(found.rule.into_iter().filter(Rule::is_about_the_shell).map(placed));
        }
    }
    if let Some(rule) = rules.iter().find(|rule| rule.decision == "deny" && rule.matches_everything()) {
        return Ok(Ruling::LeaveAlone(format!("{} lets only listed commands run", rule.file.display())));
    }
    let parts = if rules.is_empty() { Vec::new() } else { (question.parts)() };
    let commands = parts.iter().map(|words| words.join(" ")).chain([question.command.trim().to_owned()]);
    let deciding = |command: String| {
        rules.iter().filter(|rule| rule.matches(&command)).map(|rule| (rule.priority, rule.ruling())).max()
    };
    Ok(commands.filter_map(deciding).map(|(_, ruling)| ruling).fold(Ruling::NoObjection, Ruling::max))
}

pub(super) fn for_wrapper() -> String {
    format!(
        "# {WHY_IT_ASKS}\n[[rule]]\ntoolName = \"{SHELL_TOOL}\"\ncommandRegex = '.*cofferdam.? {ASKING_WRAPPER} '\n\
         decision = \"ask_user\"\npriority = 999\n"
    )
}

/// `tools.exclude` denies a prefix. One in `tools.core` denies all that is not listed.
fn listed_in_settings(file: &Path) -> Result<Vec<Rule>> {
    let settings = read_json(file)?;
    let prefixes = |key: &str| -> Vec<String> {
        let entries = settings["tools"][key].as_array().into_iter().flatten().filter_map(|entry| entry.as_str());
        let split = entries.filter_map(|entry| entry.strip_suffix(')')?.split_once('('));
        split.filter(|(tool, _)| SHELL_TOOLS.contains(tool)).map(|(_, prefix)| prefix.to_owned()).collect()
    };
    let denial = |command_prefix| Rule {
        command_prefix,
        decision: "deny".into(),
        priority: TIER - 1,
        file: file.to_owned(),
        ..Rule::default()
    };
    let excluded = prefixes("exclude").into_iter().map(|prefix| denial(Some(OneOrMore::One(prefix))));
    Ok(excluded.chain((!prefixes("core").is_empty()).then(|| denial(None))).collect())
}

impl Rule {
    /// A hook isn't told the mode, so a stop counts in any but plan mode, and a permission only if it holds in all.
    fn is_about_the_shell(&self) -> bool {
        let names_it = |names: &OneOrMore| names.all().iter().any(|name| SHELL_TOOLS.contains(&name.as_str()));
        let is_in_force = self.modes.is_empty() || (self.decision != "allow" && self.modes != ["plan"]);
        is_in_force && self.mcp_name.is_none() && self.tool_name.as_ref().is_none_or(names_it)
    }

    fn matches_everything(&self) -> bool {
        self.command_prefix.is_none() && self.command_regex.is_none() && self.args_pattern.is_none()
    }

    fn matches(&self, command: &str) -> bool {
        let starts = |prefix: &String| {
            command.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        };
        // Patterns see the arguments as JSON, with each top-level key between NULs.
        let finds = |pattern: &str| {
            let arguments = format!("{{\0\"command\":{}\0}}", json!(command));
            regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&arguments))
        };
        self.command_prefix.as_ref().is_none_or(|prefixes| prefixes.all().iter().any(starts))
            && self.command_regex.as_ref().is_none_or(|pattern| finds(&format!("\0\"command\":\"(?:{pattern})")))
            && self.args_pattern.as_deref().is_none_or(finds)
    }

    fn ruling(&self) -> Ruling {
        match self.decision.as_str() {
            "deny" => Ruling::Deny(self.deny_message.clone().unwrap_or_else(|| self.file.display().to_string())),
            "ask_user" => Ruling::Ask,
            _ => Ruling::NoObjection,
        }
    }
}

impl OneOrMore {
    fn all(&self) -> &[String] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::More(all) => all,
        }
    }
}
