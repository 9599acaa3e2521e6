//! Each harness's tools, as calls.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::edits::{self, Edit, Replacement};
use crate::{Call, Harness, HarnessError, Payload, Result, shell};

impl Payload {
    /// With `is_done`, the tool has run, and the files hold its result.
    pub(crate) fn call(&self, cwd: &Path, is_done: bool) -> Result<Call> {
        let tool = self.fields.tool_name.as_deref().ok_or_else(|| HarnessError::Payload("it names no tool".into()))?;
        let path = |key| self.text(key).map(|path| absolute(cwd, path));
        let edit = |key, edit: Edit<'_>| edits::edit_file(path(key)?, (!is_done).then_some(edit));
        let arguments = || self.fields.tool_input.clone().unwrap_or_default();
        if let Some(context) = &self.fields.mcp_context {
            let [server, name] = ["server_name", "tool_name"].map(|key| context.get(key).and_then(Value::as_str));
            let tool = format!("mcp__{}__{}", server.unwrap_or_default(), name.unwrap_or(tool));
            return Ok(Call::Mcp { tool, arguments: arguments() });
        }
        // OpenHands doesn't say which server a tool is from.
        if self.harness == Harness::Openhands && self.optional("kind") == Some("MCPToolAction") {
            let arguments = self.field("data").cloned().unwrap_or_default();
            return Ok(Call::Mcp { tool: format!("mcp__openhands__{tool}"), arguments });
        }
        match tool {
            "terminal" if self.flag("is_input") => Ok(Call::Input(self.text("command")?.to_owned())),
            "Bash" | "terminal" | "run_shell_command" => {
                let command = self.text("command")?;
                Ok(Call::Shell(is_done.then(|| shell::unwrapped(command)).flatten().unwrap_or_else(|| command.into())))
            }
            "PowerShell" => Err(HarnessError::Payload("PowerShell commands cannot be judged; use Bash".into())),
            "Monitor" => Ok(self.optional("command").map_or(Call::Other, |command| Call::Shell(command.to_owned()))),
            "Write" | "write_file" => edit("file_path", Edit::Whole(self.text("content")?)),
            "Edit" | "replace" | "edit" => edit("file_path", Edit::Replace(vec![replacement(&arguments())?])),
            "MultiEdit" => {
                let listed = self.field("edits").and_then(Value::as_array).ok_or_else(|| lacks("edits"))?;
                edit("file_path", Edit::Replace(listed.iter().map(replacement).collect::<Result<_>>()?))
            }
            "NotebookEdit" => edit("notebook_path", Edit::Cell(self.cell_edit())),
            "file_editor" | "planning_file_editor" | "str_replace_editor" => match self.editor_command()? {
                Some(command) => edit("path", command),
                None => Ok(Call::Read(vec![path("path")?])),
            },
            "apply_patch" => {
                let patch = self.text("command").or_else(|_| self.text("patch"))?;
                edits::apply_patch(patch, cwd, self.harness, is_done)
            }
            "Read" | "read_file" => Ok(Call::Read(vec![path("file_path")?])),
            "view_image" => Ok(Call::Read(vec![path("path")?])),
            "Grep" | "Glob" | "grep" | "glob" | "grep_search" | "list_directory" => {
                Ok(path("path").or_else(|_| path("dir_path")).map_or(Call::Other, |path| Call::Read(vec![path])))
            }
            "read_many_files" => {
                let listed = self.field("include").and_then(Value::as_array).into_iter().flatten();
                Ok(Call::Read(listed.filter_map(Value::as_str).map(|path| absolute(cwd, path)).collect()))
            }
            "WebFetch" | "browser_navigate" => Ok(Call::Fetch(vec![self.text("url")?.to_owned()])),
            "web_fetch" => Ok(Call::Fetch(urls_in(self.text("url").or_else(|_| self.text("prompt"))?))),
            _ if tool.starts_with("mcp__") => Ok(Call::Mcp { tool: tool.to_owned(), arguments: arguments() }),
            _ => Ok(Call::Other),
        }
    }

    /// `None` if it only looks.
    fn editor_command(&self) -> Result<Option<Edit<'_>>> {
        Ok(Some(match self.text("command")? {
            "view" => return Ok(None),
            "create" => Edit::Whole(self.text("file_text")?),
            "str_replace" => Edit::Replace(vec![Replacement {
                old: self.text("old_str")?.to_owned(),
                new: self.optional("new_str").unwrap_or_default().to_owned(),
                everywhere: false,
            }]),
            "insert" => {
                let after = self.field("insert_line").and_then(Value::as_u64).ok_or_else(|| lacks("insert_line"))?;
                Edit::Insert { after: after as usize, text: self.text("new_str")? }
            }
            _ => Edit::Unknown,
        }))
    }

    fn cell_edit(&self) -> edits::CellEdit<'_> {
        edits::CellEdit {
            id: self.optional("cell_id"),
            source: self.optional("new_source").unwrap_or_default(),
            kind: self.optional("cell_type"),
            mode: self.optional("edit_mode").unwrap_or("replace"),
        }
    }

    fn field(&self, key: &str) -> Option<&Value> {
        self.fields.tool_input.as_ref()?.get(key)
    }

    pub(crate) fn optional(&self, key: &str) -> Option<&str> {
        self.field(key)?.as_str()
    }

    fn text(&self, key: &str) -> Result<&str> {
        self.optional(key).ok_or_else(|| lacks(key))
    }

    fn flag(&self, key: &str) -> bool {
        self.field(key).is_some_and(is_true)
    }
}

fn replacement(input: &Value) -> Result<Replacement> {
    let text = |key| input.get(key).and_then(Value::as_str).map(str::to_owned).ok_or_else(|| lacks(key));
    let everywhere = is_true(&input["replace_all"])
        || is_true(&input["allow_multiple"])
        || input["expected_replacements"].as_u64().is_some_and(|count| count > 1);
    Ok(Replacement { old: text("old_string")?, new: text("new_string")?, everywhere })
}

fn is_true(value: &Value) -> bool {
    *value == true || *value == "true"
}

fn lacks(key: &str) -> HarnessError {
    HarnessError::Payload(format!("the tool's input has no `{key}` of the expected type"))
}

fn absolute(cwd: &Path, path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => cwd.join(path),
    }
}

fn urls_in(text: &str) -> Vec<String> {
    let url = |word: &str| {
        let start = ["http://", "https://"].iter().filter_map(|scheme| word.to_ascii_lowercase().find(scheme)).min()?;
        Some(word[start..].trim_end_matches(['.', ',', ';', ')', '>', '"', '\'', '`']).to_owned())
    };
    text.split_whitespace().filter_map(url).collect()
}
