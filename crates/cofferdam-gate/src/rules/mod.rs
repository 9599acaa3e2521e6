//! One file for each rule: what it catches, what it says, and how it decides.

pub(crate) mod conflict_markers;
pub(crate) mod git_config;
pub(crate) mod license_header;
pub(crate) mod mass_deletion;
pub(crate) mod merge_conflict;
mod placeholder;
pub(crate) mod protected_paths;
pub(crate) mod scope;
pub(crate) mod secrets;
pub(crate) mod syntax;
mod template;
pub(crate) mod test_integrity;
pub(crate) mod truncation;

use cofferdam_core::Decision::{Block, Escalate};
use cofferdam_core::{Change, Decision, Finding};
use cofferdam_policy::{At, BuiltIn};

use crate::diff::Diff;
use crate::error::Result;
use crate::subject::Subject;

/// The built-ins that a policy can tune. One that names a cause comes before `syntax`, the symptom.
pub(crate) const BUILT_IN: &[(BuiltIn, Judge)] = &[
    built_in(conflict_markers::ID, Block, Judge::File(conflict_markers::check)),
    built_in(truncation::ID, Block, Judge::File(truncation::check)),
    built_in(syntax::ID, Block, Judge::File(syntax::check)),
    built_in(secrets::ID, Block, Judge::EveryVersion(secrets::check)),
    built_in(license_header::ID, Block, Judge::File(license_header::check)),
    built_in(scope::ID, Block, Judge::Gate),
    built_in(protected_paths::ID, Escalate, Judge::Gate),
    built_in(test_integrity::ID, Escalate, Judge::Handover(test_integrity::check)),
];

type CheckFile = fn(&Subject<'_>) -> Result<Vec<Finding>>;
/// Whether the rule is in force where this change is.
pub(crate) type Applies<'a> = &'a dyn Fn(&Change) -> bool;

/// What a built-in is shown.
#[derive(Clone, Copy)]
pub(crate) enum Judge {
    /// Each changed file: in the working tree, and again as the commits leave it.
    File(CheckFile),
    /// The same, and as each commit has it, for what no later commit can repair.
    EveryVersion(CheckFile),
    /// The change as a whole, once. It has to hold only when the work leaves the agent.
    Handover(for<'d> fn(&'d Diff<'d>, Applies<'_>) -> Result<Vec<Finding>>),
    /// The gate calls it by name, since it needs what only the gate has, such as `--scope`.
    Gate,
}

/// `decision` is the strictest that it gives: a project needs trust to ask for a milder one.
const fn built_in(id: &'static str, decision: Decision, judge: Judge) -> (BuiltIn, Judge) {
    let at = if matches!(judge, Judge::Handover(_)) { At::Handover } else { At::Write };
    (BuiltIn { id, decision, at }, judge)
}
