//! A named sandbox, and its folder:
//!
//! ```text
//! stage/             what `run` has staged
//! transactions/ID/   the stage of a running or kept `run --apply`; a link, if ID is a later verdict on one
//! spare/             an empty stage that the keeper has left mounted for the next transaction
//! tmp/  var-tmp/     its temporary folders
//! clone/             with `--clone`, the checkout that it works on
//! vm/                its microVM's disks, socket and log
//! e2b/               what it has at E2B
//! keeper.*           its keeper's socket, lock and log
//! ```

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use cofferdam_stage::{Stage, document};
use serde::{Deserialize, Serialize};

use crate::workspace::{names_in, new_id};
use crate::{EngineError, Result, Staging, Workspace};

pub(crate) const STAGE: &str = "stage";
pub(crate) const TRANSACTIONS: &str = "transactions";
pub(crate) const SPARE: &str = "spare";
pub(crate) const SETTINGS: &str = "settings.json";

#[derive(Clone)]
pub struct Sandbox<'w> {
    pub(crate) workspace: &'w Workspace,
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub expires: Option<SystemTime>,
}

impl Workspace {
    /// The sandbox need not exist yet: running a command makes it.
    pub fn sandbox(&self, name: &str) -> Result<Sandbox<'_>> {
        if !is_plain_name(name) {
            return Err(EngineError::BadName(name.to_owned()));
        }
        Ok(Sandbox { workspace: self, name: name.to_owned(), folder: self.folder.join("sandboxes").join(name) })
    }

    /// None, if they can't be listed.
    pub fn sandboxes(&self) -> Vec<Sandbox<'_>> {
        self.try_sandboxes().unwrap_or_default()
    }

    pub fn try_sandboxes(&self) -> Result<Vec<Sandbox<'_>>> {
        Ok(names_in(&self.folder.join("sandboxes"))?.iter().filter_map(|name| self.sandbox(name).ok()).collect())
    }

    /// The transaction that is kept under this verdict's id.
    pub fn kept(&self, id: &str) -> Result<Staging<'_>> {
        for sandbox in self.try_sandboxes()?.into_iter().filter(|_| is_plain_name(id)) {
            if let Some(staging) = sandbox.transaction(id)? {
                return Ok(staging);
            }
        }
        Err(EngineError::NoSuchChange(id.to_owned()))
    }
}

impl<'w> Sandbox<'w> {
    pub const DEFAULT: &'static str = "default";
    /// Runs the commands of a harness that cofferdam is installed in.
    pub(crate) const AGENT: &'static str = "agent";

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A mistyped name must not pass for a sandbox with nothing in it.
    pub fn existing(self) -> Result<Self> {
        if self.folder.is_dir() || self.name == Self::DEFAULT {
            Ok(self)
        } else {
            Err(EngineError::NoSuchSandbox(self.name))
        }
    }

    /// The stage that plain `run` commands share.
    pub fn staging(&self) -> Result<Staging<'w>> {
        Ok(Staging {
            sandbox: self.clone(),
            stage: Stage::create(self.folder.join(STAGE))?,
            id: None,
            census: Default::default(),
        })
    }

    /// For looking only. Making the stage would bring back a sandbox that is being removed.
    pub(crate) fn staging_if_made(&self) -> Result<Option<Staging<'w>>> {
        Ok(Stage::open(self.folder.join(STAGE))?.map(|stage| Staging {
            sandbox: self.clone(),
            stage,
            id: None,
            census: Default::default(),
        }))
    }

    pub(crate) fn begin_transaction(&self) -> Result<Staging<'w>> {
        let id = new_id();
        let path = self.folder.join(TRANSACTIONS).join(&id);
        let _ = fs::rename(self.folder.join(SPARE), &path);
        let stage = Stage::create(path)?;
        Ok(Staging { sandbox: self.clone(), stage, id: Some(id), census: Default::default() })
    }

    pub(crate) fn transaction(&self, id: &str) -> Result<Option<Staging<'w>>> {
        let path = self.folder.join(TRANSACTIONS).join(id);
        let path = fs::read_link(&path).map_or(path.clone(), |first| path.with_file_name(first));
        let id = path.file_name().map(|name| name.to_string_lossy().into_owned());
        Ok(Stage::open(path)?.map(|stage| Staging { sandbox: self.clone(), stage, id, census: Default::default() }))
    }

    pub(crate) fn transactions(&self) -> Result<Vec<Staging<'w>>> {
        let folder = self.folder.join(TRANSACTIONS);
        let ids = names_in(&folder)?.into_iter().filter(|id| !folder.join(id).is_symlink());
        ids.filter_map(|id| self.transaction(&id).transpose()).collect()
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        Ok(document::read(&self.folder.join(SETTINGS))?.unwrap_or_default())
    }

    pub(crate) fn clone_folder(&self) -> PathBuf {
        self.folder.join("clone")
    }

    pub(crate) fn is_clone(&self) -> bool {
        self.clone_folder().is_dir()
    }

    /// The caches of every worktree's sandbox of this name are side by side here.
    pub(crate) fn caches_of_repository(&self) -> PathBuf {
        self.workspace.repository_folder.join("caches").join(&self.name)
    }

    pub(crate) fn caches(&self) -> PathBuf {
        self.caches_of_repository().join(self.workspace.folder.file_name().unwrap_or_default())
    }
}

fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && !name.starts_with(['.', '-'])
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
