//! A rule in Claude Code's permission syntax, such as `Bash(npm test *)`.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Bash,
    Read,
    Edit,
    WebFetch,
    Mcp,
}

const TOOLS: [(&str, Tool); 4] =
    [("Bash", Tool::Bash), ("Read", Tool::Read), ("Edit", Tool::Edit), ("WebFetch", Tool::WebFetch)];

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ToolRule {
    pub tool: Tool,
    text: String,
}

impl ToolRule {
    /// What is in the brackets, without `domain:`, or an MCP rule whole. `None` if the rule covers the whole tool.
    pub fn pattern(&self) -> Option<&str> {
        let inner = || self.text.split_once('(')?.1.strip_suffix(')');
        match self.tool {
            Tool::Mcp => Some(&self.text),
            Tool::WebFetch => inner()?.strip_prefix("domain:"),
            Tool::Bash | Tool::Read | Tool::Edit => inner(),
        }
    }

    /// Whether `text` is meant as a rule, valid or not, and not as a sentence.
    pub(crate) fn is_meant_by(text: &str) -> bool {
        let name = text.split_once('(').map_or(text, |(name, _)| name);
        !name.contains(' ') && (name != text || name.starts_with("mcp__") || TOOLS.iter().any(|tool| tool.0 == name))
    }
}

impl TryFrom<String> for ToolRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (name, rest) = text.split_once('(').map_or((&*text, None), |(name, rest)| (name, Some(rest)));
        let tool = match TOOLS.iter().find(|tool| tool.0 == name) {
            Some((_, tool)) => *tool,
            None if name.starts_with("mcp__") && rest.is_none() => Tool::Mcp,
            None if name.starts_with("mcp__") => return Err("an MCP rule takes no brackets".into()),
            None if matches!(name, "Write" | "MultiEdit" | "NotebookEdit") => {
                return Err(format!("write `Edit` for `{name}`: it covers every tool that changes a file"));
            }
            None => {
                let names = ["Bash", "Read", "Edit", "WebFetch", "mcp__server__tool"];
                return Err(format!("unknown tool `{name}`; {}", suggestion(name, &names)));
            }
        };
        match rest.map(|rest| rest.strip_suffix(')').map(str::trim)) {
            Some(None) => Err("a rule ends with its closing bracket".into()),
            Some(Some("")) => Err(format!("empty brackets match nothing; `{name}` alone matches every use")),
            Some(Some(inner)) if tool == Tool::WebFetch && !inner.starts_with("domain:") => {
                Err("expected a rule such as `WebFetch(domain:example.com)`".into())
            }
            _ => Ok(Self { tool, text }),
        }
    }
}

impl fmt::Display for ToolRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
