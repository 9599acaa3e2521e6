//! Reads the managed, user and project policy files, and merges them into one [`Policy`].
//!
//! Each section of a file has a module under `sections`, which holds its keys, its merged form and an `apply` that
//! tells a `Layer` whether each entry tightens or loosens. Scopes and trust follow from that alone.

mod choices;
mod error;
mod file;
mod hosts;
mod layer;
mod locations;
mod policy;
mod read;
mod schema;
mod sections;
#[cfg(test)]
mod tests;
mod tool_rule;
mod trust;
mod values;
mod write;

pub use choices::HostChoices;
pub use error::{PolicyError, Result};
pub use hosts::{Endpoint, Host, HostError, HostPattern, WEB_PORTS};
pub use layer::{Scope, Scoped};
pub use locations::{INHERITED_FILES, Locations, PROJECT_FILE, ProjectPolicy, Sources};
pub use policy::Policy;
pub use schema::schema;
pub use sections::auto::{AutoEntry, AutoList, AutoPolicy, BUILT_IN_HARD_DENY, BUILT_IN_SOFT_DENY};
pub use sections::classifier::{Classifier, ClassifierApi};
pub use sections::credentials::{Credential, CredentialSource};
pub use sections::enforcement::Enforcement;
pub use sections::git::{GitPolicy, Remote};
pub use sections::hooks::{Hook, HookEvent, programs_file};
pub use sections::ledger::Retention;
pub use sections::network::NetworkPolicy;
pub use sections::permissions::Permissions;
pub use sections::rules::{At, BuiltIn, Catalogue, Example, Key, Kind, KindReader, Located, Rule, RuleKind, Table};
pub use sections::sandbox::SandboxPolicy;
pub use tool_rule::{Tool, ToolRule};
pub use trust::Untrusted;
pub use values::Glob;
