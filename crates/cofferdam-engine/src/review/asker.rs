//! Whose refusals an agent may see, and ask an exception for.

use super::{Context, Escalation};
use crate::{EngineError, Result, Workspace};

/// Starts the name of each session of a wrapped harness.
pub(crate) const WRAPPED_SESSION: &str = "sandboxed-";

#[derive(Clone, Copy, Debug)]
pub enum Asker<'a> {
    /// A reviewer, or a process of the user's on the host.
    User,
    /// The client of this one sandbox.
    Sandbox(&'a str),
    /// Clients that share all sandboxes and sessions whose names start with this.
    Prefixed(&'a str),
    /// A harness in a sandbox, with that one's name if it writes to its stage.
    Wrapped(Option<&'a str>),
}

impl Asker<'_> {
    pub fn may_see(self, context: &Context) -> bool {
        match (self, context.session_or_sandbox()) {
            (Self::User, _) => true,
            (Self::Sandbox(name), owner) => owner == Some(name),
            (Self::Prefixed(prefix), owner) => owner.is_some_and(|owner| owner.starts_with(prefix)),
            (Self::Wrapped(Some(name)), _) if context.sandbox.as_deref() == Some(name) => true,
            (Self::Wrapped(name), Some(owner)) => name == Some(owner) || owner.starts_with(WRAPPED_SESSION),
            // The git relay does not know from which sandbox a push comes.
            (Self::Wrapped(_), None) => context.handover,
        }
    }
}

impl Workspace {
    /// To an agent, those of others don't exist.
    pub fn escalation_for(&self, asker: Asker<'_>, id: &str) -> Result<Escalation> {
        let found = Some(self.escalation(id)?).filter(|escalation| asker.may_see(&escalation.context));
        found.ok_or_else(|| EngineError::NoSuchEscalation(id.to_owned()))
    }
}
