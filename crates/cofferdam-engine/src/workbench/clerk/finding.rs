//! Listing and searching, inside the sandbox.

use std::fs;
use std::path::Path;

use cofferdam_core::RepoPath;
use cofferdam_stage::git::trackable_files;
use cofferdam_stage::{Layout, Tree};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, Failure, real};

const LARGEST_SEARCHED: i64 = 16 << 20;
const LONGEST_LINE: usize = 400;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Match {
    #[schema(value_type = String)]
    pub path: RepoPath,
    /// Counted from 1.
    pub line: u64,
    /// Cut if it is long.
    pub text: String,
}

pub(super) fn workspace() -> Answer<(Layout, Tree)> {
    let layout = Layout::discover(Path::new(".")).map_err(Failure::unfit)?;
    let tree = Tree::open(&layout).map_err(Failure::unfit)?;
    Ok((layout, tree))
}

pub(super) fn list(path: &str) -> Answer<Vec<RepoPath>> {
    let ((layout, tree), real) = (workspace()?, real(path).map_err(Failure::about(path))?);
    if !real.starts_with(&layout.root) {
        return Err(Failure::Unfit(format!("{path} is outside the workspace")));
    }
    match fs::metadata(&real).map_err(Failure::about(path))?.is_dir() {
        true => trackable_files(&layout, &tree, &layout.relative(&real)).map_err(Failure::unfit),
        false => Ok(vec![layout.relative(&real)]),
    }
}

/// Links, and files that are binary, huge or unreadable, hold no match.
pub(super) fn search(pattern: &str, files: &[RepoPath], skip: usize, limit: usize) -> Answer<Vec<Match>> {
    let unfit = |error: regex::Error| {
        let error = error.to_string();
        Failure::Unfit(format!("the pattern is no regular expression: {}", error.lines().last().unwrap_or_default()))
    };
    let (pattern, (_, tree)) = (Regex::new(pattern).map_err(unfit)?, workspace()?);
    let text_of = |path: &RepoPath| {
        tree.stat(path).ok()?.filter(|stat| stat.st_size <= LARGEST_SEARCHED)?;
        tree.read(path).ok()?.filter(|content| !content.contains(&0))
    };
    let (mut matches, mut seen) = (Vec::new(), 0);
    for (path, content) in files.iter().filter_map(|path| Some((path, text_of(path)?))) {
        let lines = content.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line));
        let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        for (line, text) in (1..).zip(lines).filter(|(_, text)| pattern.is_match(text)) {
            if matches.len() == limit {
                return Ok(matches);
            }
            seen += 1;
            if seen > skip {
                let text = String::from_utf8_lossy(text).chars().take(LONGEST_LINE).collect();
                matches.push(Match { path: path.clone(), line, text });
            }
        }
    }
    Ok(matches)
}
