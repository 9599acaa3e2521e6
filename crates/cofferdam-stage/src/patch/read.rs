use bstr::ByteSlice;
use cofferdam_core::{Change, Commit, Entry, RepoPath, as_plain_text, printable};
use diffy::patch_set::{FileMode, FilePatch, ParseOptions, PatchKind, PatchSet};

use super::draft::Draft;
use super::names::Names;
use super::sections::{self, Section};
use super::{binary, blob, text};
use crate::error::Doing;
use crate::{Result, StageError, Store, Tree};

pub struct Series {
    /// What it all adds up to.
    pub changes: Vec<Change>,
    /// Those that `git am` would make, oldest first, with no more of a message than the subject. A plain diff has none.
    pub commits: Vec<Commit>,
}

/// What a patch would do to the tree, sorted by path. Contents go to the store, and the tree is only read.
///
/// Takes git's format, plain unified diffs and mailed series. A submodule's move has no content here, and is left out.
pub fn read(patch: &[u8], tree: &Tree, store: &Store) -> Result<Vec<Change>> {
    Ok(read_series(patch, tree, store)?.changes)
}

/// As [`read`], with the steps on the way.
pub fn read_series(patch: &[u8], tree: &Tree, store: &Store) -> Result<Series> {
    let plain = as_plain_text(patch).ok_or_else(|| StageError::BadPatch("it is not valid UTF-16".into()))?;
    let has_crlf = sections::is_saved_with_crlf(&plain);
    let was_converted = has_crlf || !patch.ends_with(&plain);
    let mut text = if has_crlf { plain.replace("\r\n", "\n") } else { plain.into_owned() };
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    apply_all(&text, Draft::new(tree, store)).map_err(|error| match error {
        StageError::UnfitPatch { path, problem } if was_converted => {
            let hint = "the patch was saved with CRLF or as UTF-16, which may have altered it: use `git diff --output`";
            StageError::unfit(&path, format!("{problem}; {hint}"))
        }
        other => other,
    })
}

fn apply_all(text: &[u8], mut draft: Draft<'_>) -> Result<Series> {
    let sections = sections::split(text)?;
    if sections.is_empty() && !text.trim_ascii().is_empty() {
        return Err(StageError::BadPatch("it holds no unified diff".into()));
    }
    for section in &sections {
        if let Some((id, subject)) = section.commit() {
            draft.start_commit(id, subject);
        }
        let file = parse(section)?;
        if !is_submodule(&file, section) {
            apply(&file, section, &mut draft)?;
        }
    }
    draft.finish()
}

fn parse<'a>(section: &Section<'a>) -> Result<FilePatch<'a, [u8]>> {
    let malformed = |cause: &str| {
        StageError::BadPatch(format!(
            "the part that starts on line {} is malformed: {}",
            section.line,
            printable(cause)
        ))
    };
    let format = if section.is_git() { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let file = PatchSet::parse_bytes(section.text, format).next().ok_or_else(|| malformed("it names no file"))?;
    let file = file.map_err(|cause| malformed(&cause.to_string()))?;
    let has_no_hunks = file.patch().as_text().is_some_and(|text| text.hunks().is_empty());
    let changes_content =
        section.header("+++ ").is_some() || (file.operation().is_modify() && file.new_mode().is_none());
    if has_no_hunks && changes_content {
        return Err(malformed("it ends before its first hunk"));
    }
    Ok(file)
}

fn is_submodule(file: &FilePatch<'_, [u8]>, section: &Section<'_>) -> bool {
    let has_the_mode = [file.old_mode(), file.new_mode()].contains(&Some(&FileMode::Gitlink))
        || section.header("index ").is_some_and(|ids| ids.ends_with(b" 160000"));
    let mut lines = section.text.lines().skip_while(|line| !line.starts_with(b"@@ ")).skip(1);
    let names_a_commit = |line: &[u8]| line.get(1..).is_some_and(|text| text.starts_with(b"Subproject commit "));
    has_the_mode && !file.patch().is_binary() && lines.all(names_a_commit)
}

fn apply(file: &FilePatch<'_, [u8]>, section: &Section<'_>, draft: &mut Draft<'_>) -> Result<()> {
    let Names { old, new } = Names::of(file.operation(), section, draft)?;
    let is_copy = file.operation().is_copy();
    let source = old.as_ref().map(|path| source(path, is_copy, draft)).transpose()?;
    let Some(path) = new.as_ref().or(old.as_ref()) else { return Ok(()) };
    if new.is_some() && new != old && draft.get(path)?.is_some_and(|entry| !entry.is_folder()) {
        return Err(StageError::unfit(path, "already exists"));
    }
    let before = blob::content(source.as_ref(), draft.store)?;
    let after = match file.patch() {
        // A deletion needs no content, and `git diff` gives none for a binary file.
        PatchKind::Binary(_) if new.is_none() => Vec::new(),
        PatchKind::Binary(patch) => {
            check_old_id(section, source.as_ref().map(|_| before.as_slice()), path)?;
            binary::apply(patch, &before).map_err(|problem| StageError::unfit(path, problem))?
        }
        PatchKind::Text(patch) => text::apply(patch, &before).map_err(|problem| StageError::unfit(path, problem))?,
    };
    if new.is_none() && !after.is_empty() {
        return Err(StageError::unfit(path, "holds more than the patch deletes"));
    }
    if let Some(old) = old.as_ref().filter(|_| !is_copy) {
        draft.set(old, None)?;
    }
    new.map_or(Ok(()), |new| draft.set(&new, Some(entry(after, file.new_mode(), source.as_ref(), draft.store)?)))
}

fn source(path: &RepoPath, is_copy: bool, draft: &Draft<'_>) -> Result<Entry> {
    let entry = if is_copy { draft.get_for_copy(path)? } else { draft.get(path)? };
    match entry {
        Some(Entry::Folder { .. }) => Err(StageError::unfit(path, "is a folder")),
        Some(entry) => Ok(entry),
        None if path.name().ends_with(b" ") => {
            Err(StageError::unfit(path, "does not exist; were spaces added to the ends of the patch's lines?"))
        }
        None => draft.check_way_to(path).and(Err(StageError::unfit(path, "does not exist"))),
    }
}

/// A binary patch has no context lines, so only this id tells whether it was made from this content.
fn check_old_id(section: &Section<'_>, before: Option<&[u8]>, path: &RepoPath) -> Result<()> {
    let expected = section.header("index ").and_then(|ids| ids.split_once_str("..")).map(|(old, _)| old);
    let expected = expected.filter(|id| id.len() == gix::hash::Kind::Sha1.len_in_hex());
    if let Some((expected, before)) = expected.zip(before)
        && blob::id(before).doing("hash", path)?.as_bytes() != expected
    {
        return Err(StageError::unfit(path, "is not the version that the patch was made from"));
    }
    Ok(())
}

fn entry(content: Vec<u8>, new_mode: Option<&FileMode>, source: Option<&Entry>, store: &Store) -> Result<Entry> {
    let mode = match (new_mode, source) {
        (Some(FileMode::Symlink), _) | (None, Some(Entry::Link { .. })) => {
            return Ok(Entry::Link { target: RepoPath::new(content) });
        }
        (Some(FileMode::Executable), _) => 0o755,
        (None, Some(Entry::File { mode, .. })) => *mode,
        _ => 0o644,
    };
    store.put_file(&content, mode)
}
