//! The values of refs, loose or packed.

use std::collections::BTreeMap;
use std::fmt;

use bstr::ByteSlice;
use cofferdam_core::RepoPath;
use gix::ObjectId;

use crate::Result;

pub(super) const HEAD: &str = "HEAD";
pub(super) const PACKED: &str = "packed-refs";
/// As many symbolic refs as git follows.
const MOST_HOPS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Id(ObjectId),
    Symbolic(RepoPath),
}

impl Value {
    /// From the content of a loose ref.
    pub fn parse(text: &[u8]) -> Option<Self> {
        match text.trim_ascii_end().strip_prefix(b"ref:").map(<[u8]>::trim_ascii_start) {
            Some(target) => is_full_name(target).then(|| Self::Symbolic(RepoPath::new(target))),
            None => ObjectId::from_hex(text.trim_ascii_end()).ok().map(Self::Id),
        }
    }

    pub fn to_file(&self) -> Vec<u8> {
        match self {
            Self::Id(id) => format!("{id}\n").into_bytes(),
            Self::Symbolic(target) => [b"ref: ", target.as_bytes(), b"\n"].concat(),
        }
    }

    pub fn id(&self) -> Option<ObjectId> {
        match self {
            Self::Id(id) => Some(*id),
            Self::Symbolic(_) => None,
        }
    }

    pub fn target(&self) -> Option<&RepoPath> {
        match self {
            Self::Id(_) => None,
            Self::Symbolic(target) => Some(target),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_file().trim_ascii_end().as_bstr().fmt(f)
    }
}

pub(super) fn is_full_name(name: &[u8]) -> bool {
    name.starts_with(b"refs/") && gix::validate::reference::name(name.as_bstr()).is_ok()
}

pub(super) fn parse_packed(text: Option<&[u8]>) -> BTreeMap<RepoPath, ObjectId> {
    let refs = text.unwrap_or_default().lines().filter_map(packed_line);
    refs.filter_map(|(id, name)| Some((RepoPath::new(name), ObjectId::from_hex(id).ok()?))).collect()
}

/// `packed-refs` without some refs, and without the lines that peel them.
pub(super) fn packed_without(text: &[u8], is_removed: impl Fn(&RepoPath) -> bool) -> Vec<u8> {
    let mut removing = false;
    let kept = text.lines_with_terminator().filter(|line| {
        if let Some((_, name)) = packed_line(line.trim_ascii_end()) {
            removing = is_removed(&RepoPath::new(name));
        }
        !removing
    });
    bstr::concat(kept)
}

fn packed_line(line: &[u8]) -> Option<(&[u8], &[u8])> {
    line.split_once_str(" ").filter(|_| !line.starts_with(b"#"))
}

/// The commit that the `HEAD` in the folder `own` stands for.
pub(super) fn resolve_head(
    own: &RepoPath,
    common: &RepoPath,
    read: impl Fn(&RepoPath) -> Result<Option<Vec<u8>>>,
) -> Result<Option<ObjectId>> {
    follow(read(&own.join(HEAD))?, common, read)
}

/// What a ref stands for, given the content of its file.
pub(super) fn follow(
    mut loose: Option<Vec<u8>>,
    common: &RepoPath,
    read: impl Fn(&RepoPath) -> Result<Option<Vec<u8>>>,
) -> Result<Option<ObjectId>> {
    for _ in 0..MOST_HOPS {
        let target = match loose.as_deref().and_then(Value::parse) {
            Some(Value::Symbolic(target)) => target,
            value => return Ok(value.and_then(|value| value.id())),
        };
        loose = read(&common.join(&target))?;
        if loose.is_none() {
            let packed = read(&common.join(PACKED))?.unwrap_or_default();
            let line = packed.lines().filter_map(packed_line).find(|(_, name)| *name == target.as_bytes());
            return Ok(line.and_then(|(id, _)| ObjectId::from_hex(id).ok()));
        }
    }
    Ok(None)
}
