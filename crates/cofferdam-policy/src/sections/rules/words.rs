//! Says what a rule asks for, to someone who has not read the policy.

use super::{Located, Rule, RuleKind};

impl Rule {
    pub fn in_words(&self) -> String {
        let Some(kind) = &self.kind else { return format!("The built-in `{}` holds", self.id) };
        let licences = |list: &[Located]| list.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(", ");
        match kind {
            RuleKind::Companion { requires } => format!("A change here comes with {}", requires.join(" and ")),
            RuleKind::Dependency { allow, deny, licenses } => sentences([
                ("A new package needs", "approval"),
                ("Approved already:", &allow.join(", ")),
                ("Never:", &deny.join(", ")),
                ("Allowed licences:", &licences(licenses)),
            ]),
            RuleKind::Evidence { command } => format!("`{command}` passes on the final tree"),
            RuleKind::ForbidImport(keys) => {
                format!("Do not import {}", [&keys.to[..], &keys.packages].concat().join(", "))
            }
            RuleKind::Header { text, licenses } => sentences([
                ("A new file starts with:", text.as_deref().unwrap_or_default().trim()),
                ("Allowed licences:", &licences(licenses)),
            ]),
            RuleKind::Layers(keys) => {
                let reach = if keys.strict { "one step down" } else { "down" };
                format!("Imports only point {reach} this list: {}", keys.layers.join(", "))
            }
            RuleKind::Naming { files, symbols } => sentences([
                ("File names follow", files.as_ref().map_or("", |it| &it.text)),
                ("Symbols follow", symbols.as_ref().map_or("", |it| &it.text)),
            ]),
            RuleKind::NoCycles(_) => "No new import closes a cycle".into(),
            RuleKind::Owners => "A change needs a review by the file's owners".into(),
            RuleKind::Pattern { pattern, .. } => format!("Do not write `{}`", pattern.text.trim()),
            RuleKind::ProtectedPaths => "A change needs a person's approval".into(),
            RuleKind::PublicApi => "Exports stay, and their signatures hold".into(),
            RuleKind::RegressionTest { command, tests } => {
                format!("A fix comes with a test in {} that makes `{command}` fail without it", tests.join(" or "))
            }
            RuleKind::Scope => format!("Only {} may change", self.paths.join(", ")),
        }
    }
}

/// Leaves out each that has no ending.
fn sentences<const N: usize>(parts: [(&str, &str); N]) -> String {
    let whole =
        parts.iter().filter(|(_, ending)| !ending.is_empty()).map(|(start, ending)| format!("{start} {ending}"));
    whole.collect::<Vec<_>>().join(". ")
}
