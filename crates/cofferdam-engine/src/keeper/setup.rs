use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use cofferdam_sandbox::{Cache, Layers, Spec};
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::workspace::{folder_name, readable_names_in};
use crate::{Result, Sandbox};

/// The most worktrees whose caches one sandbox reads through.
const MOST_PEERS: usize = 6;

/// What a command needs of the sandbox as a whole. Changing any of it takes a new keeper.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub home: PathBuf,
    pub hidden: Vec<PathBuf>,
    pub exposed: Vec<PathBuf>,
    pub caches: Vec<PathBuf>,
    /// Caches that a harness can't start without.
    pub harness_state: Vec<PathBuf>,
    /// Appears as `/tmp`, in place of a private folder. With its inode, since it may be removed and made anew.
    pub shared_temp: Option<(PathBuf, u64)>,
    /// Commands write straight to the workspace.
    pub is_direct: bool,
}

impl Setup {
    /// Why a sandbox that was set up as `self` would confine a command less than `wanted` asks.
    pub(super) fn shortfall(&self, wanted: &Self) -> Option<&'static str> {
        if self.is_direct != wanted.is_direct {
            // A staged command could write to the real workspace through the other's entry in /proc.
            Some("staged and workspace-write commands cannot share a sandbox")
        } else if wanted.hidden.iter().any(|path| !self.hidden.contains(path))
            || self.exposed.iter().any(|path| !wanted.exposed.contains(path))
        {
            Some("they were started with less hidden than the policy now asks")
        } else if wanted.harness_state.iter().any(|folder| !self.harness_state.contains(folder)) {
            Some("it was not set up for this harness")
        } else {
            None
        }
    }

    pub(super) fn spec(&self, sandbox: &Sandbox<'_>) -> Result<Spec> {
        let temporary = |name: &str| {
            let folder = sandbox.folder.join(name);
            let made =
                fs::create_dir_all(&folder).and_then(|()| fs::set_permissions(&folder, Permissions::from_mode(0o1777)));
            made.map(|()| folder).doing("make the sandbox's temporary folder")
        };
        let (own, all) = (sandbox.caches(), sandbox.caches_of_repository());
        let peers: Vec<PathBuf> =
            readable_names_in(&all).iter().map(|name| all.join(name)).filter(|peer| *peer != own).collect();
        let cache = |folder: &PathBuf| {
            let name = folder_name(folder);
            let peers = peers.iter().map(|peer| peer.join(&name)).filter(|upper| upper.is_dir()).take(MOST_PEERS);
            let layers = Layers { upper: own.join(&name), work: own.join(format!("{name}.work")) };
            Cache { folder: folder.clone(), layers, peers: peers.collect() }
        };
        Ok(Spec {
            home: self.home.clone(),
            hidden: self.hidden.clone(),
            exposed: self.exposed.clone(),
            caches: self.caches.iter().chain(&self.harness_state).map(cache).collect(),
            tmp: self.shared_temp.as_ref().map_or_else(|| temporary("tmp"), |(folder, _)| Ok(folder.clone()))?,
            var_tmp: temporary("var-tmp")?,
        })
    }
}
