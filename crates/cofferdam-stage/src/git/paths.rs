//! What can be told about a path in a git folder from its name alone.

use bstr::ByteSlice;
use cofferdam_core::RepoPath;

use crate::Layout;

pub(super) const DOT_GIT: &[u8] = b".git";

/// Whether `path` is a git folder or a `.git` file, or lies in a git folder. Nested repositories count.
pub fn is_internal(path: &RepoPath, layout: &Layout) -> bool {
    path.components().any(|name| name == DOT_GIT)
        || layout.git.as_ref().is_some_and(|git| path.starts_with(&layout.relative(&git.common)))
}

/// Whether an internal path lies in an object database.
pub fn is_object(path: &RepoPath) -> bool {
    let (_, names) = split_at_git_folder(path);
    let in_database = |next: &[u8]| {
        matches!(next, b"pack" | b"info") || next.starts_with(b"tmp_") || (next.len() == 2 && is_hexadecimal(next))
    };
    // A submodule's name may hold any word, so further down the word alone is not enough.
    let mut above_refs = names.windows(2).take_while(|pair| !matches!(pair[0], b"refs" | b"lfs"));
    matches!(names[..], [b"objects", _, ..]) || above_refs.any(|pair| pair[0] == b"objects" && in_database(pair[1]))
}

/// The paths that give a staged internal path its meaning, and whose base must be recorded at the same moment.
pub fn companions(path: &RepoPath) -> Vec<RepoPath> {
    let (top, names) = split_at_git_folder(path);
    let folder = |depth: usize| names[..depth].iter().fold(top.clone(), |folder, name| folder.join(name));
    match (names.iter().position(|&name| name == b"refs"), &names[..]) {
        (Some(depth), _) if names[..depth].ends_with(&[b"logs"]) => Vec::new(),
        (Some(depth), _) => vec![folder(depth).join("packed-refs"), folder(depth).join("HEAD")],
        (None, [above @ .., b"logs", b"HEAD"] | [above @ .., b"index" | b"packed-refs"]) => {
            vec![folder(above.len()).join("HEAD")]
        }
        (None, _) => Vec::new(),
    }
}

/// The path up to its last `.git`, and the names after that.
fn split_at_git_folder(path: &RepoPath) -> (RepoPath, Vec<&[u8]>) {
    let mut names: Vec<_> = path.components().collect();
    let depth = names.iter().rposition(|&name| name == DOT_GIT).map_or(0, |position| position + 1);
    let top = names.drain(..depth).fold(RepoPath::root(), |folder, name| folder.join(name));
    (top, names)
}

pub(super) fn is_hexadecimal(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub(super) fn is_outside(path: &RepoPath) -> bool {
    path.components().next() == Some(b"..")
}

/// Where `target`, as written in a file in `folder`, leads. `None` if a link on the way could make it lead elsewhere.
pub(super) fn follow(folder: &RepoPath, target: &[u8], layout: &Layout) -> Option<RepoPath> {
    let mut reached = if target.starts_with(b"/") { "/".into() } else { layout.absolute(folder) };
    let target = RepoPath::new(target.trim_end_with(|end| matches!(end, '\n' | '\r')));
    let mut descended = false;
    for name in target.components() {
        match name {
            b"." => {}
            b".." if descended => return None,
            b".." => drop(reached.pop()),
            name => {
                reached.push(name.to_path().ok()?);
                descended = true;
            }
        }
    }
    Some(layout.relative(&reached))
}

/// Whether git would agree to check out a file or folder of this name.
pub(super) fn is_safe_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(DOT_GIT) && !name.contains(&b'/')
}
