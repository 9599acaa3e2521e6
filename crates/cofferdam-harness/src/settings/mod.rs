//! Wiring cofferdam into a harness's settings, and out again. Whatever else they hold stays as it was written.

pub(crate) mod handlers;
mod hooks;
mod status;

use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstObject;

pub(crate) use self::hooks::{parse_json, read_json, snake_case};
pub use self::status::{Installed, Switch};
pub(crate) use self::status::{first_setting, read_any};
use crate::error::read_text;
use crate::{Harness, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    Project,
    /// For every user of the machine, and out of a project's reach.
    Managed,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::User, Self::Project, Self::Managed];
}

/// One harness's settings in one scope.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    pub harness: Harness,
    pub scope: Scope,
    pub home: &'a Path,
    pub workspace: &'a Path,
}

/// How the harness is to call cofferdam.
#[derive(Clone, Copy, Debug)]
pub struct Wiring<'a> {
    pub program: &'a str,
    /// Shell commands become transactions. Inside a sandbox they are staged already.
    pub takes_shell: bool,
}

/// A file before and after; `None` where there is no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEdit {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Site<'_> {
    /// Every file that is involved, changed or not. With no wiring, cofferdam is taken out.
    pub fn edits(&self, wiring: Option<Wiring<'_>>) -> Result<Vec<FileEdit>> {
        let adapter = self.harness.adapter();
        let mut edits = adapter.edits(self, wiring)?;
        let program = wiring.filter(|wiring| wiring.takes_shell).map(|wiring| wiring.program);
        if let Some((file, rules)) = adapter.wrapper_rules(self, program.unwrap_or_default()) {
            edits.push(FileEdit::of(file, |_, _| Ok(program.map(|_| rules).unwrap_or_default()))?);
        }
        Ok(edits)
    }

    /// `besides` is the harness's own change to that file. It fails with the key whose value has an unexpected type.
    pub(crate) fn edit_hooks(
        &self,
        wiring: Option<Wiring<'_>>,
        besides: impl FnOnce(&CstObject) -> Result<(), &'static str>,
    ) -> Result<FileEdit> {
        FileEdit::of(self.hooks_file(), |path, text| hooks::rewire(self.harness, path, text, wiring, besides))
    }

    pub fn hooks_file(&self) -> PathBuf {
        let profile = self.harness.profile();
        match self.scope {
            Scope::Managed => profile.managed_file.into(),
            Scope::Project => self.workspace.join(self.harness.folder_name()).join(profile.hooks_file),
            Scope::User => self.harness.user_folder(self.home).join(profile.hooks_file),
        }
    }

    /// That of each scope: the managed one, the project's and the user's.
    pub(crate) fn hooks_files(&self) -> [PathBuf; 3] {
        [Scope::Managed, Scope::Project, Scope::User].map(|scope| Site { scope, ..*self }.hooks_file())
    }

    /// Where cofferdam tells the harness how to treat a wrapped command.
    pub fn rules_file(&self) -> Option<PathBuf> {
        self.harness.adapter().wrapper_rules(self, "").map(|(file, _)| file)
    }

    /// What the person does once the hooks are installed here.
    pub fn next_step(&self) -> String {
        let usual = || format!("Start a new {} session, and work as before", self.harness);
        self.harness.adapter().after_install(self).unwrap_or_else(usual)
    }
}

impl FileEdit {
    /// A change that leaves nothing removes the file.
    pub(crate) fn of(path: PathBuf, change: impl FnOnce(&Path, &str) -> Result<String>) -> Result<Self> {
        let before = read_text(&path)?;
        let after = change(&path, before.as_deref().unwrap_or_default())?;
        let is_kept = before.as_ref() == Some(&after) || !after.trim().is_empty();
        Ok(Self { after: is_kept.then_some(after), path, before })
    }
}
