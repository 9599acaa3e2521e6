//! What the other crates can ask about a harness.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::{env, fmt};

use crate::adapter::Profile;
use crate::{Harness, ModelService, Result};

/// How a harness's shell commands become transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    /// It starts cofferdam in place of its shell, as only Claude Code does.
    Prefixed,
    /// The hook rewrites each command into a call of cofferdam.
    Rewritten,
    /// They don't: its commands are judged by their text, and run on the host.
    Kept,
}

/// How to make a harness begin a session and end it again, with no model and no account.
pub struct DryStart {
    /// For an empty folder, with nothing on standard input.
    pub command: Command,
    /// What it prints if it gets as far as its session. Where this is empty, it exits with 0.
    pub last_words: &'static str,
}

/// How a task starts a harness: it asks nothing, reads its prompt from standard input, and leaves confinement to us.
#[derive(Clone, Copy, Debug)]
pub struct Headless {
    pub words: &'static [&'static str],
    pub variables: &'static [(&'static str, &'static str)],
}

/// A file that a harness writes in the home folder itself, which is read-only in a sandbox.
pub struct MainFile {
    pub name: &'static str,
    /// Set to the user's folder, this variable moves the file in there.
    pub moved_by: &'static str,
    /// The variable that holds the model's key.
    pub key: &'static str,
    /// The content of the file at this path, changed to accept this key.
    pub accepting: fn(&Path, &str) -> Result<String>,
}

impl Harness {
    pub(crate) fn profile(self) -> &'static Profile {
        self.adapter().profile()
    }

    /// Harnesses borrow each other's events and tools, so a name that this one lacks means what it does to another.
    pub(crate) fn look_up<T: Copy>(self, name: &str, table: fn(&Profile) -> &[(&str, T)]) -> Option<T> {
        let mut known = [self].into_iter().chain(Self::ALL).flat_map(|harness| table(harness.profile()));
        known.find(|(known, _)| *known == name).map(|(_, meaning)| *meaning)
    }

    /// As on cofferdam's command line.
    pub fn name(self) -> &'static str {
        self.profile().name
    }

    /// Every name, for a person to choose from.
    pub fn choices() -> String {
        cofferdam_core::one_of(&Self::ALL.map(Self::name))
    }

    /// The program that starts it.
    pub fn program(self) -> &'static str {
        self.profile().program
    }

    /// What a person types to start it.
    pub fn start_command(self) -> &'static str {
        self.adapter().start_command()
    }

    /// The harness that this command starts.
    pub fn started_by(words: &[OsString]) -> Option<Self> {
        let program = Path::new(words.first()?).file_name()?.to_str()?;
        let by_name = Self::ALL.into_iter().find(|harness| harness.program() == program);
        by_name.or_else(|| Self::ALL.into_iter().find(|harness| harness.adapter().is_started_by(program, words)))
    }

    /// Changes the arguments that would not work inside a sandbox.
    pub fn adapt_arguments(self, words: &mut [OsString]) {
        self.adapter().adapt_arguments(words);
    }

    /// `None` for a library.
    pub fn dry_start(self) -> Option<DryStart> {
        self.adapter().dry_start()
    }

    pub fn headless(self) -> Headless {
        self.profile().headless
    }

    pub fn shell(self) -> Shell {
        self.profile().shell
    }

    /// Whether its model gets to read what a hook says after a tool.
    pub fn hears_notes_after_tools(self) -> bool {
        self.adapter().hears_notes_after_tools()
    }

    pub fn model_services(self, home: &Path) -> Result<Vec<ModelService>> {
        self.adapter().model_services(&self.user_folder(home))
    }

    /// What to do when no key is set.
    pub fn about_logging_in(self) -> &'static str {
        self.profile().about_logging_in
    }

    /// In its usual folder. Following a variable here would have two harnesses disagree on what their sandbox hides.
    pub fn saved_log_in(self, home: &Path) -> Option<PathBuf> {
        Some(home.join(self.folder_name()).join(self.profile().saved_log_in?))
    }

    pub fn main_file(self) -> Option<MainFile> {
        self.adapter().main_file()
    }

    /// The name of its folder, in a home folder or a project.
    pub(crate) fn folder_name(self) -> String {
        format!(".{}", self.program())
    }

    /// Where it keeps this user's settings and state.
    pub fn user_folder(self, home: &Path) -> PathBuf {
        self.adapter().moved_folder().unwrap_or_else(|| home.join(self.folder_name()))
    }

    /// Whether `path` is a plan or a memory, which the harness has its agent write with the ordinary file tools.
    pub fn keeps_notes_at(self, path: &Path, home: &Path) -> bool {
        let Ok(rest) = path.strip_prefix(self.user_folder(home)) else { return false };
        let names = rest.components().map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
        let Some(names) = names.collect::<Option<Vec<_>>>() else { return false };
        path.extension().is_some_and(|ending| ending == "md") && self.adapter().keeps_notes_at(&names)
    }
}

pub(crate) fn folder_named_by(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
}

impl fmt::Display for Harness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.profile().title)
    }
}

impl FromStr for Harness {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|harness| harness.name() == name);
        known.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
