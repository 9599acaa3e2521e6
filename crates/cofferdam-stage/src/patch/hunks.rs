use std::io::{self, Write};
use std::ops::Range;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use cofferdam_core::Change;
use similar::{Algorithm, DiffOp, DiffTag};

use super::blob;
use crate::{Result, Store};

const CONTEXT_LINES: usize = 3;
const MAX_HEADING: usize = 80;
/// After this long, the rest of a file is shown as replaced: a longer patch, but just as exact.
const SEARCH_TIME: Duration = Duration::from_millis(500);

/// How many lines a change adds and removes. `None` for binary content.
pub fn stats(change: &Change, store: &Store) -> Result<Option<(u64, u64)>> {
    let old = blob::content(change.before.as_ref(), store)?;
    let new = blob::content(change.after.as_ref(), store)?;
    Ok((!blob::is_binary(&old) && !blob::is_binary(&new)).then(|| LineDiff::new(&old, &new).added_and_removed()))
}

pub(super) struct LineDiff<'a> {
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
    steps: Vec<DiffOp>,
}

impl<'a> LineDiff<'a> {
    /// Splits the lines itself, because similar would also end one at a lone carriage return, and git does not.
    pub fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        let [old, new] = [old, new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let deadline = Some(Instant::now() + SEARCH_TIME);
        let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
        Self { old, new, steps }
    }

    fn added_and_removed(&self) -> (u64, u64) {
        let equal = self.steps.iter().filter(|step| step.tag() == DiffTag::Equal);
        let kept: usize = equal.map(|step| step.old_range().len()).sum();
        ((self.new.len() - kept) as u64, (self.old.len() - kept) as u64)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (mut heading, mut searched) = (None, 0);
        for hunk in similar::group_diff_ops(self.steps.clone(), CONTEXT_LINES) {
            let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
            let old = first.old_range().start..last.old_range().end;
            let new = first.new_range().start..last.new_range().end;
            heading = self.old[searched..old.start].iter().rev().find_map(|line| as_heading(line)).or(heading);
            searched = old.start;
            write!(out, "@@ -{} +{} @@", span(old), span(new))?;
            heading.map_or(Ok(()), |heading| write!(out, " {heading}"))?;
            writeln!(out)?;
            hunk.iter().try_for_each(|step| self.write_step(step, out))?;
        }
        Ok(())
    }

    fn write_step(&self, step: &DiffOp, out: &mut dyn Write) -> io::Result<()> {
        if step.tag() == DiffTag::Equal {
            return write_lines(b" ", &self.old[step.old_range()], out);
        }
        write_lines(b"-", &self.old[step.old_range()], out)?;
        write_lines(b"+", &self.new[step.new_range()], out)
    }
}

fn write_lines(sign: &[u8], lines: &[&[u8]], out: &mut dyn Write) -> io::Result<()> {
    for line in lines {
        out.write_all(sign)?;
        out.write_all(line)?;
        if !line.ends_with(b"\n") {
            out.write_all(b"\n\\ No newline at end of file\n")?;
        }
    }
    Ok(())
}

fn span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// As in git, a line that starts with an identifier is taken for the start of a function.
fn as_heading(line: &[u8]) -> Option<&str> {
    line.first().filter(|first| first.is_ascii_alphabetic() || b"_$".contains(first))?;
    Some(line[..line.len().min(MAX_HEADING)].utf8_chunks().next()?.valid().trim_end())
}
