use std::borrow::Cow;

/// Undoes what an editor or shell did when it saved text: drops a byte-order mark and turns UTF-16 into UTF-8.
///
/// Other bytes come back as they are. `None` if the text starts as UTF-16 but is not valid.
pub fn as_plain_text(saved: &[u8]) -> Option<Cow<'_, [u8]>> {
    match saved {
        [0xef, 0xbb, 0xbf, rest @ ..] => Some(rest.into()),
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        [1..=127, 0, ..] => from_utf16(saved, u16::from_le_bytes),
        [0, 1..=127, ..] => from_utf16(saved, u16::from_be_bytes),
        _ => Some(saved.into()),
    }
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<Cow<'static, [u8]>> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    let text: String = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()?;
    Some(text.into_bytes().into())
}
