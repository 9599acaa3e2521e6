//! Private keys in PEM armour, whether on lines of their own or in a string with escapes.

use bstr::ByteSlice;

use super::randomness::is_stand_in;
use super::{Confidence, Credential, run};
use crate::version::fingerprint;

const MAX_LENGTH: usize = 16 << 10;
/// Room for the headers of an encrypted key, or for quotes and indentation.
const MAX_GAP: usize = 200;
/// A line of a key is 64 characters or more, and no word is this long.
const MIN_LINE: usize = 40;

pub(super) fn at(text: &[u8], start: usize) -> Option<Credential> {
    let label = text[start..].strip_prefix(b"-----BEGIN ")?;
    let label = &label[..run(label, 40, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ')];
    if !label.contains_str("PRIVATE KEY") {
        return None;
    }
    let header_end = start + "-----BEGIN ".len() + label.len();
    let after_header = header_end + run(&text[header_end..], 5, |byte| byte == b'-');
    let rest = &text[after_header..text.len().min(after_header + MAX_LENGTH)];
    let footer = rest.find("-----");
    let armoured = &rest[..footer.unwrap_or(rest.len())];

    // Code that only names the header has no such line after it.
    let lines = encoded_lines(armoured);
    let (first, last) = (lines.first().filter(|line| line.start <= MAX_GAP)?, lines.last()?);
    let body: Vec<u8> = lines.iter().flat_map(|line| &armoured[line.clone()]).copied().collect();
    if is_stand_in(&body[..body.len().min(200)]) && !body.contains_str("AAAA") {
        return None;
    }
    // The last line may be short.
    let end = footer.filter(|footer| footer - last.end <= MAX_GAP).unwrap_or(last.end);
    let span = after_header + first.start..after_header + last.end + armoured[last.end..end].trim_end().len();
    Some(Credential { kind: "a private key", span, confidence: Confidence::Certain, identity: fingerprint(body) })
}

/// The long runs of base64 that follow each other closely.
fn encoded_lines(text: &[u8]) -> Vec<std::ops::Range<usize>> {
    let mut lines: Vec<std::ops::Range<usize>> = Vec::new();
    let mut at = 0;
    while at < text.len() && at <= lines.last().map_or(0, |line| line.end) + MAX_GAP {
        let length = run(&text[at..], usize::MAX, |byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
        if length >= MIN_LINE {
            lines.push(at..at + length);
        }
        at += length;
        at += if text.get(at) == Some(&b'\\') { 2 } else { 1 };
    }
    lines
}
