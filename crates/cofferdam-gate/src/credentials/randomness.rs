//! Tells what a machine drew at random from what a person typed.

use bstr::ByteSlice;

/// Each is long enough not to turn up by chance. The last is the start of the key of Azure's storage emulator.
#[rustfmt::skip]
const STAND_IN_WORDS: [&str; 16] = [
    "example", "sample", "dummy", "placeholder", "changeme", "redacted", "your_", "your-", "fake_", "notreal", "xxxxx",
    "000000", "123456", "abcdefg", "insecure", "eby8vdm02xno",
];

/// Whether a value of the right shape is plainly made up.
pub(super) fn is_stand_in(value: &[u8]) -> bool {
    let mut seen = [false; 256];
    value.iter().for_each(|&byte| seen[usize::from(byte)] = true);
    let lower = value.to_ascii_lowercase();
    seen.iter().filter(|&&seen| seen).count() < 7 || STAND_IN_WORDS.iter().any(|word| lower.contains_str(word))
}

/// Names and phrases keep to one kind of character for several in a row. Random text switches all the time.
pub(super) fn is_random(value: &[u8]) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let characters: Vec<u8> = value.iter().copied().filter(u8::is_ascii_alphanumeric).collect();
    let has_digits = characters.iter().any(u8::is_ascii_digit);
    // A capital that starts a word is no switch.
    let is_switch = |pair: &&[u8]| {
        kind(&pair[0]) != kind(&pair[1]) && !(pair[0].is_ascii_uppercase() && pair[1].is_ascii_lowercase())
    };
    let switches = characters.windows(2).filter(is_switch).count();
    if characters.iter().all(u8::is_ascii_hexdigit) {
        return characters.len() >= 32 && switches >= 6 && !value.contains(&b'-');
    }
    let small = characters.iter().filter(|byte| byte.is_ascii_lowercase()).count();
    let is_camel_case = !has_digits && 10 * small > 7 * characters.len();
    let is_punctuated = 6 * (value.len() - characters.len()) > value.len();
    !is_camel_case && !is_punctuated && 9 * switches >= 2 * characters.len()
}
