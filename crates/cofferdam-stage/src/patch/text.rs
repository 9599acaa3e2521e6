use bstr::ByteSlice;
use diffy::{Hunk, Line, Patch};

/// The error says what is wrong with `before`.
pub(super) fn apply(patch: &Patch<'_, [u8]>, before: &[u8]) -> Result<Vec<u8>, String> {
    apply_exactly(patch, before).or_else(|problem| {
        // Git writes the patch of a file that it checks out with CRLF as if it had none.
        let plain = before.replace("\r\n", "\n");
        let has_only_crlf = plain.len() < before.len() && plain.replace("\n", "\r\n") == before;
        let after = has_only_crlf.then(|| apply_exactly(patch, &plain).ok()).flatten();
        after.map(|after| after.replace("\r\n", "\n").replace("\n", "\r\n")).ok_or(problem)
    })
}

fn apply_exactly(patch: &Patch<'_, [u8]>, before: &[u8]) -> Result<Vec<u8>, String> {
    if patch.hunks().iter().any(|hunk| has_added_at_an_end(hunk, before)) {
        return Err("has the lines that the patch adds; is it applied already?".into());
    }
    diffy::apply_bytes(before, patch)
        .map_err(|cause| format!("lacks the lines that the patch expects ({cause}); is it applied already?"))
}

/// Such a hunk has context on one side only, which still fits afterwards. Diffy would add its lines a second time.
fn has_added_at_an_end(hunk: &Hunk<'_, [u8]>, text: &[u8]) -> bool {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for line in hunk.lines() {
        match *line {
            Line::Context(line) => [&mut old, &mut new].into_iter().for_each(|side| side.extend_from_slice(line)),
            Line::Insert(line) => new.extend_from_slice(line),
            Line::Delete(_) => return false,
        }
    }
    let adds = |line: Option<&Line<'_, [u8]>>| matches!(line, Some(Line::Insert(_)));
    let is_at_start = adds(hunk.lines().first()) && hunk.old_range().start() <= 1;
    is_at_start && text.starts_with(&new) && !text.starts_with(&old)
        || adds(hunk.lines().last()) && text.ends_with(&new) && !text.ends_with(&old)
}
