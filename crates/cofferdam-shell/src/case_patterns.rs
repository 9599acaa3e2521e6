//! The parser ends `$(…)` at the first `)` of a `case` inside it. Bash also takes a pattern in a pair of brackets, and
//! that the parser can follow.

/// `command` with a `(` before each pattern that lacks one, from its first `$(` on. It goes by the look of the text, and
/// may touch what is quoted, so it is only for a command that can't be read as it is.
pub(crate) fn bracketed(command: &str) -> Option<String> {
    let (plain, rest) = command.split_at(command.find("$(")?);
    let (mut respelt, mut has_case) = (plain.to_owned(), false);
    for piece in rest.split_inclusive(')') {
        has_case |= piece.contains("case ");
        match start_of_pattern(piece).filter(|_| has_case) {
            Some(at) => respelt.extend([&piece[..at], "(", &piece[at..]]),
            None => respelt += piece,
        }
    }
    (respelt.len() > command.len()).then_some(respelt)
}

/// Where a pattern starts that runs to the `)` at the end of `piece`: after an `in`, or after an earlier arm.
fn start_of_pattern(piece: &str) -> Option<usize> {
    let ends = [" in ", " in\n", ";;", ";&"].map(|mark| piece.rfind(mark).map(|at| at + mark.len()));
    let rest = piece[ends.into_iter().max()??..].trim_start();
    let pattern = rest.strip_suffix(')')?;
    let is_pattern = !pattern.contains(['(', ';', '\n']) && pattern.split(' ').next() != Some("esac");
    is_pattern.then(|| piece.len() - rest.len())
}
