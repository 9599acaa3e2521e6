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

use cofferdam_core::Finding;

use crate::error::Result;
use crate::subject::Subject;

type Check = fn(&Subject<'_>) -> Result<Vec<Finding>>;

/// The rules about what a file holds, but for `secrets`. One that names a cause comes before `syntax`, the symptom.
pub(crate) const CONTENT_RULES: [(&str, Check); 4] = [
    (conflict_markers::ID, conflict_markers::check),
    (truncation::ID, truncation::check),
    (syntax::ID, syntax::check),
    (license_header::ID, license_header::check),
];
