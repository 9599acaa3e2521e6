use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, BufWriter, Write};

use bstr::ByteSlice;
use cofferdam_core::{Change, Digest, Entry, RepoPath};

use super::binary;
use super::blob::{self, LINK};
use super::hunks::LineDiff;
use crate::error::Doing;
use crate::{Result, Store};

const SHORT_ID: usize = 7;

/// Writes a patch that `git apply` takes. Folders, and the mode bits that git doesn't keep, are left out.
///
/// Git refuses a whole patch over one path in a git folder or outside the workspace. A reviewer must still see such a
/// change, so it is written with `# ` before each line, which git skips.
pub fn write(changes: &[Change], store: &Store, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::new(out);
    let (ordinary, refused): (Vec<_>, Vec<_>) = changes.iter().partition(|change| git_accepts(&change.path));
    let mut remarks = Vec::new();
    write_changes(&refused, store, &mut remarks)?;
    for line in remarks.lines_with_terminator() {
        out.write_all(&[b"# ", line].concat()).doing("write", "the patch")?;
    }
    write_changes(&ordinary, store, &mut out)?;
    out.flush().doing("write", "the patch")
}

fn git_accepts(path: &RepoPath) -> bool {
    path.components().all(|name| name != b".." && !name.eq_ignore_ascii_case(b".git"))
}

/// A file or a link, before or after.
#[derive(Clone, Copy)]
struct Side<'a> {
    path: &'a RepoPath,
    entry: &'a Entry,
    mode: u32,
}

fn sides(change: &Change) -> [Option<Side<'_>>; 2] {
    [&change.before, &change.after].map(|entry| {
        let entry = entry.as_ref()?;
        Some(Side { path: &change.path, entry, mode: blob::git_mode(entry)? })
    })
}

fn write_changes(changes: &[&Change], store: &Store, out: &mut dyn Write) -> Result<()> {
    let origins = renames(changes);
    let moved: HashSet<&RepoPath> = origins.values().map(|origin| origin.path).collect();
    for change in changes.iter().filter(|change| !moved.contains(&change.path)) {
        let [old, new] = sides(change);
        match (old.or_else(|| origins.get(&change.path).copied()), new) {
            (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
                write_file(Some(old), None, store, out)?;
                write_file(None, Some(new), store, out)?;
            }
            (old, new) => write_file(old, new, store, out)?,
        }
    }
    Ok(())
}

/// For each new file, a deleted one with the same content.
fn renames<'a>(changes: &[&'a Change]) -> HashMap<&'a RepoPath, Side<'a>> {
    let content = |side: Side<'a>| match side.entry {
        Entry::File { digest, size: 1.., .. } => Some(digest),
        _ => None,
    };
    let mut deleted: HashMap<&Digest, VecDeque<Side<'_>>> = HashMap::new();
    for change in changes {
        if let [Some(old), None] = sides(change)
            && let Some(digest) = content(old)
        {
            deleted.entry(digest).or_default().push_back(old);
        }
    }
    let origin = |change: &&'a Change| match sides(change) {
        [None, Some(new)] => Some((new.path, deleted.get_mut(content(new)?)?.pop_front()?)),
        _ => None,
    };
    changes.iter().filter_map(origin).collect()
}

fn write_file(old: Option<Side<'_>>, new: Option<Side<'_>>, store: &Store, out: &mut dyn Write) -> Result<()> {
    let (Some(from), Some(to)) = (old.or(new), new.or(old)) else { return Ok(()) };
    let summary = summary(old, new);
    let same_content = old.zip(new).is_some_and(|(old, new)| {
        old.entry == new.entry || old.entry.digest().is_some_and(|digest| Some(digest) == new.entry.digest())
    });
    if same_content && summary.is_empty() {
        return Ok(());
    }
    write!(out, "diff --git {} {}\n{summary}", name("a/", from.path), name("b/", to.path))
        .doing("write", "the patch")?;
    if same_content {
        return Ok(());
    }
    let before = blob::content(old.map(|side| side.entry), store)?;
    let after = blob::content(new.map(|side| side.entry), store)?;
    write_content((old, &before), (new, &after), out).doing("write", "the patch")
}

/// The header lines for all but the content.
fn summary(old: Option<Side<'_>>, new: Option<Side<'_>>) -> String {
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) => (old, new),
        (Some(old), None) => return format!("deleted file mode {:o}\n", old.mode),
        (None, Some(new)) => return format!("new file mode {:o}\n", new.mode),
        (None, None) => return String::new(),
    };
    let mut lines = String::new();
    if old.mode != new.mode {
        lines += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode);
    }
    if old.path != new.path {
        let (from, to) = (name("", old.path), name("", new.path));
        lines += &format!("similarity index 100%\nrename from {from}\nrename to {to}\n");
    }
    lines
}

type Version<'a> = (Option<Side<'a>>, &'a [u8]);

fn write_content((old, before): Version<'_>, (new, after): Version<'_>, out: &mut dyn Write) -> io::Result<()> {
    let is_binary = blob::is_binary(before) || blob::is_binary(after);
    // Git takes a binary patch only with whole ids.
    let width = if is_binary { gix::hash::Kind::Sha1.len_in_hex() } else { SHORT_ID };
    let id = |side: Option<Side<'_>>, content| side.map_or_else(|| Ok("0".repeat(width)), |_| blob::id(content));
    write!(out, "index {:.width$}..{:.width$}", id(old, before)?, id(new, after)?)?;
    match old.zip(new) {
        Some((old, new)) if old.mode == new.mode => writeln!(out, " {:o}", new.mode)?,
        _ => writeln!(out)?,
    }
    if is_binary {
        return binary::write(before, after, out);
    }
    if before.is_empty() && after.is_empty() {
        return Ok(());
    }
    writeln!(out, "--- {}\n+++ {}", label("a/", old), label("b/", new))?;
    LineDiff::new(before, after).write(out)
}

/// A tab marks the end of a name that has spaces.
fn label(prefix: &str, side: Option<Side<'_>>) -> String {
    let name = side.map_or_else(|| "/dev/null".to_owned(), |side| name(prefix, side.path));
    if name.contains(' ') { name + "\t" } else { name }
}

/// Quoted only if it needs an escape.
fn name(prefix: &str, path: &RepoPath) -> String {
    let quoted = RepoPath::new([prefix.as_bytes(), path.as_bytes()].concat()).quoted();
    if quoted.contains('\\') { quoted } else { quoted.trim_matches('"').to_owned() }
}
