//! Learns a first policy from what the code base does today.

mod codebase;
mod commands;
mod conventions;
mod cycles;
mod dependency_cruiser;
mod draft;
mod import_linter;
mod layers;
mod regex_globs;
mod review;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use cofferdam_policy::ProjectPolicy;
use serde::Serialize;

use self::codebase::Codebase;
use self::draft::{Draft, Imported, comment};
use crate::error::Doing;
use crate::{Result, Workspace};

const PREFACE: &str = "Learned by `cofferdam init`, and yours to edit. Only what a change introduces counts. \
    A rule with `decision = \"observe\"` is a guess that only records: remove that line to enforce it.";
const MOST_PACKAGES_NAMED: usize = 12;

/// A policy that has not been written yet.
#[derive(Debug, Serialize)]
pub struct DraftPolicy {
    /// The content of `cofferdam.toml`.
    pub policy: String,
    pub rules: Vec<String>,
    pub packages: Vec<String>,
    /// Other tools' rules that have no equal here, each with the reason.
    pub not_imported: Vec<String>,
}

impl Workspace {
    pub fn propose_policy(&self) -> Result<DraftPolicy> {
        let code = Codebase::read(self)?;
        let mut imported = Imported::default();
        import_linter::import(&code, &mut imported)?;
        dependency_cruiser::import(&code, &mut imported)?;
        let Imported { mut drafts, refused } = imported;
        // What the team has written down beats a guess.
        let learned = [layers::learn(&code)?, cycles::learn(&code)].concat();
        let learned: Vec<_> =
            learned.into_iter().filter(|guess| drafts.iter().all(|it| it.kind != guess.kind)).collect();
        drafts.extend([learned, conventions::learn(&code)?, review::learn(&code)?, commands::learn(&code)?].concat());
        Draft::make_ids_distinct(&mut drafts);

        let packages = code.packages();
        let mut policy = comment(PREFACE) + &list_packages(&packages) + "version = 1\n";
        policy.extend(drafts.iter().map(|draft| format!("\n{draft}")));
        if !refused.is_empty() {
            policy.push('\n');
            policy.extend(refused.iter().map(|refusal| comment(&format!("Not imported: {refusal}"))));
        }
        self.load_policy(ProjectPolicy::Given(Some(policy.clone().into_bytes())))?;
        Ok(DraftPolicy {
            policy,
            rules: drafts.into_iter().map(|draft| draft.id).collect(),
            packages,
            not_imported: refused,
        })
    }

    pub fn policy_file(&self) -> PathBuf {
        self.root().join("cofferdam.toml")
    }

    /// Never replaces a policy that is there.
    pub fn write_policy(&self, proposal: &DraftPolicy) -> Result<()> {
        let written = File::create_new(self.policy_file()).and_then(|mut it| it.write_all(proposal.policy.as_bytes()));
        written.doing("write cofferdam.toml")
    }
}

fn list_packages(packages: &[String]) -> String {
    match packages.len() {
        0 | 1 => String::new(),
        2..=MOST_PACKAGES_NAMED => comment(&format!("Packages: {}.", packages.join(", "))),
        many => comment(&format!("{many} packages, among them {}.", packages[..3].join(", "))),
    }
}
