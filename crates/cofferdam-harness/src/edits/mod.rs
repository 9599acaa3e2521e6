//! Works out the whole file that an edit would leave.

mod notebook;
mod patch;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(crate) use self::notebook::CellEdit;
pub(crate) use self::patch::{Anchors, apply_patch};
use crate::{Call, FileChange, HarnessError, Result};

const LARGEST_FILE: u64 = 256 << 20;

pub(crate) enum Edit<'a> {
    Whole(&'a str),
    Replace(Vec<Replacement>),
    /// After this many lines.
    Insert {
        after: usize,
        text: &'a str,
    },
    Cell(CellEdit<'a>),
    /// Such as an undo, whose result only the tool knows.
    Unknown,
}

pub(crate) struct Replacement {
    pub old: String,
    pub new: String,
    pub everywhere: bool,
}

/// The file afterwards, or why the edit doesn't fit.
type Fitted = std::result::Result<String, String>;

/// With no edit, the file as it is.
pub(crate) fn edit_file(path: PathBuf, edit: Option<Edit<'_>>) -> Result<Call> {
    let before = || read(&path).map(Option::unwrap_or_default);
    let after = match edit {
        None => Ok(before()?),
        Some(Edit::Whole(content)) => Ok(content.to_owned()),
        Some(Edit::Replace(list)) => list.iter().try_fold(before()?, |text, next| next.apply(&text)),
        Some(Edit::Insert { after, text }) => insert(&before()?, after, text),
        Some(Edit::Cell(edit)) => edit.apply(&before()?),
        Some(Edit::Unknown) => Err("its result can't be told in advance; make the change with an ordinary edit".into()),
    };
    Ok(match after {
        Ok(content) => Call::Change(vec![FileChange { path, content: Some(content) }]),
        Err(problem) => Call::Misfit { path, problem },
    })
}

/// `None` if there is no such file. A pipe or a device is never opened.
fn read(path: &Path) -> Result<Option<String>> {
    let bytes = fs::metadata(path).and_then(|found| match found.len() {
        _ if !found.is_file() => Err(std::io::Error::other("it is no regular file")),
        LARGEST_FILE.. => Err(ErrorKind::FileTooLarge.into()),
        _ => fs::read(path),
    });
    match bytes {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(HarnessError::Read { path: path.to_owned(), cause }),
    }
}

impl Replacement {
    /// Harnesses forgive line endings and curled quotes. Any looser match is a guess, which can't be judged.
    fn apply(&self, text: &str) -> Fitted {
        if self.old.is_empty() {
            let is_new = text.trim().is_empty();
            return is_new.then(|| self.new.clone()).ok_or_else(|| "the text to replace is empty".into());
        }
        let in_endings_of_file = |part: &str| match text.contains("\r\n") && !text.contains(part) {
            true => part.replace("\r\n", "\n").replace('\n', "\r\n"),
            false => part.to_owned(),
        };
        let (old, new) = (in_endings_of_file(&self.old), in_endings_of_file(&self.new));
        let Some(old) = (if text.contains(&old) { Some(old) } else { find_despite_quotes(text, &old) }) else {
            return Err("the text to replace is not in the file; read it again, and quote it exactly".into());
        };
        Ok(if self.everywhere { text.replace(&old, &new) } else { text.replacen(&old, &new, 1) })
    }
}

fn find_despite_quotes(text: &str, wanted: &str) -> Option<String> {
    let plain = straighten(text);
    let skipped = plain[..plain.find(&straighten(wanted))?].chars().count();
    Some(text.chars().skip(skipped).take(wanted.chars().count()).collect())
}

/// Typographic quotes, dashes and spaces as their ASCII kin, one character for one.
fn straighten(text: &str) -> String {
    let plain = |character| match character {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        other => other,
    };
    text.chars().map(plain).collect()
}

fn insert(text: &str, after: usize, new: &str) -> Fitted {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (above, below) = lines.split_at_checked(after).ok_or_else(|| format!("the file has no line {after}"))?;
    Ok(format!("{}{new}\n{}", above.concat(), below.concat()))
}
