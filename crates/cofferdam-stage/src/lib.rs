//! Seals staged writes and lands them whole.

mod classify;
mod collect;
mod copy;
pub mod document;
mod error;
mod folder;
pub mod git;
mod inverse;
mod landing;
mod layout;
mod merge;
mod overlay;
pub mod patch;
mod place;
mod plan;
mod remove;
mod staged;
mod start;
mod store;
mod times;
mod tree;

pub use classify::{Classifier, Edited, is_artefact_name, is_artefact_place};
pub use copy::copy_tree;
pub use error::{Result, StageError};
pub use folder::Folder;
pub use inverse::Inverse;
pub use landing::{Extras, Landed, Landing};
pub use layout::{GitDirs, Layout};
pub use overlay::{Activity, Artefacts, Ground, HostEdit, Inventory, Mirror, Sealed, Stage, StageLock};
pub use plan::{Destination, Plan};
pub use remove::remove_tree;
pub use staged::{Base, Staged};
pub use start::{Moment, Start};
pub use store::Store;
pub use times::WriteOrder;
pub use tree::{Identity, Tree};
