//! A workspace, and its part of the state folder:
//!
//! ```text
//! workspaces/NAME-HASH/     ledger.sqlite3, store/, sandboxes/, and landing/ while one is under way
//! repositories/NAME-HASH/   what a repository's worktrees share: trust and caches
//! ```

use std::cell::OnceCell;
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use cofferdam_core::{Change, RepoPath, Verdict};
use cofferdam_ledger::{Context, Ledger};
use cofferdam_policy::{Locations, Policy, ProjectPolicy, Sources, Untrusted};
use cofferdam_stage::git::Repository;
use cofferdam_stage::{Layout, Store};
use tempfile::TempDir;

use crate::confinement::INSIDE_VARIABLE;
use crate::error::Doing;
use crate::{EngineError, Result};

const LEDGER: &str = "ledger.sqlite3";

pub struct Workspace {
    pub(crate) locations: Locations,
    pub(crate) layout: Layout,
    pub(crate) folder: PathBuf,
    pub(crate) repository_folder: PathBuf,
    pub(crate) store: Store,
    /// The harness session that this process acts for, if any.
    pub(crate) origin: Context,
    policy: OnceCell<Policy>,
    ledger: OnceCell<Ledger>,
    _temporary_state: Option<TempDir>,
}

/// A workspace's open ledger, which a server keeps between requests. All else is read afresh each time.
pub struct Parked {
    ledger: Ledger,
    inode: u64,
}

impl Workspace {
    /// Opens the workspace that holds `folder`, and first settles any landing that a crash interrupted.
    pub fn open(folder: &Path) -> Result<Self> {
        let workspace = Self::locate(folder)?;
        workspace.prepare()?;
        Ok(workspace)
    }

    /// Like [`open`](Self::open), sparing the cost of opening the ledger unless its file has been replaced.
    pub fn reopen(folder: &Path, parked: Option<Parked>) -> Result<Self> {
        let mut workspace = Self::locate(folder)?;
        if let Some(parked) = parked.filter(|parked| Some(parked.inode) == workspace.ledger_inode()) {
            workspace.ledger = parked.ledger.into();
        }
        workspace.prepare()?;
        Ok(workspace)
    }

    pub fn park(mut self) -> Option<Parked> {
        Some(Parked { ledger: self.ledger.take()?, inode: self.ledger_inode()? })
    }

    fn ledger_inode(&self) -> Option<u64> {
        fs::metadata(self.folder.join(LEDGER)).ok().map(|found| found.ino())
    }

    /// For judging alone. Where the state folder is out of reach, as for a git hook in a sandbox, nothing is recorded.
    pub fn open_to_judge(folder: &Path) -> Result<Self> {
        let mut workspace = Self::locate(folder)?;
        if workspace.make_state_folder().is_err() {
            let state = TempDir::with_prefix("cofferdam-").doing("make a temporary folder")?;
            workspace.folder = state.path().to_owned();
            workspace.store = Store::new(state.path().join("store"));
            workspace._temporary_state = Some(state);
        }
        workspace.prepare()?;
        Ok(workspace)
    }

    /// Only works out where things are. The keeper uses this, since it must never wait for a lock.
    pub fn locate(folder: &Path) -> Result<Self> {
        let locations = Locations::from_env()?;
        let layout = Layout::discover(folder)?;
        let repository = layout.git.as_ref().map_or(layout.root.as_path(), |git| &git.common);
        let repository = repository.parent().filter(|_| repository.ends_with(".git")).unwrap_or(repository);
        let folder = locations.state.join("workspaces").join(folder_name(&layout.root));
        Ok(Self {
            repository_folder: locations.state.join("repositories").join(folder_name(repository)),
            store: Store::new(folder.join("store")),
            origin: Context::default(),
            policy: OnceCell::new(),
            ledger: OnceCell::new(),
            _temporary_state: None,
            locations,
            layout,
            folder,
        })
    }

    pub(crate) fn prepare(&self) -> Result<()> {
        self.make_state_folder()?;
        if self.landing().is_unfinished() {
            self.lock()?;
        }
        Ok(())
    }

