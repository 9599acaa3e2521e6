//! Cuts a patch into one section per file.
//!
//! Diffy reads either git's format or the plain one, and passes over the other in silence. `git apply` takes both in
//! one file, so a part that went unread here would land unjudged.

use std::ops::Range;

use bstr::ByteSlice;

use crate::{Result, StageError};

const GIT_START: &[u8] = b"diff --git ";

pub(super) struct Section<'a> {
    pub text: &'a [u8],
    /// Where it starts in the patch, counted from 1.
    pub line: usize,
    /// What stands between it and the section before.
    prose: &'a [u8],
}

impl Section<'_> {
    pub fn is_git(&self) -> bool {
        self.text.starts_with(GIT_START)
    }

    /// The id and the subject of the commit that starts with it, in a series of them.
    pub fn commit(&self) -> Option<(String, String)> {
        let after = |start: &str| self.prose.lines().find_map(|line| line.strip_prefix(start.as_bytes()));
        let id = after("From ").or_else(|| after("commit "))?.iter().take_while(|digit| digit.is_ascii_hexdigit());
        let subject = after("Subject: ").or_else(|| after("    ")).unwrap_or_default();
        Some((id.copied().map(char::from).collect(), subject.to_str_lossy().into_owned()))
    }

    /// The rest of the header line that starts with `prefix`.
    pub fn header(&self, prefix: &str) -> Option<&[u8]> {
        let mut header = self.text.lines().take_while(|line| !line.is_empty() && !line.starts_with(b"@@ "));
        header.find_map(|line| line.strip_prefix(prefix.as_bytes()))
    }
}

/// Whether the patch's own lines end in CRLF, as opposed to those of the files in it.
pub(super) fn is_saved_with_crlf(patch: &[u8]) -> bool {
    let is_header = |line: &&[u8]| line.starts_with(GIT_START) || line.starts_with(b"+++ ");
    patch.lines_with_terminator().find(is_header).is_some_and(|line| line.ends_with(b"\r\n"))
}

pub(super) fn split(patch: &[u8]) -> Result<Vec<Section<'_>>> {
    let lines: Vec<&[u8]> = patch.lines_with_terminator().collect();
    let bytes = |lines: &[&[u8]]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut sections, mut prose_start) = (Vec::new(), 0);
    let (mut place, mut offset) = (0, 0);
    while let Some(line) = lines.get(place) {
        let length = section_length(&lines[place..]);
        let taken: Range<usize> = offset..offset + bytes(&lines[place..place + length.max(1)]);
        if length > 0 {
            sections.push(Section { text: &patch[taken.clone()], line: place + 1, prose: &patch[prose_start..offset] });
            prose_start = taken.end;
            if let Some(skipped) = uncounted(&lines[place + length..]) {
                let line = place + length + skipped + 1;
                return Err(StageError::BadPatch(format!(
                    "line {line} is beyond its hunk, which has wrong line counts"
                )));
            }
        } else if let Some(problem) = stray(line) {
            return Err(StageError::BadPatch(format!("line {} {problem}", place + 1)));
        }
        (place, offset) = (place + length.max(1), taken.end);
    }
    Ok(sections)
}

/// Among the lines after a section, the first edit that its last hunk was meant to hold. Git drops it in silence.
fn uncounted(after: &[&[u8]]) -> Option<usize> {
    let place = after.iter().position(|line| !line.starts_with(b" "))?;
    let line = after[place];
    let is_mails_own = line.starts_with(b"--") && line.trim_ascii_end().iter().all(|&byte| byte == b'-');
    let is_edit = line.starts_with(b"+") || line.starts_with(b"-") && !is_mails_own;
    (is_edit && section_length(&after[place..]) == 0).then_some(place)
}

/// What is wrong with a line between sections, unless it is mere prose.
fn stray(line: &[u8]) -> Option<&'static str> {
    if line.starts_with(b"@@ -") {
        Some("is a hunk that belongs to no file; a header is missing, or the hunk before it has wrong line counts")
    } else if line.starts_with(b"diff --cc ") || line.starts_with(b"diff --combined ") {
        Some("starts a merge's combined diff, which cannot be applied; compare with one parent")
    } else if line.starts_with(b"\x1b[") {
        Some("has colour codes; make the patch with `--no-color`")
    } else if line.starts_with(b"Binary files ") && line.ends_with(b" differ\n") {
        Some("leaves out binary content; make the patch with `git diff --binary`")
    } else {
        None
    }
}

/// How many of these lines make up one file's section; 0 if none starts here.
fn section_length(lines: &[&[u8]]) -> usize {
    let starts = |place: usize, prefix: &[u8]| lines.get(place).is_some_and(|line| line.starts_with(prefix));
    let mut end = 0;
    if starts(0, GIT_START) {
        end = 1 + lines[1..].iter().take_while(|line| is_git_header(line)).count();
        if starts(end, b"GIT binary patch") {
            let blank_lines = (end..lines.len()).filter(|&place| lines[place] == b"\n");
            return blank_lines.take(2).last().map_or(lines.len(), |place| place + 1);
        }
    }
    if starts(end, b"--- ") && starts(end + 1, b"+++ ") {
        end += 2;
        while starts(end, b"@@") {
            end += hunk_length(&lines[end..]);
        }
    }
    end
}

fn is_git_header(line: &[u8]) -> bool {
    const STARTS: [&str; 10] = [
        "index ",
        "old mode ",
        "new mode ",
        "new file mode ",
        "deleted file mode ",
        "similarity index ",
        "dissimilarity index ",
        "rename ",
        "copy ",
        "Binary files ",
    ];
    STARTS.iter().any(|start| line.starts_with(start.as_bytes()))
}

/// Goes by the counts in the hunk's first line, since its other lines may look like headers.
fn hunk_length(lines: &[&[u8]]) -> usize {
    let count = |range: &[u8]| match range.split_once_str(",") {
        Some((_, count)) => count.to_str_lossy().parse().unwrap_or(0_usize),
        None => 1,
    };
    let mut left: usize = lines[0].fields().skip(1).take(2).map(count).fold(0, usize::saturating_add);
    let belongs = |line: &&&[u8]| {
        let weight = match line.first() {
            Some(b'\\') => 0,
            Some(b'+' | b'-') => 1,
            _ => 2,
        };
        left.checked_sub(weight).map(|rest| left = rest).is_some()
    };
    1 + lines[1..].iter().take_while(belongs).count()
}
