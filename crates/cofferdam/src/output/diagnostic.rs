//! Findings, laid out like a compiler's diagnostics.

use std::borrow::Cow;
use std::cmp::Reverse;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use cofferdam_core::{Decision, Finding, Verdict, count, printable};

const MAX_SHOWN: usize = 20;
const SHORT_COMMIT: usize = 12;

/// The strictest findings first, each followed by a blank line. The text has ANSI styles: print it through anstream.
pub fn findings(verdict: &Verdict) -> String {
    let mut findings: Vec<&Finding> = verdict.findings.iter().collect();
    findings.sort_by_key(|finding| Reverse(finding.decision));
    let renderer = Renderer::styled();
    let render = |finding: &&Finding| renderer.render(&[diagnostic(finding)]) + "\n\n";
    let mut text: String = findings.iter().take(MAX_SHOWN).map(render).collect();
    if findings.len() > MAX_SHOWN {
        text += &format!("and {}\n\n", count((findings.len() - MAX_SHOWN) as u64, "more finding"));
    }
    text
}

fn diagnostic(finding: &Finding) -> Group<'_> {
    let level = match finding.decision {
        Decision::Block => Level::ERROR.with_name("blocked"),
        Decision::Escalate => Level::WARNING.with_name("held"),
        Decision::Observe | Decision::Allow => Level::NOTE,
    };
    let notes = [
        ("commit", finding.commit.iter().flat_map(|id| id.chars().take(SHORT_COMMIT)).collect()),
        finding.approved_by.clone().map_or_else(|| ("instead", finding.instead.clone()), |name| ("approved by", name)),
        ("why", finding.why.clone().unwrap_or_default()),
        ("owners", finding.owners.join(", ")),
    ];
    let notes = notes.into_iter().filter(|(_, text)| !text.is_empty());
    Group::with_title(level.primary_title(printable(&finding.message)).id(printable(&finding.rule)))
        .elements(place(finding))
        .elements(notes.map(|(name, text)| Level::NOTE.with_name(name).message(printable_lines(&text))))
}

/// A note's further lines are indented, so they can't pass for a diagnostic of their own.
fn printable_lines(text: &str) -> String {
    text.trim_end().lines().map(printable).collect::<Vec<Cow<'_, str>>>().join("\n")
}

fn place(finding: &Finding) -> Option<Element<'_>> {
    let path = finding.path.as_ref()?.to_string();
    let Some(line) = finding.line.map(|line| line as usize) else { return Some(Origin::path(path).into()) };
    let column = finding.column.map(|column| column as usize);
    let Some(text) = finding.snippet.as_deref().filter(|text| !text.trim().is_empty()) else {
        let origin = Origin::path(path).line(line);
        return Some(column.into_iter().fold(origin, Origin::char_column).into());
    };
    let text = text.trim_end_matches(['\r', '\n']);
    // Escapes lengthen the text, so an offset is measured after them.
    let offset = |characters: usize| printable(&text.chars().take(characters).collect::<String>()).len();
    let shown = printable(text);
    let marked = match column {
        Some(column) => offset(column.saturating_sub(1))..offset(column),
        None => shown.len() - shown.trim_start().len()..shown.trim_end().len(),
    };
    Some(Snippet::source(shown).path(path).line_start(line).annotation(AnnotationKind::Primary.span(marked)).into())
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;
    use cofferdam_core::Action;

    use super::*;

    fn at(column: Option<u32>, snippet: &str) -> Finding {
        let finding = Finding::new("syntax", Decision::Block, "expected `)`", "Close the bracket");
        Finding { path: Some("src/cart.py".into()), line: Some(3), column, snippet: Some(snippet.into()), ..finding }
    }

    fn plain(list: Vec<Finding>) -> String {
        strip_str(&findings(&Verdict::new("id".into(), Action::new("shell", "sed"), list))).to_string()
    }

    #[test]
    fn a_finding_reads_like_a_compiler_error() {
        let finding = Finding { owners: vec!["@acme/payments".into()], ..at(Some(16), "def total(items:") };
        let expected = "\
blocked[syntax]: expected `)`
 --> src/cart.py:3:16
  |
3 | def total(items:
  |                ^
  |
  = instead: Close the bracket
  = owners: @acme/payments

";
        assert_eq!(plain(vec![finding]), expected);
    }

    #[test]
    fn any_column_of_any_text_is_shown_as_text() {
        for column in (0..12).map(Some).chain([None]) {
            let finding =
                Finding { message: "a\x1b[2J".into(), why: Some("b\x07".into()), ..at(column, "\té\x1b[H字") };
            let text = plain(vec![finding]);
            assert!(["a\\u{1b}[2J", "b\\u{7}", "é\\u{1b}[H字"].iter().all(|part| text.contains(part)), "{text}");
        }
    }

    #[test]
    fn a_long_list_is_cut_with_the_strictest_first() {
        let mut list = vec![Finding { decision: Decision::Escalate, snippet: None, ..at(None, "") }; 22];
        list.push(at(None, "x"));
        let text = plain(list);
        assert!(text.starts_with("blocked[") && text.ends_with("and 3 more findings\n\n"), "{text}");
        assert_eq!(text.matches("held[syntax]").count(), 19);
    }
}
