//! The current branch and the remotes, from a few small files.

use bstr::ByteSlice;
use cofferdam_core::Branches;

use super::settings::{Settings, read_file};
use crate::{GitDirs, Result};

pub(super) fn read(git: &GitDirs) -> Result<Branches> {
    let branch_in = |file: std::path::PathBuf, prefix: &str| -> Result<Option<String>> {
        let text = read_file(&file)?.unwrap_or_default();
        Ok(text.trim().strip_prefix(prefix.as_bytes()).map(|name| name.to_str_lossy().into_owned()))
    };
    let remotes = Settings::load(Some(git))?.remotes();
    let mut defaults = Vec::new();
    for (name, _) in &remotes {
        let refs = format!("refs/remotes/{name}/");
        defaults.extend(branch_in(git.common.join(&refs).join("HEAD"), &format!("ref: {refs}"))?);
    }
    Ok(Branches { current: branch_in(git.own.join("HEAD"), "ref: refs/heads/")?, defaults, remotes })
}
