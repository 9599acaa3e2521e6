use crate::{Entry, RepoPath};

/// A command on one exact tree. How it ended there is evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    pub command: String,
    /// A fix has been taken out of the tree, to see that its test notices.
    pub should_fail: bool,
    /// The tree is the one that [`Facts`](crate::Facts) shows, with these paths replaced. `None` removes one.
    pub files: Vec<(RepoPath, Option<Entry>)>,
}
