use std::borrow::Cow;

/// A file's bytes as text, without a byte-order mark.
///
/// UTF-16 is known by its mark. Any other byte that is not UTF-8 is taken for a letter of a legacy encoding such as
/// Latin-1, which is right in a string, a comment and a name alike.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).into(),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).into(),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).map_or_else(|_| legacy(rest).into(), Cow::from),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

fn legacy(bytes: &[u8]) -> String {
    let letter = |&byte: &u8| Some(char::from(byte)).filter(|letter| letter.is_alphabetic()).unwrap_or('ÿ');
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(letter));
    }
    text
}
