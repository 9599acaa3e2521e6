//! Credentials that are known by where they stand: given to a telling name, in a URL, or in an HTTP header.

use bstr::ByteSlice;

use super::randomness::{is_random, is_stand_in};
use super::{Confidence, Credential, run, tokens};

const MAX_NAME: usize = 64;
const MAX_VALUE: usize = 4096;
const MAX_SPACES: usize = 40;
/// A random value shorter than this is more often an id or a test's password than a credential.
const MIN_RANDOM: usize = 20;

/// How a telling name ends, in lower case and without separators.
#[rustfmt::skip]
const NAMES: [&str; 10] = [
    "accesskey", "apikey", "encryptionkey", "passwd", "password", "privatekey", "secret", "secretkey", "signingkey",
    "token",
];
/// Such a token is no credential, or is meant to be published.
const OTHER_NAMES: [&str; 9] =
    ["continuation", "csrf", "cursor", "next", "page", "public", "publishable", "search", "sync"];

/// The credential that the sign or space at `at` leads up to.
pub(super) fn after(text: &[u8], at: usize) -> Option<Credential> {
    match text[at] {
        b' ' => after_word(text, at),
        b':' if text[at..].starts_with(b"://") => in_url(text, at + 3),
        // A default, as in `getenv("TOKEN", "…")` and `env.TOKEN ?? "…"`.
        b',' if !matches!(text[..at], [.., b'A'..=b'Z', b'"' | b'\'']) => None,
        sign @ (b'?' | b'|') if text.get(at + 1) != Some(&sign) => None,
        b',' | b'?' | b'|' => quote_after(text, at + 1).and_then(|_| after_name(text, at)),
        _ => after_name(text, at),
    }
}

/// Where a string starts, if one is next. A formatter may have moved it to the next line.
fn quote_after(text: &[u8], from: usize) -> Option<usize> {
    let at = from + run(&text[from..], MAX_SPACES, |byte| b" \t\r\n=?|".contains(&byte));
    let wrapper = ["[]byte(", "String::from(", "b"].into_iter().find(|it| text[at..].starts_with(it.as_bytes()));
    let at = at + wrapper.map_or(0, str::len);
    b"\"'`".contains(text.get(at)?).then_some(at + 1)
}

fn start_of_value(text: &[u8], at: usize) -> usize {
    let is_default = text[at..].starts_with(b":-");
    let from = at + 1 + usize::from(is_default);
    quote_after(text, from)
        .unwrap_or_else(|| from + run(&text[from..], MAX_SPACES, |byte| b" \t=>\"'`".contains(&byte)))
}

/// In a list of `name:` and `value:` pairs, the name that the `value` before `at` belongs to.
fn name_above(text: &[u8], at: usize) -> &[u8] {
    let window = at.saturating_sub(MAX_NAME + 2 * MAX_SPACES);
    let Some(end) = text[window..at].rfind_byte(b'\n') else { return &[] };
    let above = text[window..window + end].trim_ascii_end();
    if above.contains_str("name:") { name_before(text, window + above.len()) } else { &[] }
}

fn after_name(text: &[u8], at: usize) -> Option<Credential> {
    let name = Some(name_before(text, at)).filter(|&name| name != b"value").unwrap_or_else(|| name_above(text, at));
    if !matches!(name.last()?.to_ascii_lowercase(), b'y' | b'd' | b't' | b'n') {
        return None;
    }
    let plain = name.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase).collect::<Vec<_>>();
    if !NAMES.iter().any(|ending| plain.ends_with_str(ending)) {
        return None;
    }
    let start = start_of_value(text, at);
    if let Some(token) = tokens::at(text, start) {
        return Some(token);
    }
    // `PGPASSWORD=hunter2` and `--password=hunter2`, but not `connect(password=password)`.
    let is_shell_name = name.starts_with(b"--") || !name.iter().any(u8::is_ascii_lowercase);
    let is_shell =
        is_shell_name && text[at] == b'=' && text.get(at + 1).is_some_and(|next| !next.is_ascii_whitespace());
    let encoded = encoded_at(text, start);
    let value = if is_shell { value_at(text, start)? } else { encoded };
    let is_credential = value == encoded && is_drawn_at_random(value);
    let (kind, confidence) = match is_credential {
        true if plain.ends_with(b"secretaccesskey") && value.len() == 40 => ("an AWS secret key", Confidence::Certain),
        true if !OTHER_NAMES.iter().any(|word| plain.contains_str(word)) => ("a password or key", Confidence::Likely),
        _ if is_shell => ("a password or key", Confidence::Possible),
        _ => return None,
    };
    Some(Credential::new(kind, text, start..start + value.len(), confidence))
}

