//! Seals staged writes and lands them whole.

mod error;
mod folder;
pub mod git;
mod layout;
#[allow(dead_code)]
mod merge;
pub mod patch;
mod staged;
mod store;
mod tree;

pub use error::{Result, StageError};
pub use folder::Folder;
pub use layout::{GitDirs, Layout};
pub use staged::{Base, Staged};
pub use store::Store;
pub use tree::{Identity, Tree};
