//! `merge-conflict`: the tree changed under a staged path, and the two don't merge.
//!
//! Landing would lose someone's edit, so no policy can soften this rule.

use cofferdam_core::{Conflict, Decision, Finding};

pub(crate) const ID: &str = "merge-conflict";

pub(crate) fn finding(conflict: &Conflict) -> Finding {
    let message = format!("{} {}", conflict.path, conflict.reason);
    let instead = "Look at what is there now, and make the change again on top of it";
    Finding { firm: true, path: Some(conflict.path.clone()), ..Finding::new(ID, Decision::Block, message, instead) }
}
