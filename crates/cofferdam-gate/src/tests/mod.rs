//! The rules, driven through [`Gate`] with facts held in memory.

mod content;
mod git;
mod imports;
mod kinds;
mod paths;
mod secrets;

use std::collections::HashMap;

use cofferdam_core::{Change, ChangeSet, Commit, Digest, Entry, FactError, Facts, Finding, RepoPath, Trial};
use cofferdam_policy::Policy;

use crate::version::fingerprint;
use crate::{Gate, Occasion};

/// A path, before and after. `NONE` is no file, and `-> target` a link.
type Edit<'a> = (&'a str, &'a str, &'a str);
const NONE: &str = "<none>";

#[derive(Default)]
struct World {
    set: ChangeSet,
    policy: Policy,
    scope: Vec<String>,
    contents: HashMap<Digest, Vec<u8>>,
    /// The files that the change leaves alone.
    files: HashMap<RepoPath, String>,
    links: HashMap<RepoPath, RepoPath>,
    history: HashMap<RepoPath, Vec<Option<Entry>>>,
    hooks_folder: Option<RepoPath>,
}

impl World {
    fn with(edits: &[Edit<'_>]) -> Self {
        let mut world = Self::default();
        world.set.changes = world.changes(edits);
        world
    }

    fn entry(&mut self, text: &str) -> Option<Entry> {
        if let Some(target) = text.strip_prefix("-> ") {
            return Some(Entry::Link { target: target.into() });
        }
        let mut digest = Digest([0; 32]);
        digest.0[..8].copy_from_slice(&fingerprint(text).to_le_bytes());
        self.contents.insert(digest, text.into());
        (text != NONE).then_some(Entry::File { digest, size: text.len() as u64, mode: 0o644 })
    }

    fn changes(&mut self, edits: &[Edit<'_>]) -> Vec<Change> {
        edits.iter().map(|&(path, old, new)| Change::new(path.into(), self.entry(old), self.entry(new))).collect()
    }

    fn commit(mut self, edits: &[Edit<'_>]) -> Self {
        let (id, changes) = (format!("c{}", self.set.git.commits.len() + 1), self.changes(edits));
        self.set.git.commits.push(Commit { id, subject: "work".into(), body: String::new(), changes });
        self
    }

    fn knowing(mut self, path: &str, versions: &[&str]) -> Self {
        let versions = versions.iter().map(|text| self.entry(text)).collect();
        self.history.insert(path.into(), versions);
        self
    }

    fn ignoring(mut self, path: &str) -> Self {
        self.set.changes.iter_mut().for_each(|change| change.ignored |= change.path == path.into());
        self
    }

    fn findings_at(&self, occasion: Occasion) -> Vec<Finding> {
        Gate::new(&self.policy, &self.scope).unwrap().judge(&self.set, self, occasion).unwrap().findings
    }

    fn findings(&self) -> Vec<Finding> {
        self.findings_at(Occasion::Write)
    }

    /// Such as "block syntax, escalate truncation", and empty if nothing is found.
    fn verdict(&self) -> String {
        let words: Vec<_> = self.findings().iter().map(|it| format!("{} {}", it.decision, it.rule)).collect();
        words.join(", ")
    }
}

impl Facts for World {
    fn content(&self, digest: &Digest) -> Result<Vec<u8>, FactError> {
        self.contents.get(digest).cloned().ok_or_else(|| FactError::new("no such content"))
    }

    fn file(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, FactError> {
        Ok(self.files.get(path).cloned().map(String::into_bytes))
    }

    fn files(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, FactError> {
        Ok(self.files.keys().filter(|path| path.starts_with(folder)).cloned().collect())
    }

    fn trial_status(&self, _: &Trial) -> Result<Option<i32>, FactError> {
        Ok(None)
    }

    fn installed_license(&self, _: &RepoPath, _: &str) -> Result<Option<String>, FactError> {
        Ok(None)
    }

    fn link_target(&self, path: &RepoPath) -> Result<Option<RepoPath>, FactError> {
        Ok(self.links.get(path).cloned())
    }

    fn workspace_root(&self) -> RepoPath {
        "/home/dev/shop".into()
    }

    fn hooks_folder(&self) -> Result<Option<RepoPath>, FactError> {
        Ok(self.hooks_folder.clone())
    }

    fn known_versions(&self, path: &RepoPath, _: Option<&Entry>) -> Result<Vec<Option<Entry>>, FactError> {
        Ok(self.history.get(path).cloned().unwrap_or_default())
    }
}

#[track_caller]
fn assert_each(verdict: &str, edits: &[Edit<'_>]) {
    for &edit in edits {
        assert_eq!(World::with(&[edit]).verdict(), verdict, "{edit:?}");
    }
}

fn lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("value_{number} = {number}\n")).collect()
}

/// The same for the same length.
fn random(length: usize) -> String {
    let mut generator = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| generator.alphanumeric()).collect()
}

fn token() -> String {
    format!("ghp_{}", random(36))
}
