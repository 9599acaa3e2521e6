//! What a task needs of the engine: a sandbox that stands wholly apart from the user's checkout.
//!
//! Like any clone it runs on a private checkout. It is also judged against that checkout, so the user's uncommitted
//! edits and later commits play no part, and its change becomes a commit and never lands.

mod commit;
mod judge;
mod replica;

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use cofferdam_core::{ChangeSet, printable};
pub use cofferdam_ledger::{Excerpt, LedgerError, TaskEntry, TaskNote, Tasks};
use cofferdam_stage::git::GitError;
pub use cofferdam_stage::remove_tree;
use cofferdam_stage::{Folder, Layout, StageError, Start, document};
use serde::{Deserialize, Serialize};

pub(crate) use self::judge::changes_to;
pub use self::replica::{Papers, make_replica, replica_in, replicas_folder};
use crate::error::Doing;
use crate::keeper::boot_id;
use crate::sandbox::{SETTINGS, Settings};
use crate::{EngineError, Result, Sandbox, Workspace, clone};

/// Among a task's credentials: the tokens for the package registries that a person has accepted.
pub const REGISTRIES: &str = "registries";
const PREFIX: &str = "task-";
const TERMS: &str = "task.json";

/// What holds for every command in a task's sandbox, the rules' own included.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    credentials: Vec<String>,
    /// Its files are never flushed to the disk, so they are only good until the machine next starts.
    #[serde(default)]
    boot: String,
}

impl Terms {
    pub fn names(&self, credential: &str) -> bool {
        self.credentials.iter().any(|named| named == credential)
    }
}

pub fn new_task_id() -> String {
    crate::workspace::new_id()
}

/// Also the session that the task's events are found under.
pub fn sandbox_name(task: &str) -> String {
    format!("{PREFIX}{task}")
}

impl Workspace {
    pub fn tasks(&self) -> Result<Tasks<'_>> {
        Ok(self.ledger()?.tasks())
    }

    /// Git in the user's repository, with its hooks off.
    pub fn git_command(&self) -> Command {
        clone::git_in(self.root())
    }

    /// Fails on a name that the policy has no credential for.
    pub fn check_credentials(&self, names: &[String]) -> Result<()> {
        let policy = self.policy()?;
        let known = policy.credentials.iter().map(|credential| &credential.env).chain(&policy.sandbox.pass_env);
        let known: Vec<&str> = known.map(String::as_str).chain([REGISTRIES]).collect();
        match names.iter().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                Err(EngineError::Refused(format!("the policy has no credential {name:?}, only {}", known.join(", "))))
            }
            None => Ok(()),
        }
    }

    pub fn is_task_sandbox(&self, name: &str) -> bool {
        self.sandbox(name).is_ok_and(|sandbox| sandbox.task().is_some())
    }
}

impl Sandbox<'_> {
    /// Makes this a task's sandbox, on a checkout of `commit`. Returns `false` if it is one already.
    pub fn set_up_for_task(&self, commit: &str, credentials: &[String]) -> Result<bool> {
        let git = self.workspace.layout.git.as_ref().ok_or(StageError::from(GitError::NoRepository))?;
        let boot = String::from_utf8_lossy(&boot_id()).into_owned();
        if self.is_clone() {
            if self.task_terms().is_ok_and(|terms| terms.is_some_and(|terms| terms.boot == boot)) {
                return Ok(false);
            }
            self.remove_for_good()?;
        }
        fs::create_dir_all(&self.folder).doing("make the sandbox's folder")?;
        document::write(&self.folder.join(TERMS), &Terms { credentials: credentials.to_vec(), boot })?;
        // A folder of its own, since the git of a worker that was killed may still be writing to the last one.
        let partial = tempfile::TempDir::with_prefix_in("clone.", &self.folder).doing("make the clone")?.keep();
        // Git fails if another task's new objects come and go while it copies.
        self.workspace.lock().and_then(|_held| clone::copy_repository(git, &partial))?;
        fs::write(partial.join(".git/HEAD"), format!("{commit}\n")).doing("make the clone")?;
        clone::check_out(&partial)?;
        fs::rename(partial, self.clone_folder()).map(|()| true).doing("make the clone")
    }

    /// Stages what an earlier sandbox of the task held, unless this one holds something already.
    pub fn restore(&self, set: &ChangeSet) -> Result<()> {
        let staging = self.staging()?;
        if !staging.stage.is_untouched() {
            return Ok(());
        }
        let files = set.changes.iter().filter(|change| change.has_content());
        let files: Vec<_> = files.map(|it| (it.path.clone(), it.after.clone().filter(|it| !it.is_folder()))).collect();
        let (lock, bed) = (staging.lock()?, self.bed()?);
        let start =
            Folder::open(&self.folder).and_then(|dial| Start::now(&bed.layout, &dial)).doing("read the clock")?;
        staging.stage.impose(&lock, &bed.tree, &self.workspace.store, &files)?;
        // Sealing records each path's base, which no command's start would give it.
        self.on_ground(&bed, |ground| Ok(staging.stage.seal(&lock, ground, &start).map(drop)?))
    }

    /// Like [`remove`](Self::remove), for a name that will never be used again.
    pub fn remove_for_good(&self) -> Result<()> {
        // The checkout is the bulk, and other tasks would wait for the workspace's lock meanwhile.
        self.stop()?;
        let doomed = self.folder.join("clone.doomed");
        if fs::rename(self.clone_folder(), &doomed).is_ok() {
            remove_tree(&doomed)?;
        }
        self.remove()?;
        Ok(remove_tree(&self.caches_of_repository())?)
    }

    /// The processes of its next keeper end this long from now, whatever becomes of whoever started them.
    pub fn expire_after(&self, ttl: Duration) -> Result<()> {
        Ok(document::write(&self.folder.join(SETTINGS), &Settings { expires: SystemTime::now().checked_add(ttl) })?)
    }

    /// A place that no command can see, and that goes with the sandbox.
    pub fn private_file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The id of the task that it belongs to.
    pub(crate) fn task(&self) -> Option<&str> {
        self.name.strip_prefix(PREFIX).filter(|_| self.folder.join(TERMS).exists())
    }

    /// Nothing lands from a task's sandbox, not even what a trial's leftover process writes.
    pub(crate) fn refuse_if_task(&self) -> Result<()> {
        let refusal =
            |id| format!("this change is the task {id}'s, and goes to its branch; see `cofferdam task show {id}`");
        self.task().map_or(Ok(()), |id| Err(EngineError::Refused(refusal(id))))
    }

    pub(crate) fn task_terms(&self) -> Result<Option<Terms>> {
        Ok(self.task().map(|_| document::read(&self.folder.join(TERMS))).transpose()?.flatten())
    }

    /// What a task's change is judged against.
    pub(crate) fn task_checkout(&self) -> Result<Option<Workspace>> {
        let open = |_| self.workspace.twin(Layout::discover(&self.clone_folder())?, self.folder.clone());
        self.task().map(open).transpose()
    }
}

/// Returns what it printed.
fn run_git(git: &mut Command, action: &str) -> Result<String> {
    let output = git.output().doing(format_args!("run git to {action}"))?;
    let said = |bytes: &[u8]| printable(String::from_utf8_lossy(bytes).trim()).into_owned();
    match output.status.success() {
        true => Ok(said(&output.stdout)),
        false => Err(EngineError::Refused(format!("git cannot {action}: {}", said(&output.stderr)))),
    }
}

fn file_holding(content: &[u8], folder: &Path) -> std::io::Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    file.write_all(content).and_then(|()| file.rewind()).map(|()| file)
}
