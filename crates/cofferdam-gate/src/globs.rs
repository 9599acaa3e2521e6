use cofferdam_core::RepoPath;
use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::GateError;

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Globs that start at the workspace root. `*` stays within one folder, and a folder's name covers what is below it.
#[derive(Clone, Debug)]
pub struct Globs {
    /// Most globs only name a folder or a file, and need no compiling.
    prefixes: Vec<RepoPath>,
    patterns: GlobSet,
}

impl Globs {
    /// As in a .gitignore, a bare name counts in any folder.
    pub fn anywhere(globs: &[String]) -> Result<Self, GateError> {
        let spread =
            |glob: &String| if glob.trim_end_matches('/').contains('/') { glob.clone() } else { format!("**/{glob}") };
        Self::new(&globs.iter().map(spread).collect::<Vec<_>>())
    }

    pub fn new(globs: &[String]) -> Result<Self, GateError> {
        let mut prefixes = Vec::new();
        let mut patterns = GlobSetBuilder::new();
        for written in globs {
            let invalid = |cause: &dyn ToString| GateError::Glob { glob: written.clone(), cause: cause.to_string() };
            let names: Vec<_> = written.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
            if written.is_empty() || written.starts_with('!') || names.contains(&"..") {
                return Err(invalid(&"a glob starts at the workspace root, with no `!` or `..`"));
            }
            let glob = names.join("/");
            let folder = if glob == "**" { "" } else { glob.strip_suffix("/**").unwrap_or(&glob) };
            // Taken literally too, since a folder may well be called `[id]`.
            prefixes.push(folder.into());
            if !folder.contains(WILDCARDS) {
                continue;
            }
            let may_be_folder = written.ends_with('/') || names.last().is_some_and(|name| !name.contains('*'));
            for pattern in may_be_folder.then(|| format!("{glob}/**")).iter().chain([&glob]) {
                let compiled = GlobBuilder::new(pattern).literal_separator(true).build();
                patterns.add(compiled.map_err(|error| invalid(error.kind()))?);
            }
        }
        let patterns = patterns.build();
        let patterns = patterns.map_err(|cause| GateError::Glob { glob: globs.join(" "), cause: cause.to_string() })?;
        Ok(Self { prefixes, patterns })
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        self.prefixes.iter().any(|prefix| path.starts_with(prefix))
            || !self.patterns.is_empty() && self.patterns.is_match_candidate(&Candidate::from_bytes(path.as_bytes()))
    }

    /// False only if nothing below `folder` can match.
    pub fn may_match_below(&self, folder: &RepoPath) -> bool {
        let is_plain = |name: &&[u8]| !name.iter().any(|&byte| WILDCARDS.contains(&byte.into()));
        let agrees =
            |glob: &RepoPath| glob.components().take_while(is_plain).zip(folder.components()).all(|(a, b)| a == b);
        self.prefixes.iter().any(agrees)
    }

    /// Whether a glob spells out `folder` on the way to what it matches.
    pub(crate) fn lie_below(&self, folder: &RepoPath) -> bool {
        self.prefixes.iter().any(|prefix| prefix.starts_with(folder))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.prefixes.is_empty()
    }
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
pub(crate) fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let text = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    text.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}
