//! Tells a file that git merged from one that was edited, by merging it again.

use cofferdam_core::{Entry, RepoPath};
use gix::objs::Kind;

use super::{Activity, Checkout, MOST_HINTS, MOST_VERSIONS, spellings};
use crate::git::trees::Leaf;
use crate::{Result, merge};

const LARGEST: u64 = 128 << 10;

impl Checkout {
    /// Whether `after` is HEAD's version, with the latest edits of an old commit that git drew on merged in.
    pub fn is_clean_merge(&self, path: &RepoPath, after: &Entry) -> Result<bool> {
        let objects = &self.past.objects;
        let Activity { before: Some(before), after: head, merged: true, hints, .. } = &self.activity else {
            return Ok(false);
        };
        let leaf_in = |tree| objects.leaf_at(tree, path).ok().flatten();
        let is_small = matches!(after, Entry::File { size: ..=LARGEST, .. });
        let Some(ours) = leaf_in(objects.commit(*before)?.tree).filter(|_| is_small) else { return Ok(false) };
        // What is no file, or is missing from a partial clone, vouches for nothing.
        let content = |leaf: Leaf| objects.read(leaf.id, Kind::Blob).ok().filter(|it| it.len() as u64 <= LARGEST);
        let (Some(our_content), wanted) = (content(ours), spellings(after, objects)?) else { return Ok(false) };
        for source in self.foundations(head.iter().chain(hints.iter().take(MOST_HINTS)))? {
            let Some(theirs) = leaf_in(source.tree).filter(|&theirs| theirs != ours).and_then(content) else {
                continue;
            };
            let mut previous = None;
            let versions = self.lineage(source.id).filter_map(|commit| leaf_in(commit.tree));
            for base in versions.filter(|&leaf| previous.replace(leaf) != Some(leaf)).skip(1).take(MOST_VERSIONS) {
                if let Some(merged) = content(base).and_then(|base| merge::text(&base, &our_content, &theirs))
                    && wanted.contains(&Leaf { id: objects.id_of(Kind::Blob, &merged)?, ..ours })
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
