//! Finds credentials in bytes, in one pass and with nothing to compile first.

mod assigned;
mod private_key;
mod randomness;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use crate::version::fingerprint;

const REDACTED: &[u8] = b"[redacted]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Confidence {
    /// Worth hiding, but no ground for a finding.
    Possible,
    /// A random-looking value where a credential goes.
    Likely,
    /// It has the shape that an issuer gives its credentials.
    Certain,
}

pub(crate) struct Credential {
    /// With its article: "a GitHub token".
    pub kind: &'static str,
    pub span: Range<usize>,
    pub confidence: Confidence,
    /// Equal for the same credential, however it is indented or quoted.
    pub identity: u64,
}

impl Credential {
    fn new(kind: &'static str, text: &[u8], span: Range<usize>, confidence: Confidence) -> Self {
        Self { kind, identity: fingerprint(&text[span.clone()]), span, confidence }
    }
}

/// The credentials in `text`, in order and without overlap.
pub(crate) fn find(text: &[u8]) -> impl Iterator<Item = Credential> {
    let mut next = 0;
    std::iter::from_fn(move || {
        while let Some(&byte) = text.get(next) {
            let at = next;
            next += 1;
            let found = match byte {
                b'=' | b':' | b' ' | b',' | b'?' | b'|' => assigned::after(text, at),
                b'-' => private_key::at(text, at),
                _ if tokens::may_start_with(byte) && starts_word(text, at) => tokens::at(text, at),
                _ => continue,
            };
            if let Some(found) = found {
                next = found.span.end;
                return Some(found);
            }
        }
        None
    })
}

/// A word also starts after an escape such as `\n` or `%3D`.
fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', _] | [.., b'%', _, _] | [] => true,
        [.., previous] => !previous.is_ascii_alphanumeric(),
    }
}

/// How many bytes at the start of `text` are `allowed`, up to `limit`.
fn run(text: &[u8], limit: usize, allowed: impl Fn(u8) -> bool) -> usize {
    text.iter().take(limit).take_while(|&&byte| allowed(byte)).count()
}

/// Replaces whatever is or may be a credential with `[redacted]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    if find(text.as_bytes()).next().is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(String::from_utf8_lossy(&redact_around(text.as_bytes(), 0).0).into_owned())
}

/// Redacts `text`, and tells where `offset` is afterwards.
pub(crate) fn redact_around(text: &[u8], offset: usize) -> (Vec<u8>, usize) {
    let mut redacted = Vec::with_capacity(text.len());
    let (mut copied, mut moved) = (0, offset);
    for Credential { span, .. } in find(text) {
        redacted.extend(&text[copied..span.start]);
        if offset >= span.end {
            moved = redacted.len() + REDACTED.len() + offset - span.end;
        } else if offset >= span.start {
            moved = redacted.len();
        }
        redacted.extend(REDACTED);
        copied = span.end;
    }
    redacted.extend(&text[copied..]);
    (redacted, moved)
}
