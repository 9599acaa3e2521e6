//! Which paths a section of a patch is about.

use bstr::ByteSlice;
use cofferdam_core::RepoPath;
use diffy::patch_set::FileOperation;

use super::draft::Draft;
use super::sections::Section;
use crate::{Result, StageError};

/// `None` stands for a file that is created, or deleted.
pub(super) struct Names {
    pub old: Option<RepoPath>,
    pub new: Option<RepoPath>,
}

impl Names {
    pub fn of(operation: &FileOperation<'_, [u8]>, section: &Section<'_>, draft: &Draft<'_>) -> Result<Self> {
        let (old, new) = match operation {
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                return Ok(Self { old: Some(checked(from)?), new: Some(checked(to)?) });
            }
            FileOperation::Create(name) => (None, Some(name.as_ref())),
            FileOperation::Delete(name) => (Some(name.as_ref()), None),
            FileOperation::Modify { original, modified } => (Some(original.as_ref()), Some(modified.as_ref())),
        };
        let prefixed = has_prefixes(old, new, section, draft)?;
        let path = |name: &[u8]| match name.split_once_str("/") {
            Some((prefix, rest)) if prefixed && !prefix.is_empty() => checked(rest),
            _ => checked(name),
        };
        let names = Self { old: old.map(path).transpose()?, new: new.map(path).transpose()? };
        if section.is_git() { Ok(names) } else { names.settle_plain(section, draft) }
    }

    /// A plain diff renames nothing, as in `x.orig` against `x`. `diff -N` dates a missing file at the epoch.
    fn settle_plain(self, section: &Section<'_>, draft: &Draft<'_>) -> Result<Self> {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return Ok(self) };
        let path = if draft.get(new)?.is_none() && draft.get(old)?.is_some() { old } else { new };
        let is_empty = |range: &str| section.text.lines().nth(2).is_some_and(|hunk| hunk.contains_str(range));
        let is_epoch = |line: &[u8]| line.contains_str("\t1970-01-01 ") || line.contains_str("\t1969-12-31 ");
        let created = is_empty(" -0,0 ") && draft.get(path)?.is_none();
        let deleted = is_empty(" +0,0 ") && section.header("+++ ").is_some_and(is_epoch);
        Ok(Self { old: (!created).then(|| path.clone()), new: (!deleted).then(|| path.clone()) })
    }
}

/// Whether the names start with a folder such as `a/` and `b/` that is no part of the path.
fn has_prefixes(old: Option<&[u8]>, new: Option<&[u8]>, section: &Section<'_>, draft: &Draft<'_>) -> Result<bool> {
    if let Some(both) = section.header("diff --git ") {
        return Ok(both.get(..both.len() / 2) != both.get(both.len() / 2 + 1..));
    }
    let first = |name: &[u8]| RepoPath::new(name.split_once_str("/").map_or(&[][..], |(first, _)| first));
    Ok(match (old.map(first), new.map(first)) {
        (Some(old), Some(new)) => old != new,
        (Some(only), None) | (None, Some(only)) => match only.as_bytes() {
            b"a" | b"b" => true,
            b"" | b"." | b".." => false,
            _ => !draft.get(&only)?.is_some_and(|entry| entry.is_folder()),
        },
        (None, None) => false,
    })
}

fn checked(name: &[u8]) -> Result<RepoPath> {
    let written = RepoPath::new(name);
    let path = written.components().filter(|&name| name != b".").fold(RepoPath::root(), |path, name| path.join(name));
    if name.starts_with(b"/") || path.components().any(|name| name == b"..") {
        return Err(StageError::Outside(written));
    }
    let in_git_folder = path.components().any(|name| name.eq_ignore_ascii_case(b".git"));
    if in_git_folder && !path.starts_with(&".git/hooks".into()) {
        return Err(StageError::unfit(&path, "is git's own state, which a patch cannot change"));
    }
    if path.is_root() || name.contains(&0) {
        return Err(StageError::unfit(&written, "is not a file's name"));
    }
    Ok(path)
}
