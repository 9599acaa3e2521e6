//! Reads git repositories, and lands staged changes to them by meaning. Nothing here runs a program.

mod convert;
mod error;
mod history;
mod ignores;
mod index;
mod objects;
mod paths;
mod repository;
mod settings;
mod since;
#[cfg(test)]
mod tests;
mod tracked;
mod trees;

pub use error::GitError;
pub use ignores::Ignores;
pub use paths::{companions, is_internal, is_object};
pub use repository::Repository;
pub use since::Since;
pub use tracked::{StartIndex, Tracked};

/// Gives the content of a file, if there is one.
pub type ReadFile<'a> = Box<dyn Fn(&cofferdam_core::RepoPath) -> crate::Result<Option<Vec<u8>>> + 'a>;
