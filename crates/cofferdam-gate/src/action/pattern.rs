//! The notation in which tables describe commands, such as `"terraform|tofu apply -destroy"`.
//!
//! | Term | Matches |
//! |---|---|
//! | the first | the program |
//! | `word` | the next operand; a word after an option may be passed over, as that option's value |
//! | `..` | any number of operands |
//! | `-f`, `--force`, `--mode=x` | that option, anywhere, also in a bundle or with its value apart |
//! | `!term` | only if no argument matches the term |
//!
//! In a term, `|` parts alternatives and `*` stands for any text.

use cofferdam_shell::{Call, Word};

pub(super) use crate::globs::wildcard;

/// Whether `text` matches one of the alternatives, which `|` or spaces part.
pub(super) fn any_of(alternatives: &str, text: &str) -> bool {
    alternatives.split(['|', ' ']).any(|alternative| !alternative.is_empty() && wildcard(alternative, text))
}

/// A word that is no option.
#[derive(Clone, Copy)]
pub(super) struct Operand<'c> {
    pub word: &'c Word,
    /// The option just before it, whose value it may be.
    pub after: Option<&'c str>,
}

pub(super) fn operands(call: &Call) -> Vec<Operand<'_>> {
    let pairs = call.words.iter().zip(call.arguments()).filter(|(_, word)| !word.text.starts_with('-'));
    let option = |text: &&str| text.starts_with('-') && !text.contains('=') && *text != "--";
    pairs.map(|(before, word)| Operand { word, after: Some(before.text.as_str()).filter(option) }).collect()
}

/// The operands that are left over, if one of the patterns matches.
pub(super) fn find<'c>(patterns: &[&str], call: &'c Call) -> Option<Vec<Operand<'c>>> {
    let program = call.program();
    patterns.iter().filter(|pattern| pattern.contains(program)).find_map(|pattern| {
        let mut terms = pattern.split_ascii_whitespace();
        terms.next().filter(|programs| any_of(programs, program))?;
        let (conditions, words): (Vec<_>, Vec<_>) = terms.partition(|term| term.starts_with(['-', '!']));
        let holds = |term: &&str| term.strip_prefix('!').map_or_else(|| has(call, term), |term| !has(call, term));
        conditions.iter().all(holds).then(|| follow(&words, &operands(call)))?
    })
}

pub(super) fn matches(patterns: &[&str], call: &Call) -> bool {
    find(patterns, call).is_some()
}

fn follow<'c>(terms: &[&str], operands: &[Operand<'c>]) -> Option<Vec<Operand<'c>>> {
    const FURTHEST: usize = 16;
    let (skips_any, terms) = terms.strip_prefix(&[".."]).map_or((false, terms), |terms| (true, terms));
    let Some((term, later)) = terms.split_first() else { return Some(operands.to_vec()) };
    for (place, operand) in operands.iter().enumerate().take(FURTHEST) {
        if let Some(rest) = any_of(term, &operand.word.text).then(|| follow(later, &operands[place + 1..])).flatten() {
            return Some(rest);
        }
        if !skips_any && operand.after.is_none() {
            break;
        }
    }
    None
}

/// Whether an argument matches one of the alternatives in `term`.
pub(super) fn has(call: &Call, term: &str) -> bool {
    let arguments = call.arguments();
    let is_at = |wanted: &str, place: usize| {
        let (text, next) = (arguments[place].text.as_str(), arguments.get(place + 1));
        let is_bundle =
            || text.strip_prefix('-').is_some_and(|letters| letters.bytes().all(|b| b.is_ascii_alphabetic()));
        wildcard(wanted, text)
            || match wanted.split_once('=') {
                Some((name, value)) => name == text && next.is_some_and(|next| wildcard(value, &next.text)),
                None if matches!(wanted.as_bytes(), [b'-', letter] if *letter != b'-') => {
                    is_bundle() && text.contains(&wanted[1..])
                }
                None => text.split_once('=').is_some_and(|(name, value)| name == wanted && value != "false"),
            }
    };
    term.split(['|', ' ']).any(|wanted| !wanted.is_empty() && (0..arguments.len()).any(|place| is_at(wanted, place)))
}

/// The runs of letters and digits in `text`, in lower case.
pub(super) fn parts(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()).map(str::to_lowercase)
}
