//! Wires cofferdam into a harness's settings, and takes it out again.

use std::env;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use cofferdam_harness::Harness;
use cofferdam_harness::settings::{FileEdit, Scope, Site, Wiring};
use cofferdam_policy::Remote;
use cofferdam_stage::document;
use cofferdam_stage::git::Repository;
use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use crate::decide::real_path;
use crate::error::Doing;
use crate::workspace::folder_name;
use crate::{EngineError, Result, Workspace, doctor};

const PROGRAM: &str = "cofferdam";

/// What `install` or `uninstall` is about to do.
pub struct Installation {
    /// Only the files that change.
    pub edits: Vec<FileEdit>,
    records: PathBuf,
    is_removal: bool,
}

/// A file as it was before cofferdam was put in, and as that left it.
#[derive(Serialize, Deserialize)]
struct Record {
    before: Option<String>,
    after: Option<String>,
}

impl Workspace {
    pub(super) fn site(&self, harness: Harness, scope: Scope) -> Site<'_> {
        Site { harness, scope, home: &self.locations.home, workspace: self.root() }
    }

    /// Fails unless a real transaction works here, since the harness could run no command. Needs a process without threads.
    pub fn plan_install(&self, harness: Harness, scope: Scope) -> Result<Installation> {
        self.policy()?;
        doctor::try_a_transaction().map_err(|cause| {
            EngineError::Refused(format!(
                "nothing was changed, because a test command failed: {cause}\n`cofferdam doctor` names the fix"
            ))
        })?;
        let program = own_program(scope)?;
        let edits = self.site(harness, scope).edits(Some(Wiring { program: &program, takes_shell: true }))?;
        Ok(self.installation(edits, false))
    }

    /// What the person does once the hooks are installed.
    pub fn step_after_install(&self, harness: Harness, scope: Scope) -> String {
        self.site(harness, scope).next_step()
    }

    /// A file that nobody has touched since comes back byte for byte. From any other, only our entries go.
    pub fn plan_uninstall(&self, harness: Harness, scope: Scope) -> Result<Installation> {
        let mut installation = self.installation(self.site(harness, scope).edits(None)?, true);
        for edit in &mut installation.edits {
            let record = document::read::<Record>(&record_of(&installation.records, &edit.path)).ok().flatten();
            if let Some(record) = record.filter(|record| record.after == edit.before) {
                edit.after = record.before;
            }
        }
        Ok(installation)
    }

    /// The remote `origin`, if this repository has one and commands can reach no remote yet.
    pub fn remote_to_offer(&self) -> Result<Option<Remote>> {
        let remotes = Repository::new(&self.layout, &self.store).branches().unwrap_or_default().remotes;
        let is_closed = self.git_in_force()?.remotes.is_empty();
        Ok(remotes.iter().find(|(name, _)| is_closed && name == "origin").and_then(|(name, _)| name.parse().ok()))
    }

    fn installation(&self, mut edits: Vec<FileEdit>, is_removal: bool) -> Installation {
        edits.retain(|edit| edit.before != edit.after);
        Installation { edits, records: self.locations.state.join("installed"), is_removal }
    }
}

impl Installation {
    /// If one file can't be written, the others are put back.
    pub fn carry_out(&self) -> Result<()> {
        for (place, FileEdit { path, before, after }) in self.edits.iter().enumerate() {
            let is_current = fs::read_to_string(path).ok() == *before;
            let written =
                if is_current { put(path, after.as_deref()) } else { Err(io::Error::other("it has just changed")) };
            if written.is_err() {
                self.edits[..place].iter().for_each(|done| drop(put(&done.path, done.before.as_deref())));
                return written.doing(format_args!("write {}", path.display()));
            }
        }
        fs::create_dir_all(&self.records).doing("make the state folder")?;
        for FileEdit { path, before, after } in &self.edits {
            let file = record_of(&self.records, path);
            // After an upgrade or a repair, what the file held before is no state to go back to.
            if self.is_removal
                || before.as_ref().is_some_and(|text| text.contains(PROGRAM) || text.contains("trusted_hash"))
            {
                let _ = fs::remove_file(file);
            } else {
                document::write(&file, &Record { before: before.clone(), after: after.clone() })?;
            }
        }
        Ok(())
    }
}

/// Each line that is added (true) or removed, without secrets.
pub fn changed_lines(before: &str, after: &str) -> Vec<(bool, String)> {
    let difference = TextDiff::from_lines(before, after);
    let changed = difference.iter_all_changes().filter(|line| line.tag() != ChangeTag::Equal);
    changed.map(|line| (line.tag() == ChangeTag::Insert, cofferdam_gate::redact(line.value()).into_owned())).collect()
}

fn record_of(records: &Path, file: &Path) -> PathBuf {
    records.join(folder_name(file)).with_extension("json")
}

/// By one rename, through a dotfile manager's link, and with the mode that the file had.
fn put(path: &Path, content: Option<&str>) -> io::Result<()> {
    let real = real_path(path, &mut 0);
    let folder = real.with_file_name("");
    let Some(content) = content else {
        // The folder goes too if nothing else is in it.
        return fs::remove_file(&real).map(|()| drop(fs::remove_dir(folder)));
    };
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.as_file()
        .set_permissions(fs::metadata(&real).map_or(Permissions::from_mode(0o644), |found| found.permissions()))?;
    file.as_file().sync_all()?;
    file.persist(&real).map(drop).map_err(|failed| failed.error)
}

/// By its place on `PATH` if it has one, since that outlasts an upgrade. A project's settings are shared, so they go by name.
fn own_program(scope: Scope) -> Result<String> {
    let real = env::current_exe().doing("find this program")?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates =
        env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(PROGRAM));
    let identity = |program: &Path| fs::metadata(program).ok().map(|found| (found.dev(), found.ino()));
    let refuse = |reason: &str| Err(EngineError::Refused(reason.to_owned()));
    if scope == Scope::Project {
        let is_found = candidates.any(|program| program.is_file());
        return if is_found {
            Ok(PROGRAM.to_owned())
        } else {
            refuse("a project's settings call `cofferdam` by name, and it is not on PATH")
        };
    }
    let program = candidates
        .find(|program| identity(program).is_some_and(|found| Some(found) == identity(&real)))
        .unwrap_or(real);
    match program.to_str() {
        // Claude Code takes what follows ` -` for the prefix's arguments.
        Some(text) if !text.contains(" -") && program.ends_with(PROGRAM) => Ok(text.to_owned()),
        _ => refuse("harnesses cannot call this program by its path; put it on PATH as `cofferdam`"),
    }
}
