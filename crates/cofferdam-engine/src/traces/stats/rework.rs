//! What became of landings afterwards.

use std::collections::{HashMap, HashSet};

use cofferdam_core::{Digest, Entry, RepoPath};
use cofferdam_ledger::Landing;

use super::{Share, Stats};
use crate::Workspace;

/// A landing, cut down to the files that git would track.
pub(super) struct Landed {
    id: String,
    at: i64,
    undoes: Vec<String>,
    files: Vec<(RepoPath, Option<Digest>)>,
}

impl Landed {
    pub fn new(Landing { id, undoes, changes, .. }: Landing, at: i64) -> Self {
        let files = changes.into_iter().filter(|change| change.has_content() && !change.ignored);
        let files = files.filter(|change| !change.path.components().any(|name| name == b".git"));
        let files = files.map(|change| (change.path, change.after.as_ref().and_then(Entry::digest).copied())).collect();
        Self { id, at, undoes, files }
    }
}

impl Workspace {
    pub(super) fn measure_rework(&self, all: &[Landed], since: i64, stats: &mut Stats) {
        // Newest first, since an undo that is itself undone doesn't count.
        let mut undone = HashSet::new();
        for landing in all.iter().rev() {
            if !undone.contains(&landing.id) {
                undone.extend(&landing.undoes);
            }
        }
        let landings: Vec<&Landed> = all.iter().filter(|it| it.undoes.is_empty() && !it.files.is_empty()).collect();
        let share = |part: usize| Share::of(part as u64, landings.len() as u64);
        let undone = landings.iter().filter(|landing| undone.contains(&landing.id)).count();
        stats.landings_undone = Share::of(undone as u64, landings.len() as u64);
        stats.landings_reverted = self.replaced(&landings, since, is_revert).map(share).unwrap_or_default();
        stats.landings_fixed_later = self.replaced(&landings, since, is_fix).map(share).unwrap_or_default();
    }

    /// How many landings left a file exactly as a later commit of this sort found it. `None` without git.
    fn replaced(&self, landings: &[&Landed], since: i64, is_of_sort: fn(&str) -> bool) -> Option<usize> {
        let mut by_path: HashMap<&RepoPath, Vec<(&Landed, Digest)>> = HashMap::new();
        for &landing in landings {
            for (path, after) in &landing.files {
                by_path.entry(path).or_default().extend(after.map(|after| (landing, after)));
            }
        }
        let mut hit = HashSet::new();
        for replaced in self.replaced_by_commits(since, is_of_sort)? {
            let Some(versions) = by_path.get(&replaced.path) else { continue };
            let content = self.content_before(&replaced);
            let author = versions.iter().rfind(|(landing, after)| landing.at <= replaced.at && Some(*after) == content);
            hit.extend(author.map(|(landing, _)| &landing.id));
        }
        Some(hit.len())
    }
}

fn is_revert(subject: &str) -> bool {
    first_word(subject) == "revert"
}

fn is_fix(subject: &str) -> bool {
    ["fix", "fixes", "fixed", "fixup", "hotfix", "bugfix"].contains(&first_word(subject).as_str())
}

fn first_word(subject: &str) -> String {
    subject.chars().take_while(|character| character.is_alphabetic()).flat_map(char::to_lowercase).collect()
}
