//! The tools, as a model is told of them.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;

/// Declares each tool once: its name, its arguments, whether it only reads, and its description.
macro_rules! tools {
    ($($name:literal $variant:ident($arguments:ty) reads: $reads:literal $description:literal)*) => {
        #[derive(Clone)]
        pub(super) enum Call { $($variant($arguments),)* }

        impl Call {
            /// `None` if there is no such tool.
            pub fn read(name: &str, arguments: JsonObject) -> Option<serde_json::Result<Self>> {
                match name {
                    $($name => Some(serde_json::from_value(arguments.into()).map(Self::$variant)),)*
                    _ => None,
                }
            }
        }

        pub(super) fn all() -> Vec<Tool> {
            vec![$(Tool::new($name, $description, JsonObject::new())
                .with_input_schema::<$arguments>()
                .with_annotations(ToolAnnotations::new().read_only($reads)),)*]
        }
    };
}

tools! {
    "read_file" ReadFile(ReadFile) reads: true
    "Read a text file, with your staged changes in it. A long file is cut, and its last line says how to get the rest."

    "list_files" ListFiles(ListFiles) reads: true
    "List the files in a folder and all below it, your staged ones included. Files that git ignores are left out: use `exec` for those."

    "search" Search(Search) reads: true
    "Find the lines that match a regular expression, in the files that `list_files` shows. Returns `path:line:text` for each."

    "write_file" WriteFile(WriteFile) reads: false
    "Create a file or replace all of it, making folders as needed. It is judged first, and staged if allowed. For a small change use `edit_file`."

    "edit_file" EditFile(EditFile) reads: false
    "Replace exact text in a file. Read the file first. The result is judged, and staged if allowed."

    "apply_patch" ApplyPatch(ApplyPatch) reads: false
    "Stage a unified diff, as `git diff` writes it, which may add, change, rename and delete files. Its files are judged together, so use it to move code."

    "delete_file" DeleteFile(OnePath) reads: false
    "Delete one file or link. It is judged first, and staged if allowed."

    "exec" Exec(Exec) reads: false
    "Run a shell command in the sandbox, from the repository's top, with empty standard input. It sees your staged files, and what it writes is staged too. Only the repository and /tmp are writable, and only hosts that the user allowed can be reached. For a server, end the command with `>/tmp/log 2>&1 &`. Returns its exit status and output."

    "diff" Diff(Diff) reads: true
    "Show all that is staged, as a patch against the user's files."

    "check" Check(Handover) reads: false
    "Judge all that is staged as `apply` would, without landing it. `still_required` lists what must be done first."

    "apply" Apply(Handover) reads: false
    "Judge all that is staged and, if it is allowed, land it in the user's files, whole. Call this when the work is done: until then the user sees none of it. If it is refused, the stage is kept for you to repair."

    "discard" Discard(Nothing) reads: false
    "Drop all that is staged and end the sandbox's commands, to start again from the user's files. It can't be undone."

    "rules_for" RulesFor(OnePath) reads: true
    "List the project's rules for a file, which need not exist yet. Use it before you work in an unfamiliar part."

    "request" Request(Request) reads: false
    "Ask a person for an exception to a refusal that you believe is wrong here. Prefer what the refusal says to do instead."
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OnePath {
    /// From the repository's top, or absolute.
    pub path: String,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadFile {
    /// From the repository's top, or absolute.
    pub path: String,
    /// The line to start at, counted from 1.
    pub line: Option<u64>,
    /// Bytes to skip. Use the value that a cut result gives, with no `line`.
    pub offset: Option<u64>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListFiles {
    /// A folder. By default, the whole repository.
    pub path: Option<String>,
    /// Such as `*.py` or `src/**/*.test.ts`.
    pub glob: Option<String>,
    /// The value that a cut result gives.
    pub offset: Option<usize>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// In ripgrep's syntax. Start with `(?i)` to ignore case.
    pub pattern: String,
    /// A folder or a file. By default, the whole repository.
    pub path: Option<String>,
    /// Such as `*.py` or `src/**/*.test.ts`.
    pub glob: Option<String>,
    /// The value that a cut result gives.
    pub offset: Option<usize>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WriteFile {
    /// From the repository's top, or absolute.
    pub path: String,
    /// The whole file. Never leave parts out.
    pub content: String,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EditFile {
    /// From the repository's top, or absolute.
    pub path: String,
    /// Exactly as the file has it, with enough around it to occur only once.
    pub old_text: String,
    pub new_text: String,
    /// Replace every occurrence.
    #[serde(default)]
    pub replace_all: bool,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ApplyPatch {
    /// With `--- a/PATH`, `+++ b/PATH` and `@@` lines.
    pub patch: String,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Exec {
    pub command: String,
    /// By default 120.
    pub timeout_seconds: Option<std::num::NonZeroU16>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Diff {
    /// The value that a cut result gives.
    pub offset: Option<usize>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Handover {
    /// First run the commands, such as tests, that the rules require and that have not passed yet.
    pub run_evidence: Option<bool>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    /// The refusal's `id`.
    pub id: String,
    /// Why this case is an exception, in words that a person can decide on.
    pub why: String,
}
