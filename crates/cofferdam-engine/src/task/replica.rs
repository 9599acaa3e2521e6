//! A worker on another machine has a replica of the workspace, which this keeps in step with the original: the
//! commits, the files that the policy is made from, and the ledger's entries on the task.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use cofferdam_core::Digest;
use cofferdam_ledger::{Excerpt, State};
use cofferdam_policy::{INHERITED_FILES, Locations, PROJECT_FILE};
use cofferdam_stage::git::GitError;
use cofferdam_stage::{StageError, remove_tree};
use serde::{Deserialize, Serialize};

use super::{run_git, sandbox_name};
use crate::error::Doing;
use crate::traces::digests_in;
use crate::{EngineError, Result, Workspace, clone};

/// What a worker may add to the original's ledger. It can't rule on anything, or land it.
const REPORTED: [&str; 8] =
    ["task", "verdict", "evidence", "contact", "network-refusal", "request", "closure", "failure"];
/// What a receipt is made from, so that a later worker needs it too.
const BEQUEATHED: [&str; 2] = ["evidence", "contact"];

/// The files that decide a verdict and that no commit holds, by name.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Papers(BTreeMap<String, String>);

/// Where this user's replicas are.
pub fn replicas_folder() -> Result<PathBuf> {
    Ok(Locations::from_env()?.replicas())
}

/// Where in a folder of [`replicas_folder`] the replica of `original` is.
pub fn replica_in(folder: &Path, original: &Path) -> PathBuf {
    folder.join(crate::workspace::folder_name(original))
}

/// Makes an empty repository at `root` that can hold `commit`, unless there is one.
pub fn make_replica(root: &Path, commit: &str) -> Result<()> {
    if root.join(".git").is_dir() {
        return Ok(());
    }
    let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
    fs::create_dir_all(root).doing("make the replica")?;
    run_git(clone::git_in(root).args(["init", "--quiet", "--template=", format]), "make the replica").map(drop)
}

impl Workspace {
    /// Never a repository further up, nor one that would not inherit its original's policy.
    pub fn open_replica(root: &Path) -> Result<Self> {
        let replica = Self::locate(root)?;
        if replica.root() != root || replica.layout.git.is_none() || !Locations::is_replica(root) {
            return Err(EngineError::Refused(format!("{} is no replica", root.display())));
        }
        replica.prepare().map(|()| replica)
    }

    pub fn papers(&self) -> Result<Papers> {
        let own = [self.locations.managed_policy.clone(), self.locations.user_policy.clone()];
        let mut papers = BTreeMap::new();
        for (name, path) in self.places_of_papers(own)? {
            // A repository's link could lead to a secret.
            if name == PROJECT_FILE && path.is_symlink() {
                return Err(EngineError::Refused(format!("{PROJECT_FILE} is a link; make it a regular file")));
            }
            match fs::read_to_string(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                text => drop(papers.insert(name.to_owned(), text.doing(format_args!("read {}", path.display()))?)),
            }
        }
        Ok(Papers(papers))
    }

    /// For a replica. They count once it is opened anew.
    pub fn adopt_papers(&self, papers: &Papers) -> Result<()> {
        for (name, path) in self.places_of_papers(INHERITED_FILES.map(|name| self.repository_folder.join(name)))? {
            remove_tree(&path)?;
            if let Some(text) = papers.0.get(name) {
                let write = |()| fs::write(&path, text);
                fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(write).doing("copy the policy")?;
            }
        }
        Ok(())
    }

    fn places_of_papers(&self, [managed, user]: [PathBuf; 2]) -> Result<Vec<(&'static str, PathBuf)>> {
        let git = self.layout.git.as_ref().ok_or(StageError::from(GitError::NoRepository))?;
        let trust = self.trust_file();
        let mut places = vec![
            ("managed", managed),
            ("user", user),
            (PROJECT_FILE, self.root().join(PROJECT_FILE)),
            ("programs", cofferdam_policy::programs_file(&trust)),
            ("trust", trust),
            ("hosts", self.choices_file()),
        ];
        places.extend(["info/exclude", "info/attributes", "shallow"].map(|name| (name, git.common.join(name))));
        Ok(places)
    }

    /// The objects of `commit` and its history, without those of `known` if that is a commit here too.
    pub fn pack(&self, commit: &str, known: Option<&str>) -> Result<File> {
        let known = known.filter(|known| self.has_commit(known)).map(|known| format!("^{known}\n"));
        let wanted = format!("{commit}\n{}", known.unwrap_or_default());
        let input = super::file_holding(wanted.as_bytes(), &self.folder).doing("make a pack")?;
        let mut pack = self.scratch_file()?;
        let mut git = self.git_command();
        git.args(["pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"]).stdin(input);
        run_git(git.stdout(pack.try_clone().doing("make a pack")?), "make a pack")?;
        pack.rewind().map(|()| pack).doing("make a pack")
    }

