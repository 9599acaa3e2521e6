use std::borrow::Cow;
use std::fmt::{self, Write};

use bstr::ByteSlice;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::printable;

/// A path from the workspace root, as bytes with `/` between names. The root itself is the empty path.
///
/// It starts with `..` only for a place outside the workspace that is staged along with it, such as the git folder
/// that a linked worktree shares. A link's target uses this type too, and may be anything.
///
/// In JSON it is a plain string, unless it isn't UTF-8 or starts with `"`: then it is quoted as git quotes it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    pub fn root() -> Self {
        Self::default()
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn to_str_lossy(&self) -> Cow<'_, str> {
        self.0.to_str_lossy()
    }

    pub fn join(&self, name: impl AsRef<[u8]>) -> Self {
        match name.as_ref() {
            [] => self.clone(),
            name if self.is_root() => Self::new(name),
            name => Self([&self.0, &b"/"[..], name].concat()),
        }
    }

    pub fn components(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    /// The last name; empty for the root.
    pub fn name(&self) -> &[u8] {
        self.components().next_back().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        (!self.is_root()).then(|| Self::new(&self.0[..self.0.rfind_byte(b'/').unwrap_or(0)]))
    }

    /// The folders above this path, nearest first, ending with the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// Whether this is `folder` or lies below it.
    pub fn starts_with(&self, folder: &Self) -> bool {
        self.rest_below(folder).is_some()
    }

    pub fn strip_prefix(&self, folder: &Self) -> Option<Self> {
        self.rest_below(folder).map(Self::new)
    }

    fn rest_below(&self, folder: &Self) -> Option<&[u8]> {
        match self.0.strip_prefix(folder.as_bytes())? {
            rest if rest.is_empty() || folder.is_root() => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }

    /// In double quotes with C escapes, as git writes an unusual path.
    pub fn quoted(&self) -> String {
        let mut text = String::from('"');
        for &byte in &self.0 {
            match byte {
                b'"' | b'\\' => text.extend(['\\', char::from(byte)]),
                b'\n' => text.push_str("\\n"),
                b'\t' => text.push_str("\\t"),
                b' '..=b'~' => text.push(char::from(byte)),
                _ => drop(write!(text, "\\{byte:03o}")),
            }
        }
        text + "\""
    }

    /// The inverse of [`quoted`](Self::quoted). `None` if the text is not a whole quoted path.
    pub fn unquote(text: &[u8]) -> Option<Self> {
        let mut rest = text.strip_prefix(b"\"")?.strip_suffix(b"\"")?.iter().copied();
        let mut bytes = Vec::new();
        while let Some(byte) = rest.next() {
            bytes.push(if byte == b'\\' { unescape(&mut rest)? } else { byte });
        }
        Some(Self(bytes))
    }
}

fn unescape(rest: &mut impl Iterator<Item = u8>) -> Option<u8> {
    let octal = |byte: u8| matches!(byte, b'0'..=b'7').then(|| byte - b'0');
    Some(match rest.next()? {
        byte @ (b'"' | b'\\') => byte,
        high @ b'0'..=b'3' => octal(high)? << 6 | octal(rest.next()?)? << 3 | octal(rest.next()?)?,
        letter => 7 + b"abtnvfr".find_byte(letter)? as u8,
    })
}

impl From<&str> for RepoPath {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl AsRef<[u8]> for RepoPath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Safe to print on a terminal.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str() {
            Ok("") => f.pad("."),
            Ok(text) if printable(text) == text => f.pad(text),
            _ => f.pad(&self.quoted()),
        }
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.quoted())
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Ok(text) if !text.starts_with('"') => serializer.serialize_str(text),
            _ => serializer.serialize_str(&self.quoted()),
        }
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if !text.starts_with('"') {
            return Ok(Self::new(text));
        }
        Self::unquote(text.as_bytes()).ok_or_else(|| de::Error::custom("malformed quoted path"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_quoting() {
        let path = RepoPath::new((1..=255).collect::<Vec<u8>>());
        assert_eq!(RepoPath::unquote(path.quoted().as_bytes()), Some(path));
        assert_eq!(RepoPath::unquote(br#""a\rb""#), Some("a\rb".into()));
    }

    #[test]
    fn a_prefix_is_made_of_whole_names() {
        let path = RepoPath::from("src/cart.py");
        assert_eq!(path.strip_prefix(&"src".into()), Some("cart.py".into()));
        assert!(path.starts_with(&RepoPath::root()) && !path.starts_with(&"sr".into()));
        assert_eq!(path.ancestors().collect::<Vec<_>>(), ["src".into(), RepoPath::root()]);
    }
}
