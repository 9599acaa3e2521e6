use std::borrow::Cow;

/// What a byte of a legacy encoding is read as, unless it is a letter in Latin-1.
pub const STAND_IN_LETTER: char = 'ÿ';

/// A file's bytes as text, without a byte-order mark.
///
/// A byte that is neither UTF-8 nor UTF-16 is taken for a letter of a legacy encoding such as Latin-1, which is right in
/// a string, a comment and a name alike.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Some((units, unit)) = as_utf16(bytes) {
        return utf16(units, unit).into();
    }
    let rest = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    str::from_utf8(rest).map_or_else(|_| legacy(rest).into(), Cow::from)
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    as_utf16(bytes).is_some()
}

type Unit = fn([u8; 2]) -> u16;

/// It is known by its mark, or by a start that is all Latin text.
fn as_utf16(bytes: &[u8]) -> Option<(&[u8], Unit)> {
    const SAMPLE: usize = 64;
    let (pairs, odd) = bytes.as_chunks::<2>();
    let is_text = |unit: &Unit| pairs.iter().take(SAMPLE).all(|&pair| matches!(unit(pair), 9 | 10 | 13 | 32..=255));
    match bytes {
        [0xff, 0xfe, rest @ ..] => Some((rest, u16::from_le_bytes)),
        [0xfe, 0xff, rest @ ..] => Some((rest, u16::from_be_bytes)),
        _ if pairs.len() < 2 || !odd.is_empty() => None,
        _ => Some((bytes, [u16::from_le_bytes, u16::from_be_bytes].into_iter().find(is_text)?)),
    }
}

fn utf16(bytes: &[u8], unit: Unit) -> String {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

fn legacy(bytes: &[u8]) -> String {
    let letter = |&byte: &u8| Some(char::from(byte)).filter(|letter| letter.is_alphabetic()).unwrap_or(STAND_IN_LETTER);
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(letter));
    }
    text
}
