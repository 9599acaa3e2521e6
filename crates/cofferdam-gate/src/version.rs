use std::cell::OnceCell;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use cofferdam_code::{MAX_BYTES, decode, is_utf16};
use cofferdam_core::{Entry, Facts, RepoPath};

use crate::diff::get_or_try;
use crate::error::Result;

/// The largest file that is read at all.
pub(crate) const MAX_READ: u64 = 256 << 20;

/// What one path holds at one time. Its content is fetched when first asked for.
pub(crate) struct Version<'a> {
    pub path: &'a RepoPath,
    pub entry: Option<Entry>,
    facts: &'a dyn Facts,
    bytes: OnceCell<Vec<u8>>,
    text: OnceCell<String>,
}

impl<'a> Version<'a> {
    pub fn new(path: &'a RepoPath, entry: Option<&Entry>, facts: &'a dyn Facts) -> Self {
        let entry = entry.filter(|entry| !entry.is_folder()).cloned();
        Self { path, entry, facts, bytes: OnceCell::new(), text: OnceCell::new() }
    }

    /// `None` unless this is a file.
    pub fn size(&self) -> Option<u64> {
        match self.entry {
            Some(Entry::File { size, .. }) => Some(size),
            _ => None,
        }
    }

    /// Empty unless this is a file of at most [`MAX_READ`] bytes.
    pub fn bytes(&self) -> Result<&[u8]> {
        let Some(Entry::File { digest, size: 1..=MAX_READ, .. }) = &self.entry else { return Ok(&[]) };
        Ok(get_or_try(&self.bytes, || Ok(self.facts.content(digest)?))?)
    }

    /// Empty unless this is a text file of at most [`MAX_BYTES`].
    pub fn text(&self) -> Result<&str> {
        if self.size() > Some(MAX_BYTES) || self.is_binary()? {
            return Ok("");
        }
        self.decoded()
    }

    /// The content as text, whatever it looks like.
    pub fn decoded(&self) -> Result<&str> {
        let bytes = self.bytes()?;
        Ok(self.text.get_or_init(|| decode(bytes).into_owned()))
    }

    /// The content of any file, text or not, in a form where ASCII is ASCII.
    pub fn searchable(&self) -> Result<&[u8]> {
        if self.is_utf16()? { Ok(self.decoded()?.as_bytes()) } else { self.bytes() }
    }

    /// Git's test, but for UTF-16, which is text here.
    fn is_binary(&self) -> Result<bool> {
        let bytes = self.bytes()?;
        Ok(!self.is_utf16()? && memchr::memchr(0, &bytes[..bytes.len().min(8000)]).is_some())
    }

    fn is_utf16(&self) -> Result<bool> {
        Ok(is_utf16(self.bytes()?))
    }

    /// The distinct lines, as fingerprints.
    pub fn lines(&self) -> Result<HashSet<u64>> {
        Ok(written_lines(self.text()?).map(fingerprint).collect())
    }

    /// Whether git could check out one as the other: line endings and most permission bits may differ.
    pub fn is_same_as(&self, other: &Self) -> Result<bool> {
        let (
            Some(Entry::File { digest, size, mode }),
            Some(Entry::File { digest: theirs, size: their_size, mode: their_mode }),
        ) = (&self.entry, &other.entry)
        else {
            return Ok(self.entry == other.entry);
        };
        if (mode ^ their_mode) & 0o100 != 0 || size.max(their_size) / 2 > *size.min(their_size) {
            return Ok(false);
        }
        Ok(digest == theirs || !self.text()?.is_empty() && self.text()?.lines().eq(other.text()?.lines()))
    }
}

/// The lines that are not blank, without their indentation.
pub(crate) fn written_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Each line without its ending, after the offset at which it starts.
pub(crate) fn lines_with_offsets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let offset = std::mem::replace(next, *next + line.len());
        Some((offset, line.trim_end_matches(['\r', '\n'])))
    })
}

pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
