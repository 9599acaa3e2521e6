use cofferdam_core::RepoPath;
use cofferdam_shell::{Form, Word};

const TEMPORARY: [&str; 5] = ["/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/var/folders"];

/// Where an action takes place. Every path is absolute, and has no link in it.
#[derive(Clone, Debug)]
pub struct Site {
    pub workspace: String,
    pub folder: String,
    pub home: String,
    /// Cofferdam's own policy and state.
    pub own: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Zone {
    Workspace(RepoPath),
    /// Below a folder for temporary files.
    Temporary,
    Outside,
}

impl Site {
    pub(super) fn zone(&self, path: &str) -> Zone {
        if let Some(rest) = below(path, &self.workspace) {
            return Zone::Workspace(rest.into());
        }
        let is_kept = |kept: &String| below(path, kept).is_some() || below(kept, path).is_some();
        let is_temporary = TEMPORARY.iter().any(|folder| below(path, folder).is_some_and(|rest| !rest.is_empty()));
        let mut kept = [&self.home, &self.workspace].into_iter().chain(&self.own);
        if is_temporary && !kept.any(is_kept) { Zone::Temporary } else { Zone::Outside }
    }

    /// As a person would write it.
    pub(super) fn short(&self, path: &str) -> String {
        match (below(path, &self.workspace), below(path, &self.home)) {
            (Some(rest), _) if !rest.is_empty() => rest.to_owned(),
            (_, Some(rest)) => format!("~/{rest}"),
            _ => path.to_owned(),
        }
    }
}

/// The rest of `path`, if it is `folder` or lies below it.
pub(super) fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// The part of a resolved path that is spelt out, and the names after that, which are wildcards or unknown.
pub(super) fn split_fixed(path: &Word) -> (&str, &str) {
    let wildcard = path.known_part().find(['*', '?', '[']).filter(|_| path.form != Form::Literal);
    let Some(open) = wildcard.or(path.unknown_at) else { return (&path.text, "") };
    match path.text[..open].rfind('/') {
        Some(slash) => (&path.text[..slash.max(1)], &path.text[slash + 1..]),
        None => ("", &path.text),
    }
}

/// Whether `path`, which may be a glob, is `other` or a folder above it.
pub(super) fn covers(path: &Word, other: &str) -> bool {
    let mut folders = other.match_indices('/').map(|(at, _)| &other[..at]).chain([other]);
    below(other, &path.text).is_some() || (path.form != Form::Literal && folders.any(|folder| glob(&path.text, folder)))
}

/// The matcher backtracks, and a command's globs are not trusted, so an absurd one is taken to match.
pub(super) fn glob(pattern: &str, path: &str) -> bool {
    pattern.matches('{').count() > 8 || fast_glob::glob_match(pattern, path)
}
