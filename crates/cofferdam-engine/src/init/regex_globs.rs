//! Turns the simpler regular expressions for paths into globs.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::codebase::escaped;

const MOST_GLOBS: usize = 24;
/// Stand-ins, while the pieces are put together. No path holds them.
const START: &str = "\u{1}";
const END: &str = "\u{2}";
const ANYTHING: &str = "\u{3}";

/// `None` if globs can't say it. A prefix that is a folder's whole name is taken to mean that folder.
pub(super) fn translate(pattern: &str, is_folder: &dyn Fn(&str) -> bool) -> Option<Vec<String>> {
    let spellings = spell(&regex_syntax::parse(pattern).ok()?)?;
    let mut globs: Vec<String> =
        spellings.iter().map(|it| globs_for(it, is_folder)).collect::<Option<Vec<_>>>()?.concat();
    globs.dedup();
    Some(globs)
}

/// Each way to match.
fn spell(hir: &Hir) -> Option<Vec<String>> {
    let one = |text: &str| vec![text.to_owned()];
    let spellings = match hir.kind() {
        HirKind::Empty => one(""),
        HirKind::Literal(literal) => one(&escaped(str::from_utf8(&literal.0).ok()?)),
        HirKind::Look(Look::Start) => one(START),
        HirKind::Look(Look::End) => one(END),
        HirKind::Capture(group) => spell(&group.sub)?,
        // A dot that nobody escaped.
        HirKind::Class(_) if excluded_by(hir) == Some('\n') => one("."),
        HirKind::Class(Class::Unicode(class)) => {
            let characters = class.iter().flat_map(|range| range.start()..=range.end());
            characters.take(MOST_GLOBS + 1).map(|it| escaped(&it.to_string())).collect()
        }
        HirKind::Repetition(repeated) => match (repeated.min, repeated.max, excluded_by(&repeated.sub)) {
            (0, Some(1), _) => [one(""), spell(&repeated.sub)?].concat(),
            (0 | 1, None, Some('/')) => one("*"),
            (0 | 1, None, Some('\n')) => one(ANYTHING),
            _ => return None,
        },
        HirKind::Alternation(ways) => ways.iter().map(spell).collect::<Option<Vec<_>>>()?.concat(),
        HirKind::Concat(parts) => parts.iter().try_fold(one(""), |starts, part| {
            let endings = spell(part).filter(|endings| endings.len() * starts.len() <= MOST_GLOBS)?;
            Some(starts.iter().flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}"))).collect())
        })?,
        _ => return None,
    };
    (spellings.len() <= MOST_GLOBS).then_some(spellings)
}

/// The one character that a class lacks.
fn excluded_by(hir: &Hir) -> Option<char> {
    let HirKind::Class(Class::Unicode(class)) = hir.kind() else { return None };
    let mut lacking = class.clone();
    lacking.negate();
    if let [only] = lacking.ranges() { Some(only.start()).filter(|&it| it == only.end()) } else { None }
}

fn globs_for(spelling: &str, is_folder: &dyn Fn(&str) -> bool) -> Option<Vec<String>> {
    let from_start = spelling.strip_prefix(START).filter(|rest| !rest.starts_with(ANYTHING));
    let body = spelling.trim_start_matches(START).trim_start_matches(ANYTHING);
    let to_end = body.strip_suffix(END).filter(|rest| !rest.ends_with(ANYTHING));
    let body = body.trim_end_matches(END).trim_end_matches(ANYTHING);
    let body = body.replace(&format!("/{ANYTHING}/"), "/**/").replace(&format!("/{ANYTHING}"), "/**/*");
    if body.contains(char::is_control) || body.split('/').any(|name| name == "..") {
        return None;
    }
    let glob = match (from_start, body.strip_prefix('/')) {
        (Some(_), _) => body.clone(),
        (None, Some(rest)) => format!("**/{rest}"),
        (None, None) if body.starts_with('.') => format!("**/*{body}"),
        (None, None) => format!("**/{body}"),
    };
    Some(match to_end {
        Some(_) => vec![glob],
        None if glob.is_empty() || glob.ends_with('/') => vec![glob + "**"],
        None if glob.ends_with("/*") || is_folder(&body) => vec![glob + "/**"],
        None => ["*", "*/**"].map(|ending| format!("{}{ending}", glob.trim_end_matches('*'))).into(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn simple_expressions_become_globs_and_others_are_refused() {
        for (pattern, expected) in [
            ("^src/(ui|db)/", Some("src/ui/** src/db/**")),
            ("^src", Some("src/**")),
            ("^lib/a", Some("lib/a* lib/a*/**")),
            ("^packages/[^/]+/internal/.+", Some("packages/*/internal/**")),
            ("[.]spec\\.tsx?$", Some("**/*.spec.ts **/*.spec.tsx")),
            ("^src/.*\\.css$", Some("src/**/*.css")),
            ("^src/$1/", None),
            ("^src/(?!ui)", None),
            ("^v\\d+/", None),
        ] {
            let globs = super::translate(pattern, &|path| path == "src").map(|globs| globs.join(" "));
            assert_eq!(globs.as_deref(), expected, "{pattern}");
        }
    }
}
