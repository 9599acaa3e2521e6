//! The words of cofferdam as types: paths, change sets, verdicts, and the facts that a judgement may ask for.
//!
//! Nothing here does I/O.

mod change;
mod describe;
mod digest;
mod disk;
mod edge;
mod encoding;
mod facts;
mod git;
mod path;
mod proposal;
mod registry;
mod surroundings;
mod text;
mod trial;
mod verdict;

pub use change::{Change, ChangeSet, Conflict, Entry};
pub use digest::Digest;
pub use disk::{Derive, Disk, Node};
pub use edge::EdgeKind;
pub use encoding::as_plain_text;
pub use facts::{FactError, Facts};
pub use git::{Commit, ConfigChange, GitChanges, RebaseCommand, RefMove, Tag};
pub use path::RepoPath;
pub use proposal::{Proposal, Proposed};
pub use surroundings::{Branches, Surroundings, Uncommitted};
pub use text::{count, one_of, printable};
pub use trial::Trial;
pub use verdict::{Action, CommandRun, Decision, Finding, Requirement, Verdict};
