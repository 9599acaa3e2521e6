//! Finds a bracket that is never closed. A parser notices one only later, often lines away from the mistake.

use crate::Problem;

const PAIRS: [(char, char); 3] = [('(', ')'), ('[', ']'), ('{', '}')];

/// The position of the last bracket before `error` that nothing closes, and the bracket. `tokens` holds the position
/// of each token that is a bracket.
pub(crate) fn unclosed(tokens: impl Iterator<Item = (usize, char)>, error: usize) -> Option<(usize, char)> {
    let (mut open, mut abandoned) = (Vec::new(), Vec::new());
    for (position, token) in tokens {
        if is_opening(token) {
            open.push((position, token));
        } else if let Some((opening, _)) = PAIRS.iter().find(|(_, closing)| *closing == token) {
            // With a bracket too many or of the wrong sort, the parser's own words are better.
            let partner = open.iter().rposition(|(_, bracket)| bracket == opening)?;
            abandoned.extend(open.drain(partner..).skip(1));
        }
    }
    open.into_iter().chain(abandoned).filter(|&(position, _)| position <= error).max()
}

pub(crate) fn is_opening(token: char) -> bool {
    PAIRS.iter().any(|(opening, _)| *opening == token)
}

pub(crate) fn never_closed(text: &str, offset: usize, bracket: char) -> Problem {
    Problem::at_offset(text, offset, format_args!("`{bracket}` is never closed"))
}