/// The name before a separator, past any closing quote and a type such as `: str`.
fn name_before(text: &[u8], at: usize) -> &[u8] {
    let before = &text[at.saturating_sub(MAX_NAME + MAX_SPACES)..at];
    let end = before.iter().rposition(|byte| !b" \t\"']".contains(byte)).map_or(0, |last| last + 1);
    let types = [": str", ": string", ": &str", ": String", " string"];
    let before = types.iter().find_map(|name| before[..end].strip_suffix(name.as_bytes())).unwrap_or(&before[..end]);
    let length = before.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count();
    &before[before.len() - length..]
}

/// A value that is written out, and not taken from a variable or left to fill in.
fn value_at(text: &[u8], start: usize) -> Option<&[u8]> {
    let length = run(&text[start..], MAX_VALUE, |byte| byte > b' ' && !b"\"'`,;&)\\".contains(&byte));
    let value = &text[start..start + length];
    (!b"$<{[(%-".contains(value.first()?)).then_some(value)
}

/// Base64, hexadecimal or the like. Empty if it goes on as code does.
fn encoded_at(text: &[u8], start: usize) -> &[u8] {
    let rest = &text[start..];
    let length = run(rest, MAX_VALUE, |byte| byte.is_ascii_alphanumeric() || b"+/_-.".contains(&byte));
    let (value, after) = rest.split_at(length + run(&rest[length..], 2, |byte| byte == b'='));
    if after.first().is_some_and(|byte| b"([<:".contains(byte)) { &[] } else { value }
}

fn is_drawn_at_random(value: &[u8]) -> bool {
    value.len() >= MIN_RANDOM && is_random(value) && !is_stand_in(value)
}

/// `Bearer …`, `Authorization: Basic …` and `--password …`.
fn after_word(text: &[u8], at: usize) -> Option<Credential> {
    const HEADERS: [&[u8]; 4] = [b"Bearer", b": bearer", b": Basic", b"ion: token"];
    const FLAGS: [&[u8]; 4] = [b"--password", b"--token", b"--api-key", b"--secret"];
    let before = &text[..at];
    if !matches!(before.last()?, b'r' | b'c' | b'n' | b'd' | b'y' | b't') {
        return None;
    }
    let is_header = HEADERS.iter().any(|word| before.ends_with(word));
    if !is_header && !FLAGS.iter().any(|word| before.ends_with(word)) {
        return None;
    }
    let start = at + 1 + run(&text[at + 1..], 1, |byte| b"\"'".contains(&byte));
    let value = value_at(text, start)?;
    if is_header && value.iter().all(u8::is_ascii_alphabetic) && value.len() < MIN_RANDOM {
        return None;
    }
    let is_credential = is_drawn_at_random(value) && !before.ends_with(b"Basic");
    let confidence = if is_credential { Confidence::Likely } else { Confidence::Possible };
    tokens::at(text, start)
        .or_else(|| Some(Credential::new("an access token", text, start..start + value.len(), confidence)))
}

/// `scheme://user:password@host`.
fn in_url(text: &[u8], start: usize) -> Option<Credential> {
    const MIN_PASSWORD: usize = 12;
    let authority = &text[start..start + run(&text[start..], 512, |byte| byte > b' ' && !b"/\"'`<>\\".contains(&byte))];
    let (user, host) = authority.rsplit_once_str("@")?;
    let colon = user.find_byte(b':')?;
    let (password, start) = (&user[colon + 1..], start + colon + 1);
    if b"${[%".contains(password.first()?) {
        return None;
    }
    let is_remote = host.contains(&b'.') && !host.starts_with(b"127.") && !host.starts_with(b"localhost");
    // Escapes such as `%40` would make any word look random.
    let parts = password.split_str("%").enumerate();
    let plain: Vec<u8> = parts.flat_map(|(index, part)| part.iter().skip(2 * index.min(1))).copied().collect();
    let is_credential = is_remote && plain.len() >= MIN_PASSWORD && is_random(&plain) && !is_stand_in(&plain);
    let confidence = if is_credential { Confidence::Likely } else { Confidence::Possible };
    let in_place = Credential::new("a password in a URL", text, start..start + password.len(), confidence);
    // A token may stand where the user's name goes.
    tokens::at(text, start - colon - 1).or_else(|| tokens::at(text, start)).or(Some(in_place))
}
