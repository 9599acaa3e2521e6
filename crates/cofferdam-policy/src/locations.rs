use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{Catalogue, PolicyError, Result};

/// The project's policy, in the workspace root.
pub const PROJECT_FILE: &str = "cofferdam.toml";

/// A replica's copies of the managed and the user's policy of its original, beside its trust file.
pub const INHERITED_FILES: [&str; 2] = ["inherited-managed.toml", "inherited-user.toml"];

const REPLICAS: &str = "cofferdam-replicas";

/// Where this user's policy and state are. Every path is absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locations {
    pub home: PathBuf,
    pub managed_policy: PathBuf,
    pub user_policy: PathBuf,
    pub state: PathBuf,
}

impl Locations {
    pub fn from_env() -> Result<Self> {
        Self::resolve(env::home_dir(), env::var_os("XDG_CONFIG_HOME"), env::var_os("XDG_STATE_HOME"))
    }

    /// Holds a worker's copies of other machines' workspaces. It is not in `state`, which no sandbox can see.
    pub fn replicas(&self) -> PathBuf {
        self.state.with_file_name(REPLICAS)
    }

    /// By name alone, which costs no system call and holds whatever links lead there.
    pub fn is_replica(workspace: &Path) -> bool {
        workspace.ancestors().nth(2).is_some_and(|folder| folder.ends_with(REPLICAS))
    }

    pub(crate) fn resolve(home: Option<PathBuf>, config: Option<OsString>, state: Option<OsString>) -> Result<Self> {
        let home = home.filter(|home| home.is_absolute()).ok_or(PolicyError::NoHome)?;
        let base = |value: Option<OsString>, default: &str| {
            value.map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or_else(|| home.join(default))
        };
        Ok(Self {
            managed_policy: "/etc/cofferdam/policy.toml".into(),
            user_policy: base(config, ".config").join("cofferdam/policy.toml"),
            state: base(state, ".local/state").join("cofferdam"),
            home,
        })
    }
}

/// Which version of the project's file counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProjectPolicy {
    OnDisk,
    /// As of a commit; `None` if that commit has no such file.
    Given(Option<Vec<u8>>),
    /// The same, and its tuning of the rules holds without trust. It still opens no sandbox and runs nothing on the host.
    Reviewed(Option<Vec<u8>>),
}

/// Everything that a policy is made from.
#[derive(Clone, Debug)]
pub struct Sources<'a> {
    pub catalogue: &'a Catalogue,
    pub locations: &'a Locations,
    pub workspace: &'a Path,
    /// Shared by a repository's worktrees. Neither it nor its folder need exist.
    pub trust_file: &'a Path,
    pub project: ProjectPolicy,
}