    /// It has no name, and goes when it is closed.
    pub fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.folder).doing("make a temporary file")
    }

    pub fn is_shallow(&self) -> bool {
        self.layout.git.as_ref().is_some_and(|git| git.common.join("shallow").exists())
    }

    pub fn has_commit(&self, id: &str) -> bool {
        let is_id = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id && run_git(self.git_command().args(["cat-file", "-t", id]), "look").is_ok_and(|kind| kind == "commit")
    }

    /// For a replica: takes in what [`pack`](Self::pack) made, and checks `base` out.
    pub fn catch_up(&self, pack: Option<File>, base: &str) -> Result<()> {
        if let Some(pack) = pack {
            run_git(self.git_command().args(["index-pack", "--stdin"]).stdin(pack), "take the repository in")?;
        }
        run_git(self.git_command().args(["checkout", "--quiet", "--force", "--detach", base]), "check the base out")?;
        run_git(self.git_command().args(["-c", "gc.autoDetach=false", "gc", "--auto", "--quiet"]), "tidy up").map(drop)
    }

    /// Points `branch` at the one commit on `base` that a worker has made.
    pub fn receive_commit(&self, pack: &[u8], branch: &str, base: &str, commit: &str) -> Result<()> {
        const ACTION: &str = "take the task's commit in";
        let pack = super::file_holding(pack, &self.folder).doing(ACTION)?;
        let _held = self.lock()?;
        run_git(self.git_command().args(["unpack-objects", "-q", "--strict"]).stdin(pack), ACTION)?;
        let parents = || run_git(self.git_command().args(["rev-parse", &format!("{commit}^@")]), ACTION);
        if !self.has_commit(commit) || parents()? != base {
            return Err(EngineError::Refused("the worker's commit is not one commit on the task's base".to_owned()));
        }
        run_git(self.git_command().args(["update-ref", &format!("refs/heads/{branch}"), commit]), ACTION).map(drop)
    }

    /// For a replica: removes its sandboxes, its ledger, its store and its policy. The repository stays.
    pub fn forget(self) -> Result<()> {
        if !Locations::is_replica(self.root()) {
            return Err(EngineError::Refused(format!("{} is no replica", self.root().display())));
        }
        self.try_sandboxes()?.iter().try_for_each(|sandbox| sandbox.remove_for_good())?;
        let [branches, logs] = [".git/refs/heads", ".git/logs"].map(|path| self.root().join(path));
        let folders = [self.folder.clone(), self.repository_folder.clone(), branches, logs];
        drop(self);
        Ok(folders.iter().try_for_each(|folder| remove_tree(folder))?)
    }

    /// What the original has to be told, after the event numbered `seq`.
    pub fn news_after(&self, seq: i64) -> Result<Excerpt> {
        Ok(self.ledger()?.excerpt_after(seq)?)
    }

    /// What a replica has to be told of a task: the rulings, and for a new one what earlier workers have seen.
    pub fn history_of(&self, task: &str, is_new: bool) -> Result<Excerpt> {
        let mut history = self.ledger()?.excerpt_of(&sandbox_name(task), if is_new { &BEQUEATHED } else { &[] })?;
        history.escalations.retain(|escalation| is_new || escalation.ruling.is_some());
        Ok(history)
    }

    /// Has `record` add what a worker may say of `news`, then tells a person of whatever has begun to wait.
    pub fn take_news<E: From<EngineError>>(
        &self,
        mut news: Excerpt,
        record: impl FnOnce(&Excerpt) -> Result<(), E>,
    ) -> Result<(), E> {
        news.events.retain(|(event, _)| REPORTED.contains(&event.kind.as_str()));
        news.escalations.retain(|it| it.ruling.is_none() && !matches!(it.state, State::Approved | State::Rejected));
        let mut unheard = Vec::new();
        for escalation in news.escalations.iter().filter(|it| it.state == State::Waiting) {
            let known = self.ledger()?.escalation(&escalation.id).map_err(EngineError::from)?;
            unheard.extend(known.is_none_or(|known| known.asked.is_none()).then_some(escalation));
        }
        record(&news)?;
        Ok(unheard.into_iter().try_for_each(|escalation| self.notify(escalation))?)
    }

    /// The digests that this stored JSON spells out.
    pub fn contents_named_by(&self, document: &Digest) -> Result<BTreeSet<Digest>> {
        Ok(digests_in(&self.store.read(document)?).collect())
    }
}
