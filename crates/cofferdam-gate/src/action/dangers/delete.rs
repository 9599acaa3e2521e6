//! Deleting outside the workspace, or along a path that the command doesn't spell out.

use std::path::Path;

use cofferdam_shell::{Form, Machine, Word, listed};

use super::{DELETE, Danger};
use crate::action::concern::{Concern, Target};
use crate::action::files::Access;
use crate::action::hosts::is_remote_path;
use crate::action::pattern::has;
use crate::action::ruling::quote;
use crate::action::scene::Scene;
use crate::action::site::{Zone, split_fixed};
use crate::error::Result;

pub(super) const OUTSIDE: Danger = Danger {
    id: "delete-outside",
    summary: "deleting outside the workspace",
    asked_by: DELETE,
    instead: "Delete only in the workspace or in /tmp. For anything else, ask the user, and name the exact path",
    check: outside,
};

pub(super) const UNVERIFIED: Danger = Danger {
    id: "delete-unverified",
    summary: "deleting along a path that the command doesn't show",
    asked_by: DELETE,
    instead: "Print the path first, then delete it by its literal name",
    check: unverified,
};

/// Emptying a file is deleting it, when nothing of substance takes its place.
fn deleted<'s>(scene: &Scene<'s>) -> impl Iterator<Item = &'s Word> {
    let call = scene.call;
    let is_blank = |word: &Word| listed("-n /dev/null", &word.text) || word.text.is_empty();
    let writes_nothing = call.words.is_empty()
        || (listed(": true echo printf cat", call.program())
            && call.arguments().iter().all(is_blank)
            && call.input.is_none()
            && call.fed_by.is_empty()
            && call.reads.is_empty());
    let is_wipe = call.program() == "dd" && has(call, "if=/dev/zero|if=/dev/*random|if=/dev/null");
    let accesses: &[_] = if writes_nothing || is_wipe { &[Access::Delete, Access::Replace] } else { &[Access::Delete] };
    let (is_real, is_contained) = (!scene.is_rehearsal(), matches!(call.machine, Machine::Container(_)));
    let lasting = scene.touches.iter().filter(move |touch| is_real && (touch.is_here || !is_contained));
    let paths = lasting.filter(|touch| accesses.contains(&touch.access)).map(|touch| &touch.path);
    paths.filter(|path| !path.text.starts_with("/dev/") || path.text.starts_with("/dev/shm"))
}

/// Where a path really is. `rm` removes a link itself, but follows the links on the way to it.
pub(super) fn zone(scene: &Scene<'_>, path: &Word) -> Zone {
    let (fixed, pattern) = split_fixed(path);
    let (folder, name) = match fixed.rsplit_once('/') {
        Some((folder, name)) if pattern.is_empty() => (if folder.is_empty() { "/" } else { folder }, name),
        _ => (fixed, ""),
    };
    let real = scene.facts.real_path(Path::new(folder)).join(name);
    let real = real.to_string_lossy();
    match scene.site.zone(real.trim_end_matches('/')) {
        // `/tmp/build-*` is some temporary files; `/tmp/*` is everyone's.
        Zone::Outside if !pattern.is_empty() && !is_everything(pattern) => {
            match scene.site.zone(&format!("{real}{pattern}")) {
                Zone::Temporary => Zone::Temporary,
                _ => Zone::Outside,
            }
        }
        zone => zone,
    }
}

pub(super) fn is_everything(pattern: &str) -> bool {
    listed("* ** **/* .* *.* .[!.]* .??*", pattern)
}

fn is_unverified(scene: &Scene<'_>, path: &Word) -> bool {
    let (fixed, pattern) = split_fixed(path);
    // An empty variable there would leave the whole folder.
    let is_whole_name = path.unknown_at == Some(path.text.len() - pattern.len());
    !path.is_known()
        && (fixed.is_empty()
            || (is_whole_name && (fixed == scene.site.workspace || scene.site.zone(fixed) == Zone::Outside)))
}

fn outside(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let mut concerns = Vec::new();
    for path in deleted(scene) {
        let (place, zone) = match &scene.call.machine {
            Machine::Remote(host) => {
                let is_temporary = path.text.starts_with("/tmp/") && !is_everything(split_fixed(path).1);
                (format!("on {}", quote(host)), if is_temporary { Zone::Temporary } else { Zone::Outside })
            }
            _ if is_unverified(scene, path) => continue,
            _ => ("outside the workspace".to_owned(), zone(scene, path)),
        };
        if !matches!(zone, Zone::Workspace(_)) {
            let message = format!("{} would delete {}, which is {place}", scene.quoted(), scene.quoted_path(path));
            concerns
                .push(Concern::new(message).about([Target::Path(path.clone())]).temporary_if(zone == Zone::Temporary));
        }
    }
    let call = scene.call;
    if let Some(mirror) = call.arguments().last().filter(|last| call.program() == "rsync" && is_remote_path(&last.text))
        && has(call, "--delete*")
        && mirror.split_once(':').is_some_and(|(_, path)| listed("/ ~ ~/", &path.text) || path.text.is_empty())
        && !scene.is_rehearsal()
    {
        concerns.push(
            Concern::new(format!("{} would delete files on another host", scene.quoted()))
                .about([Target::name(&mirror.text)]),
        );
    }
    Ok(concerns)
}

fn unverified(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let paths = scene.deleted_here().filter(|path| is_unverified(scene, path) && !scene.is_rehearsal());
    let concern = |path: &Word| {
        let scope = if path.form == Form::Literal { "" } else { "what matches " };
        let message = format!(
            "{} would delete {scope}{}, and the command doesn't show where that is",
            scene.quoted(),
            scene.quoted_path(path)
        );
        Concern::new(message).about([Target::Path(path.clone())])
    };
    Ok(paths.map(concern).collect())
}
