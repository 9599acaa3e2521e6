//! What a harness's module has to say about it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::own_rules::{Question, Ruling};
use crate::settings::{FileEdit, Site, Switch, Wiring};
use crate::tools::ReadCall;
use crate::{Answer, Call, DryStart, Headless, MainFile, ModelService, Payload, Result, Shell};

/// What can be said of a harness in a table.
pub(crate) struct Profile {
    /// As on cofferdam's command line.
    pub name: &'static str,
    /// As its makers write it.
    pub title: &'static str,
    /// The program that starts it. With a dot in front, this also names its folder in a home folder or a project.
    pub program: &'static str,
    pub shell: Shell,
    /// The hooks to install. The one before a tool comes first.
    pub events: &'static [(&'static str, When)],
    /// A tool that no harness lists is not judged, unless it is an MCP server's.
    pub tools: &'static [(&'static str, ReadCall)],
    /// The name of the file that lists its hooks.
    pub hooks_file: &'static str,
    /// The path of the administrator's.
    pub managed_file: &'static str,
    pub headless: Headless,
    /// The file in the user's folder that holds a log-in. It is hidden from every sandbox.
    pub saved_log_in: Option<&'static str>,
    /// What to do when no key is set.
    pub about_logging_in: &'static str,
}

/// When a hook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    BeforeTool,
    AfterTool,
    Prompt,
    Start,
    Stop,
}

/// The methods with a body are for quirks, which most harnesses don't have.
pub(crate) trait Adapter {
    fn profile(&self) -> &'static Profile;

    /// What the hook prints. A reply in another's dialect is rejected, and the call then runs.
    fn reply(&self, payload: &Payload, answer: Answer) -> Option<Value>;

    /// The entry that has it run `command`. Hooks fail open, so the one before a tool must be made to fail closed.
    fn handler(&self, command: &str, when: When) -> Value;

    /// Whether something keeps the site's hooks from firing.
    fn switched_off(&self, site: &Site<'_>) -> Result<Option<Switch>>;

    /// Where it sends its prompts, by the settings in the user's `folder`. A project's could send the key elsewhere.
    fn model_services(&self, folder: &Path) -> Result<Vec<ModelService>>;

    /// `None` if it has no program to start.
    fn dry_start(&self) -> Option<DryStart>;

    /// Where a variable has moved the user's folder to.
    fn moved_folder(&self) -> Option<PathBuf> {
        None
    }

    /// Whether its agent keeps plans or memories at this path, below the user's folder.
    fn keeps_notes_at(&self, _names: &[&str]) -> bool {
        false
    }

    /// Whether its model gets to read what a hook says after a tool.
    fn hears_notes_after_tools(&self) -> bool {
        true
    }

    /// For a call of an MCP tool whose name does not start with `mcp__`.
    fn mcp_call(&self, _payload: &Payload, _tool: &str) -> Option<Call> {
        None
    }

    /// Where the call is to run, if not in the session's folder.
    fn folder_of_call<'p>(&self, _payload: &'p Payload) -> Option<&'p str> {
        None
    }

    /// Every file that holds the wiring. With none given, cofferdam is taken out.
    fn edits(&self, site: &Site<'_>, wiring: Option<Wiring<'_>>) -> Result<Vec<FileEdit>> {
        Ok(vec![site.edit_hooks(wiring, |_| Ok(()))?])
    }

    /// The file in which it is told how to treat a command that is wrapped in a call of `program`, and its text.
    fn wrapper_rules(&self, _site: &Site<'_>, _program: &str) -> Option<(PathBuf, String)> {
        None
    }

    /// Whether it reads a hooks file that has comments.
    fn takes_comments(&self) -> bool {
        false
    }

    /// Whether it takes the events at the top of the hooks file too, and then ignores a `hooks` beside them.
    fn takes_events_at_the_top(&self) -> bool {
        false
    }

    /// What is left to do once the hooks are installed at `site`, if more than starting a new session.
    fn after_install(&self, _site: &Site<'_>) -> Option<String> {
        None
    }

    /// Why it can't hand over its shell at `site`, although it could elsewhere.
    fn keeps_its_shell(&self, _site: &Site<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    /// What the user's own rules say about a command. A rewritten one would slip past them, so without this none is.
    fn ruling(&self, _question: &Question<'_>) -> Result<Ruling> {
        Ok(match self.profile().shell {
            Shell::Rewritten => Ruling::LeaveAlone("cofferdam cannot read its permission rules".into()),
            Shell::Prefixed | Shell::Kept => Ruling::NoObjection,
        })
    }

    /// Whether the session's own sandbox is the stricter one, so that its commands must stay in it.
    fn confines_more_than_a_transaction(&self, _payload: &Payload) -> bool {
        false
    }

    /// What a person types to start it.
    fn start_command(&self) -> &'static str {
        self.profile().program
    }

    /// Whether this command starts it, although the program is another.
    fn is_started_by(&self, _program: &str, _words: &[OsString]) -> bool {
        false
    }

    /// Changes the arguments that would not work inside a sandbox.
    fn adapt_arguments(&self, _words: &mut [OsString]) {}

    fn main_file(&self) -> Option<MainFile> {
        None
    }
}
