//! Tells ordinary paths from ignored ones and from artefacts.

use std::collections::HashMap;

use cofferdam_core::{Change, Entry, RepoPath};
use rustix::fs::FileType;

use crate::error::Doing;
use crate::folder::DEEPEST;
use crate::git::{Ignores, ReadFile, Tracked};
use crate::{Layout, Result, Store, Tree};

/// Only tools make these, so they are artefacts also where there is no git to ignore them.
const TOOL_FOLDERS: [&str; 24] = [
    ".angular",
    ".dart_tool",
    ".eggs",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".venv",
    ".vite",
    ".zig-cache",
    "__pycache__",
    "bower_components",
    "htmlcov",
    "node_modules",
];
/// The tools that make these put a `.gitignore` of `*` in them, so projects often don't list them.
const SELF_IGNORING: [&str; 7] =
    [".hypothesis", ".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox", ".venv"];
const BUILD_FOLDERS: [&str; 10] =
    [".build", "_build", "build", "coverage", "dist", "obj", "out", "target", "venv", "zig-out"];

/// Whether this is the name of a known build or package folder. What is in it is an artefact if git ignores it.
pub fn is_artefact_name(name: &[u8]) -> bool {
    is_tool_folder(name) || BUILD_FOLDERS.iter().any(|known| known.as_bytes() == name)
}

/// Whether `path` is an artefact if it is ignored. `is_listed` is for those that the policy adds.
pub fn is_artefact_place(path: &RepoPath, is_listed: impl Fn(&RepoPath) -> bool) -> bool {
    path.components().any(is_artefact_name) || is_listed(path)
}

fn is_tool_folder(name: &[u8]) -> bool {
    TOOL_FOLDERS.iter().any(|known| known.as_bytes() == name) || name.ends_with(b".egg-info")
}

/// What some paths are to hold. `None` is a deletion.
pub type Edited<'a> = HashMap<&'a RepoPath, Option<&'a Entry>>;

/// A change can neither hide a file with its own ignore rules, nor slip one in by dropping a rule.
pub struct Classifier<'a> {
    layout: &'a Layout,
    before: Ignores<'a>,
    after: Ignores<'a>,
    tracked: Tracked<'a>,
}

impl<'a> Classifier<'a> {
    pub(crate) fn new(layout: &'a Layout, before: ReadFile<'a>, after: ReadFile<'a>) -> Self {
        let (before, after) = (Ignores::new(layout, before), Ignores::new(layout, after));
        Self { layout, before, after, tracked: Tracked::new(layout) }
    }

    /// For a tree whose ignore rules stay as they are.
    pub fn of(layout: &'a Layout, tree: &'a Tree) -> Self {
        Self::new(layout, Box::new(|path| tree.read(path)), Box::new(|path| tree.read(path)))
    }

    /// For a tree with these edits, which may be to its ignore rules.
    pub fn of_edited(layout: &'a Layout, tree: &'a Tree, store: &'a Store, edited: &'a Edited<'a>) -> Self {
        let after = |path: &RepoPath| edited.get(path).map_or_else(|| tree.read(path), |entry| content(*entry, store));
        Self::new(layout, Box::new(|path| tree.read(path)), Box::new(after))
    }

    pub fn is_ignored(&mut self, path: &RepoPath, is_folder: bool) -> Result<bool> {
        if self.layout.git.is_none() && path.components().any(is_tool_folder) {
            return Ok(true);
        }
        Ok(path.components().next() != Some(b"..")
            && (self.before.is_ignored(path, is_folder)? || self.is_in_self_ignoring_folder(path)?)
            && self.after.is_ignored(path, is_folder)?
            && !self.tracked.holds(path)?)
    }

    fn is_in_self_ignoring_folder(&mut self, path: &RepoPath) -> Result<bool> {
        let is_known = |folder: &RepoPath| SELF_IGNORING.iter().any(|name| name.as_bytes() == folder.name());
        let Some(folder) = path.ancestors().find(is_known) else { return Ok(false) };
        Ok(!self.after.is_ignored(&folder, true)? && self.after.is_ignored(&folder.join(".gitignore"), false)?)
    }

    /// Adds the files below `folder` that git ignored before the change and would add after it.
    fn uncover(&mut self, folder: &RepoPath, tree: &Tree, found: &mut Vec<RepoPath>) -> Result<()> {
        let Some(listing) = tree.folder(folder)?.filter(|_| folder.components().count() < DEEPEST) else {
            return Ok(());
        };
        for (name, kind) in listing.list().doing("list", folder)? {
            let path = folder.join(&name);
            if name == b".git" || self.after.is_ignored(&path, kind.is_dir())? {
                continue;
            }
            if kind.is_dir() {
                self.uncover(&path, tree, found)?;
            } else if matches!(kind, FileType::RegularFile | FileType::Symlink)
                && self.before.is_ignored(&path, false)?
                && !self.tracked.holds(&path)?
            {
                found.push(path);
            }
        }
        Ok(())
    }
}

/// The files that `edits` leave alone but make trackable, as new files. They may have landed unjudged while ignored.
pub(crate) fn newly_trackable(edits: &[Change], layout: &Layout, tree: &Tree, store: &Store) -> Result<Vec<Change>> {
    let rules = |entry: &Option<Entry>| content(entry.as_ref(), store).map(Option::unwrap_or_default);
    let mut folders = Vec::new();
    for edit in edits {
        let folder = match edit.path.name() {
            b".gitignore" => edit.path.parent().unwrap_or_default(),
            b"exclude" if crate::git::is_internal(&edit.path, layout) => RepoPath::root(),
            _ => continue,
        };
        if may_uncover(&rules(&edit.before)?, &rules(&edit.after)?) {
            folders.push(folder);
        }
    }
    if folders.is_empty() {
        return Ok(Vec::new());
    }

    let edited: Edited<'_> = edits.iter().map(|edit| (&edit.path, edit.after.as_ref())).collect();
    let mut classifier = Classifier::of_edited(layout, tree, store, &edited);
    let mut paths = Vec::new();
    folders.iter().try_for_each(|folder| classifier.uncover(folder, tree, &mut paths))?;
    paths.sort();
    paths.dedup();
    let as_new =
        |path: RepoPath| Ok(tree.capture(&path, store)?.map(|(entry, _)| Change::new(path, None, Some(entry))));
    paths.into_iter().filter(|path| !edited.contains_key(path)).map(as_new).filter_map(Result::transpose).collect()
}

fn content(entry: Option<&Entry>, store: &Store) -> Result<Option<Vec<u8>>> {
    entry.and_then(Entry::digest).map(|digest| store.read(digest)).transpose()
}

/// Adding plain patterns only ever ignores more, which is the usual edit and needs no walk.
fn may_uncover(before: &[u8], after: &[u8]) -> bool {
    let lines = |text| bstr::ByteSlice::lines(text).filter(|line: &&[u8]| !line.is_empty());
    let mut kept = lines(before).peekable();
    let adds_exception = lines(after).any(|line| kept.next_if_eq(&line).is_none() && line.starts_with(b"!"));
    adds_exception || kept.next().is_some()
}
