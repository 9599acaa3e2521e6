//! Reads git repositories, and lands staged changes to them by meaning. Nothing here runs a program.

mod branch;
mod branches;
mod census;
mod checkout;
mod checkouts;
mod convert;
mod error;
mod history;
mod ignores;
mod index;
mod land;
mod objects;
mod past;
mod paths;
mod pushed;
mod reflog;
mod refresh;
mod refs;
mod repository;
mod revisions;
mod settings;
mod since;
mod staged_objects;
#[cfg(test)]
mod tests;
mod trackable;
mod tracked;
mod trees;

pub use census::{Census, CensusTaker};
pub use error::GitError;
pub use ignores::Ignores;
pub use land::GitPlan;
pub(crate) use land::index::merge_indexes;
pub use paths::{companions, is_internal, is_object};
pub use pushed::Pushed;
pub use reflog::is_stash_list;
pub use refresh::StaleEntries;
pub use repository::Repository;
pub use revisions::Revisions;
pub use since::Since;
pub use trackable::{has_trackable_file, trackable_files};
pub use tracked::{StartIndex, Tracked};

/// Gives the content of a file, if there is one.
pub type ReadFile<'a> = Box<dyn Fn(&cofferdam_core::RepoPath) -> crate::Result<Option<Vec<u8>>> + 'a>;
