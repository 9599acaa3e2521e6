//! A link into a private cache works inside the sandbox and dangles on the host, which is hard to diagnose.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cofferdam_core::{RepoPath, count};
use cofferdam_stage::Inventory;

use crate::bed::Bed;
use crate::{Result, Workspace, confinement};

pub(super) fn into_private_folders(workspace: &Workspace, bed: &Bed, landed: &Inventory) -> Result<Option<String>> {
    if landed.links.is_empty() {
        return Ok(None);
    }
    let roots = workspace.layout.roots();
    let mut private = confinement::caches(&workspace.locations, &workspace.policy()?.sandbox, &roots);
    private.extend(["/tmp", "/var/tmp"].map(PathBuf::from));
    let leads_to = |link: &RepoPath, target: &RepoPath| match target.as_bytes() {
        absolute @ [b'/', ..] => Path::new(OsStr::from_bytes(absolute)).to_owned(),
        _ => workspace.layout.absolute(&link.parent().unwrap_or_default().join(target)),
    };
    let is_private =
        |path: &Path| !path.starts_with(workspace.root()) && private.iter().any(|folder| path.starts_with(folder));
    let mut dangling = landed
        .links
        .iter()
        .filter(|(link, target)| is_private(&leads_to(link, target)) && !bed.layout.absolute(link).exists());
    Ok(dangling.next().map(|(link, target)| {
        let others = match dangling.count() {
            0 => String::new(),
            more => format!(" (and {})", count(more as u64, "other link")),
        };
        format!("{link}{others} links to {target}, in a cache that is private to the sandbox: it works inside, and dangles outside")
    }))
}
