//! A patch in git's format, as one table for each file.

use cofferdam_core::count;
use maud::{Markup, html};

use super::frame::Text;

const MOST_LINES: usize = 10_000;
/// Header lines that say something about a file. The others only serve `git apply`.
const TELLING: [&str; 6] = ["new file", "deleted file", "old mode", "new mode", "rename from", "GIT binary patch"];

#[derive(Default)]
struct File<'a> {
    name: &'a str,
    remarks: Vec<&'a str>,
    rows: Vec<Row<'a>>,
}

#[derive(Debug, PartialEq)]
struct Row<'a> {
    class: &'static str,
    old: Option<u64>,
    new: Option<u64>,
    text: &'a str,
}

pub(super) fn draw(patch: &str) -> Markup {
    let left_out = patch.split_terminator('\n').count().saturating_sub(MOST_LINES) as u64;
    let tally = |file: &File<'_>, class| file.rows.iter().filter(|row| row.class == class).count();
    html! {
        @if left_out > 0 {
            p.banner.held { "This page leaves out " (count(left_out, "line")) " of the diff. " code { "cofferdam review" } " shows them all." }
        }
        @for file in &files(patch) {
            details.card.diff open {
                summary {
                    span.mono.clip { (Text(file.name)) }
                    span.quiet { (Text(&file.remarks.join(", "))) }
                    span.tally { ins { "+" (tally(file, "added")) } " " del { "−" (tally(file, "removed")) } }
                }
                table { @for row in &file.rows {
                    tr.(row.class) {
                        @for number in [row.old, row.new] { td.number { @if let Some(number) = number { (number) } } }
                        td { (Text(row.text)) }
                    }
                } }
            }
        }
    }
}

fn files(patch: &str) -> Vec<File<'_>> {
    let (mut files, mut next) = (Vec::<File<'_>>::new(), None);
    for line in patch.split_terminator('\n').take(MOST_LINES) {
        // A change that git can't apply, such as a hook's, is commented out.
        let line = line.strip_prefix("# ").unwrap_or(line);
        if let Some(names) = line.strip_prefix("diff --git ") {
            files.push(File { name: name_in(names), ..File::default() });
            next = None;
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        if let Some(start) = hunk_start(line) {
            next = Some(start);
            file.rows.push(Row { class: "hunk", old: None, new: None, text: line });
        } else if let Some((old, new)) = &mut next {
            let (class, in_old, in_new) = match line.chars().next() {
                Some('+') => ("added", false, true),
                Some('-') => ("removed", true, false),
                Some('\\') => ("hunk", false, false),
                _ => ("context", true, true),
            };
            file.rows.push(Row { class, old: in_old.then_some(*old), new: in_new.then_some(*new), text: line });
            (*old, *new) = (*old + u64::from(in_old), *new + u64::from(in_new));
        } else if TELLING.iter().any(|start| line.starts_with(start)) {
            file.remarks.push(line.strip_suffix(" mode 100644").filter(|rest| rest.ends_with("file")).unwrap_or(line));
        }
    }
    files
}

/// `a/NAME b/NAME` is cut in the middle, since a name may hold anything. Any other pair is shown whole.
fn name_in(names: &str) -> &str {
    let halves = names.split_at_checked(names.len() / 2);
    let name =
        halves.and_then(|(old, new)| old.strip_prefix("a/").filter(|name| new.strip_prefix(" b/") == Some(name)));
    name.unwrap_or(names)
}

fn hunk_start(line: &str) -> Option<(u64, u64)> {
    let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let first = |range: &str| range.split([',', ' ']).next()?.parse().ok();
    first(old).zip(first(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_that_looks_like_a_header_stays_a_numbered_line() {
        let files = files("diff --git a/x b/y b/x b/y\n--- a/x\n@@ -7,2 +9 @@\n--- a/z\n diff --git a/z b/z\n");
        let [file] = files.as_slice() else { panic!("one file was expected") };
        let numbers: Vec<_> = file.rows.iter().map(|row| (row.class, row.old, row.new)).collect();
        assert_eq!(numbers, [("hunk", None, None), ("removed", Some(7), None), ("context", Some(8), Some(9))]);
        assert_eq!(file.name, "x b/y");
    }
}
