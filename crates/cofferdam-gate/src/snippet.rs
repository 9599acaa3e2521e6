use bstr::ByteSlice;
use cofferdam_code::decode;
use cofferdam_core::Finding;

use crate::credentials;

const MAX_CHARACTERS: usize = 160;
/// How far to look on either side for a credential that reaches into the line, as a private key does.
const CONTEXT: usize = 16 << 10;

/// Points a finding at an offset in a file's content.
pub(crate) fn point_at(finding: Finding, content: &[u8], offset: usize) -> Finding {
    let line = memchr::memchr_iter(b'\n', &content[..offset]).count() + 1;
    let start = offset.saturating_sub(CONTEXT);
    let (context, at) =
        credentials::redact_around(&content[start..content.len().min(offset + CONTEXT)], offset - start);
    let (left, right) = context.split_at(at);
    let left = decode(left.rsplit_str("\n").next().unwrap_or_default());
    let right = decode(right.lines().next().unwrap_or_default());

    let room_on_the_left = MAX_CHARACTERS - right.chars().count().min(MAX_CHARACTERS / 2);
    let mut snippet = match left.char_indices().nth_back(room_on_the_left) {
        Some((cut, _)) => format!("…{}", &left[cut..]),
        None => left.into_owned(),
    };
    let column = snippet.chars().count() + 1;
    match right.char_indices().nth(MAX_CHARACTERS.saturating_sub(column).max(MAX_CHARACTERS / 2)) {
        Some((cut, _)) => snippet.extend([&right[..cut], "…"]),
        None => snippet.push_str(&right),
    }
    Finding { line: line.try_into().ok(), column: column.try_into().ok(), snippet: Some(snippet), ..finding }
}
