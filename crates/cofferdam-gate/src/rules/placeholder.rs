//! Recognises a line that stands in for code that was left out, such as a comment that the rest is unchanged.

const COMMENT_MARKS: [&str; 10] = ["{/*", "<!--", "//", "/*", "--", "{#", "#", ";", "%", "*"];
const MAX_LENGTH: usize = 120;

/// Words that point at what is not shown.
const POINTERS: &[&str] =
    &["everything", "existing", "original", "other", "previous", "prior", "remainder", "remaining", "rest"];
/// Words that say it did not change, or is not shown.
#[rustfmt::skip]
const STATES: &[&str] = &[
    "before", "brevity", "elided", "identical", "intact", "omitted", "same", "snip", "truncated", "unchanged",
    "unmodified", "untouched",
];
#[rustfmt::skip]
const PARTS: &[&str] = &[
    "body", "cases", "class", "classes", "code", "component", "components", "config", "configuration", "content",
    "contents", "definitions", "document", "file", "function", "functions", "handlers", "implementation",
    "implementations", "imports", "lines", "logic", "method", "methods", "module", "routes", "script", "sections",
    "styles", "tests",
];
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "above", "all", "and", "are", "as", "below", "continues", "else", "exactly", "for", "from", "goes", "here", "is",
    "keep", "kept", "left", "of", "remain", "remains", "stay", "stays", "the", "this", "your",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// It counts only in code that has lost much.
    Faint,
    /// An honest comment might say this, so it counts only where lines went missing.
    Possible,
    Certain,
}

pub(super) fn recognise(line: &str) -> Option<Certainty> {
    let line = line.trim();
    if line.len() > MAX_LENGTH {
        return None;
    }
    let as_a_body = || whole_line(comment_for_a_body(line)?).map(|_| Certainty::Faint);
    whole_line(line).or_else(as_a_body).or_else(|| is_faint(line).then_some(Certainty::Faint))
}

/// In `pass  # …` and `f() { /* … */ }`.
fn comment_for_a_body(line: &str) -> Option<&str> {
    let after_stub = ["...", "pass"].iter().find_map(|stub| line.strip_prefix(stub)).map(str::trim_start);
    let in_braces =
        || line.trim_end_matches([',', ';']).strip_suffix('}')?.rsplit_once('{').map(|(_, body)| body.trim());
    after_stub.or_else(in_braces).filter(|rest| rest.starts_with("/*") || rest.starts_with("# "))
}

/// A comment that is a bare ellipsis, or a few words that end by saying that some code stays.
fn is_faint(line: &str) -> bool {
    const ENDINGS: [&str; 5] = [" unchanged", " omitted", " as before", " as they are", " as they were"];
    let Some(said) = ["// ", "# ", "/* "].iter().find_map(|mark| line.strip_prefix(mark)) else { return false };
    let said = said.trim_end_matches(['*', '/', ' ']);
    let says_it_stays = ENDINGS.iter().any(|ending| said.trim_end_matches(['.', ')', ' ']).ends_with(ending));
    let is_about_code = said.split(' ').any(|word| PARTS.contains(&word));
    matches!(said, "..." | "…") || says_it_stays && is_about_code && said.split(' ').count() <= 8
}

fn whole_line(line: &str) -> Option<Certainty> {
    let comment = COMMENT_MARKS.iter().find_map(|mark| line.strip_prefix(mark));
    if comment.is_none() && !line.starts_with("...") && !line.starts_with(['…', '[', '(']) {
        return None;
    }
    let said = comment.unwrap_or(line).trim().trim_end_matches(['*', '/', '}', '-', '>', '#', ' ']);
    let said = said.trim_matches(['[', ']', '(', ')', '<', ' ']);
    // Anything else is code, as in `...rest,`, or a comment within an example.
    if !said.contains(' ') || !said.chars().all(|c| c.is_alphanumeric() || " .…,()[]_'-".contains(c)) {
        return None;
    }
    let is_spread =
        comment.is_none() && said.strip_prefix("...").is_some_and(|rest| rest.contains([',', '(', '[', '.']));
    if is_spread && !said.starts_with("... ") && !said.ends_with("...") {
        return None;
    }
    weigh(said, comment.is_some())
}

fn weigh(said: &str, is_comment: bool) -> Option<Certainty> {
    let said = said.to_ascii_lowercase();
    let words: Vec<_> =
        said.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let is_known = |word: &&&str| [POINTERS, STATES, PARTS, FILLERS].iter().any(|list| list.contains(word));
    let unknown = words.len() - words.iter().filter(is_known).count();
    let (pointer, state, part) = (has(POINTERS), has(STATES), has(PARTS));
    let has_ellipsis = ["...", "…"].iter().any(|dots| said.starts_with(dots) || said.ends_with(dots));

    if has_ellipsis && unknown <= 3 && (pointer || state) {
        let is_plain = pointer && (state || has(&["existing"]) && part);
        return Some(if is_plain && unknown == 0 { Certainty::Certain } else { Certainty::Possible });
    }
    if !(is_comment || state && part) || unknown > 1 {
        return None;
    }
    match (has(&["rest", "remainder"]), pointer, state, part) {
        (true, _, true, true) if unknown == 0 => Some(Certainty::Certain),
        (_, true, true, true) => Some(Certainty::Possible),
        (_, true, true, _) | (_, _, true, true) | (true, _, _, true) if unknown == 0 => Some(Certainty::Possible),
        _ => (unknown == 0 && pointer && part && has(&["here"])).then_some(Certainty::Possible),
    }
}
