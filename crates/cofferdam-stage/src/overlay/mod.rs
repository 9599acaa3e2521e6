//! A stage: the upper folders of a workspace's overlays, and what is known about the paths in them.
//!
//! All in an upper folder is untrusted input. It is walked by descriptor, no link is followed and no FIFO is opened.

mod artefacts;
mod bases;
mod impose;
mod mirror;
mod record;
mod seal;
mod stage;
mod tidy;
mod upper;

pub use artefacts::{Artefacts, Inventory};
pub(crate) use artefacts::{Delivery, Parcel};
pub use mirror::{HostEdit, Mirror};
pub use seal::{Ground, Sealed};
pub use stage::{Activity, Stage, StageLock};
pub(crate) use upper::{MARK_PREFIX, OPAQUE, is_opaque, is_whiteout};
