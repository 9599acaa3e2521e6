//! Reads a tool's input as a call. Here are the shapes that several harnesses have; each lists its own names for them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::edits::{self, Anchors, Edit, Replacement};
use crate::{Call, HarnessError, Payload, Result, shell};

pub(crate) type ReadCall = fn(&ToolUse<'_>) -> Result<Call>;

pub(crate) struct ToolUse<'a> {
    pub input: &'a Value,
    cwd: &'a Path,
    /// The tool has run, and the files hold its result.
    is_done: bool,
}

impl Payload {
    pub(crate) fn call(&self, cwd: &Path, is_done: bool) -> Result<Call> {
        let tool = self.fields.tool_name.as_deref().ok_or_else(|| HarnessError::Payload("it names no tool".into()))?;
        if let Some(call) = self.harness.adapter().mcp_call(self, tool) {
            return Ok(call);
        }
        match self.harness.look_up(tool, |profile| profile.tools) {
            Some(read) => read(&ToolUse { input: self.input(), cwd, is_done }),
            None if tool.starts_with("mcp__") => Ok(Call::Mcp { tool: tool.into(), arguments: self.input().clone() }),
            None => Ok(Call::Other),
        }
    }

    pub(crate) fn input(&self) -> &Value {
        self.fields.tool_input.as_ref().unwrap_or(&Value::Null)
    }
}

pub(crate) fn run(tool: &ToolUse<'_>) -> Result<Call> {
    let command = tool.text("command")?;
    Ok(Call::Shell(tool.is_done.then(|| shell::unwrapped(command)).flatten().unwrap_or_else(|| command.into())))
}

pub(crate) fn write(tool: &ToolUse<'_>) -> Result<Call> {
    tool.edit("file_path", Edit::Whole(tool.text("content")?))
}

pub(crate) fn replace(tool: &ToolUse<'_>) -> Result<Call> {
    tool.edit("file_path", Edit::Replace(vec![replacement(tool.input)?]))
}

pub(crate) fn patch(tool: &ToolUse<'_>, anchors: Anchors) -> Result<Call> {
    edits::apply_patch(tool.text("command").or_else(|_| tool.text("patch"))?, tool.cwd, anchors, tool.is_done)
}

pub(crate) fn read(tool: &ToolUse<'_>) -> Result<Call> {
    tool.read("file_path")
}

pub(crate) fn search(tool: &ToolUse<'_>) -> Result<Call> {
    Ok(tool.read("path").or_else(|_| tool.read("dir_path")).unwrap_or(Call::Other))
}

pub(crate) fn fetch(tool: &ToolUse<'_>) -> Result<Call> {
    Ok(Call::Fetch(vec![tool.text("url")?.to_owned()]))
}

impl ToolUse<'_> {
    /// Of the file that `key` names.
    pub fn edit(&self, key: &str, edit: Edit<'_>) -> Result<Call> {
        edits::edit_file(self.absolute(self.text(key)?), (!self.is_done).then_some(edit))
    }

    /// Of the file that `key` names.
    pub fn read(&self, key: &str) -> Result<Call> {
        Ok(Call::Read(vec![self.absolute(self.text(key)?)]))
    }

    pub fn optional(&self, key: &str) -> Option<&str> {
        self.input[key].as_str()
    }

    pub fn text(&self, key: &str) -> Result<&str> {
        self.optional(key).ok_or_else(|| lacks(key))
    }

    pub fn absolute(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.cwd.join(path),
        }
    }
}

pub(crate) fn replacement(input: &Value) -> Result<Replacement> {
    let text = |key| input.get(key).and_then(Value::as_str).map(str::to_owned).ok_or_else(|| lacks(key));
    let everywhere = is_true(&input["replace_all"])
        || is_true(&input["allow_multiple"])
        || input["expected_replacements"].as_u64().is_some_and(|count| count > 1);
    Ok(Replacement { old: text("old_string")?, new: text("new_string")?, everywhere })
}

pub(crate) fn is_true(value: &Value) -> bool {
    *value == true || *value == "true"
}

pub(crate) fn lacks(key: &str) -> HarnessError {
    HarnessError::Payload(format!("the tool's input has no `{key}` of the expected type"))
}