    fn make_state_folder(&self) -> Result<()> {
        if self.folder.is_dir() {
            return Ok(());
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        if made.is_err() && std::env::var_os(INSIDE_VARIABLE).is_some() {
            return Err(EngineError::InsideSandbox);
        }
        made.doing(format_args!("make the state folder {}", self.locations.state.display()))
    }

    pub fn root(&self) -> &Path {
        &self.layout.root
    }

    /// An absolute path, as the workspace names it. It need not exist.
    pub fn path_of(&self, path: &Path) -> Result<RepoPath> {
        let mut plain = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                plain.pop();
            } else {
                plain.push(component);
            }
        }
        if !plain.starts_with(self.root()) {
            return Err(EngineError::Refused(format!("{} is outside the workspace", path.display())));
        }
        Ok(self.layout.relative(&plain))
    }

    /// A place in the state folder, which only the user can read and no sandbox can see.
    pub fn private_file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// A private checkout, to judge against. It shares this workspace's store and ledger, and caches in `folder`.
    pub(crate) fn twin(&self, layout: Layout, folder: PathBuf) -> Result<Self> {
        Ok(Self {
            locations: self.locations.clone(),
            repository_folder: self.repository_folder.clone(),
            store: self.store.clone(),
            origin: self.origin.clone(),
            policy: self.policy()?.clone().into(),
            ledger: Ledger::open(self.ledger()?.path())?.into(),
            _temporary_state: None,
            layout,
            folder,
        })
    }

    /// For landing. What came through the git relay counts as old history.
    pub(crate) fn repository<'a>(&'a self, layout: &'a Layout) -> Repository<'a> {
        Repository::new(layout, &self.store).with_relayed(self.relayed_file())
    }

    /// Read on first use, so that a broken policy doesn't stand in the way of `discard` or `sandbox stop`.
    pub fn policy(&self) -> Result<&Policy> {
        match self.policy.get() {
            Some(policy) => Ok(policy),
            None => self.load_policy(ProjectPolicy::OnDisk).map(|policy| self.policy.get_or_init(|| policy)),
        }
    }

    /// The checkout that holds `folder`, unless that is the workspace's own.
    pub(crate) fn other_checkout_at(&self, folder: &Path) -> Option<Layout> {
        let found = (folder != self.root()).then(|| Layout::discover(folder).ok())??;
        (found.git.is_some() && found.root != self.root()).then_some(found)
    }

    pub(crate) fn load_policy(&self, project: ProjectPolicy) -> Result<Policy> {
        Ok(self.with_sources(project, Policy::load)?)
    }

    /// What the project's policy loosens that no person has accepted yet.
    pub fn untrusted(&self) -> Result<Option<Untrusted>> {
        Ok(self.with_sources(ProjectPolicy::OnDisk, Untrusted::find)?)
    }

    fn with_sources<T>(&self, project: ProjectPolicy, read: impl FnOnce(&Sources<'_>) -> T) -> T {
        read(&Sources {
            catalogue: cofferdam_gate::catalogue(),
            locations: &self.locations,
            workspace: self.root(),
            trust_file: &self.trust_file(),
            project,
        })
    }

    pub(crate) fn trust_file(&self) -> PathBuf {
        self.repository_folder.join("trusted.toml")
    }

    /// Most verdicts need nothing from the ledger, and are spared opening it.
    pub(crate) fn record_edit(&self, verdict: &Verdict, context: &Context, changes: &[Change]) -> Result<()> {
        Ok(match self.ledger.get() {
            Some(ledger) => ledger.record_edit(verdict, context, changes),
            None => Ledger::post(&self.folder.join(LEDGER), verdict, context, changes),
        }?)
    }

    pub(crate) fn ledger(&self) -> Result<&Ledger> {
        match self.ledger.get() {
            Some(ledger) => Ok(ledger),
            None => {
                let ledger = Ledger::open(&self.folder.join(LEDGER))?;
                Ok(self.ledger.get_or_init(|| ledger))
            }
        }
    }
}

/// A name that stands for `path` alone, and that a person can still recognise.
pub(crate) fn folder_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(32).collect();
    format!("{name}-{:.16}", blake3::hash(path.as_os_str().as_bytes()).to_hex())
}

/// The names in a state folder, sorted; none if it doesn't exist.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing.and_then(Iterator::collect),
    };
    let entries = entries.doing(format_args!("list {}", folder.display()))?;
    let mut names: Vec<String> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

/// For a search that can do without a folder that can't be listed. Nothing may be deleted on its word.
pub(crate) fn readable_names_in(folder: &Path) -> Vec<String> {
    names_in(folder).unwrap_or_default()
}

/// Short enough to type, and without letters that look alike.
pub(crate) fn new_id() -> String {
    const LETTERS: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    (0..8).map(|_| char::from(LETTERS[fastrand::usize(..LETTERS.len())])).collect()
}
