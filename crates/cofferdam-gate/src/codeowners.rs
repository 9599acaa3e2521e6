//! CODEOWNERS, as GitHub reads it.

use cofferdam_code::decode;
use cofferdam_core::{Decision, Finding, RepoPath};
use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::GateError;
use crate::diff::Diff;
use crate::error::Result;
use crate::tree::Tree;

/// The first that exists is the only one read.
pub(crate) const PLACES: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

pub(crate) struct CodeOwners {
    globs: GlobSet,
    /// For each glob, in the order of the file.
    owners: Vec<Vec<String>>,
}

impl CodeOwners {
    pub fn before(diff: &Diff<'_>) -> Result<Self> {
        let tree = Tree::before(diff);
        let content = PLACES.iter().find_map(|&place| tree.file(&place.into()).transpose()).transpose()?;
        Self::parse(&decode(&content.unwrap_or_default()))
    }

    /// Names the owners of each escalation's path.
    pub fn assign(findings: &mut [Finding], diff: &Diff<'_>) -> Result<()> {
        if findings.is_empty() {
            return Ok(());
        }
        let file = Self::before(diff)?;
        for finding in findings.iter_mut().filter(|finding| finding.decision == Decision::Escalate) {
            finding.owners.extend(finding.path.iter().flat_map(|path| file.of(path)).cloned());
        }
        Ok(())
    }

    /// A line that is not valid is skipped.
    fn parse(text: &str) -> Result<Self> {
        let (mut set, mut owners) = (GlobSetBuilder::new(), Vec::new());
        for line in text.split(['\n', '\r']).map(|line| line.replace("\\ ", "\0")) {
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let Some(pattern) = words.next().filter(|pattern| !pattern.starts_with('!')) else { continue };
            let named: Vec<String> = words.map(str::to_owned).collect();
            for glob in globs(&pattern.replace('\0', " ")).iter().filter(|_| named.iter().all(|it| it.contains('@'))) {
                if let Ok(glob) = GlobBuilder::new(glob).literal_separator(true).build() {
                    set.add(glob);
                    owners.push(named.clone());
                }
            }
        }
        let globs =
            set.build().map_err(|cause| GateError::Glob { glob: "CODEOWNERS".into(), cause: cause.to_string() })?;
        Ok(Self { globs, owners })
    }

    /// The last match wins, even if it names nobody.
    pub fn of(&self, path: &RepoPath) -> &[String] {
        let last = self.globs.matches_candidate(&Candidate::from_bytes(path.as_bytes())).into_iter().max();
        last.map_or(&[], |line| &self.owners[line])
    }
}

/// As in `.gitignore`, except that brackets are plain text and `docs/*` stops at the files directly in `docs`.
fn globs(pattern: &str) -> Vec<String> {
    let escape = |c: char| if "[]{}".contains(c) { format!("[{c}]") } else { c.to_string() };
    let body: String = pattern.trim_matches('/').replace("\\[", "[").replace("\\]", "]").chars().map(escape).collect();
    let is_anchored = pattern.trim_end_matches('/').contains('/');
    let glob = if is_anchored { body } else { format!("**/{body}") };
    match pattern {
        "/" => vec!["**".into()],
        _ if pattern.ends_with('/') => vec![format!("{glob}/**")],
        _ if pattern.ends_with("/*") => vec![glob],
        _ => vec![format!("{glob}/**"), glob],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_follow_githubs_rules() {
        let text = "* @all\n*.js @js # web\n/docs/* @docs\rapps/ @apps\r\n/apps/free\n**/logs @logs\n/a\\ b/[id]/ x@y.test\n!c @no\n/d nobody";
        let file = CodeOwners::parse(text).unwrap();
        for (path, owners) in [
            ("lib/a.js", "@js"),
            ("docs/a.md", "@docs"),
            ("docs/deep/a.md", "@all"),
            ("x/docs/a.md", "@all"),
            ("x/apps/a.js", "@apps"),
            ("apps/free/a", ""),
            ("x/logs/y/z", "@logs"),
            ("a b/[id]/page", "x@y.test"),
            ("c", "@all"),
            ("d", "@all"),
            ("A.JS", "@all"),
        ] {
            assert_eq!(file.of(&path.into()).join(" "), owners, "{path}");
        }
    }
}
