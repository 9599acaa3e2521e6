//! Writing, editing, patching and deleting. Each is worked out in the sandbox, judged, and then staged.

use std::fs::File;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use cofferdam_core::{Change, Entry, Proposed, RepoPath};
use cofferdam_stage::Tree;
use serde::Serialize;
use utoipa::ToSchema;

use super::clerk::{Content, Order, Put};
use super::{Outcome, Span, Workbench};
use crate::decide::Backdrop;
use crate::error::Doing;
use crate::workspace::new_id;
use crate::{Decided, EngineError, Result};

const LARGEST_EDITED: u64 = 8 << 20;

pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// Otherwise `old` must occur once.
    pub everywhere: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Written {
    /// From the workspace's top.
    #[schema(value_type = Vec<String>)]
    pub staged: Vec<RepoPath>,
}

impl Workbench<'_> {
    /// A write goes through a link.
    pub fn write(&self, path: &str, content: Vec<u8>) -> Result<Outcome<Written>> {
        let _turn = self.turn()?;
        self.stage(vec![file(self.ask(&Order::Locate(path.to_owned()), "write")?, content)])
    }

    pub fn edit(&self, path: &str, replacement: &Replacement<'_>) -> Result<Outcome<Written>> {
        let _turn = self.turn()?;
        let Outcome { verdict, notes, result } =
            self.read_piece(path, Span { line: 1, offset: 0, length: LARGEST_EDITED })?;
        let Some(piece) = result else { return Ok(Outcome { verdict, notes, result: None }) };
        let text = str::from_utf8(&piece.bytes).ok().filter(|_| piece.size <= LARGEST_EDITED).ok_or_else(|| {
            EngineError::Unfit(format!("only UTF-8 text of up to {} can be edited", ByteSize(LARGEST_EDITED)))
        })?;
        let mut outcome = self.stage(vec![file(piece.real.clone(), replacement.apply(text)?.into())])?;
        outcome.notes.extend(notes);
        Ok(outcome)
    }

    /// A deletion takes a link itself.
    pub fn delete(&self, path: &str) -> Result<Outcome<Written>> {
        let _turn = self.turn()?;
        let path = self.ask(&Order::LocateExisting(path.to_owned()), "delete")?;
        self.stage(vec![Put { path, content: Content::Nothing }])
    }

    pub fn patch(&self, diff: &str) -> Result<Outcome<Written>> {
        let _turn = self.turn()?;
        let puts: Vec<Put> = self.ask(&Order::Preview(diff.to_owned()), "patch")?;
        if puts.is_empty() {
            return Err(EngineError::Unfit("the patch changes nothing".to_owned()));
        }
        self.stage(puts)
    }

    /// Leaves text in the sandbox's own temporary folder, for the agent to read in parts.
    pub fn leave_in_temp(&self, text: String) -> Result<PathBuf> {
        let path = PathBuf::from(format!("/tmp/output-{}.txt", new_id()));
        self.ask(&Order::Put(vec![file(path.clone(), text.into())]), "keep output").map(|()| path)
    }

    /// Two edits of one file, sent at once, must both count.
    fn turn(&self) -> Result<File> {
        let file = self.sandbox.lock_file("edit")?;
        file.lock().map(|()| file).doing("wait for other edits")
    }

    fn stage(&self, puts: Vec<Put>) -> Result<Outcome<Written>> {
        let layout = &self.sandbox.workspace.layout;
        let staged: Vec<RepoPath> = puts.iter().map(|put| layout.relative(&put.path)).collect();
        let decided = self.judge_puts(&puts)?;
        let shown_as = format!("{} {}", decided.verdict.action.kind, decided.verdict.action.summary);
        self.follow(decided, || self.ask(&Order::Put(puts), &shown_as).map(|()| Written { staged }))
    }

    fn judge_puts(&self, puts: &[Put]) -> Result<Decided> {
        let workspace = self.sandbox.workspace;
        let write = |path: &Path, content: &[u8]| {
            let (path, content) = (path.to_string_lossy().into_owned(), String::from_utf8_lossy(content).into_owned());
            Proposed::Write { path, content }
        };
        match puts.iter().find(|put| !put.path.starts_with(workspace.root())) {
            Some(_) if puts.len() > 1 => {
                return Err(EngineError::Unfit("a patch must stay in the workspace".to_owned()));
            }
            Some(Put { path, content }) => {
                let bytes: &[u8] = if let Content::File { bytes, .. } = content { bytes } else { &[] };
                return self.decide(write(path, bytes));
            }
            None => {}
        }
        let tree = Tree::open(&workspace.layout)?;
        let written = puts.iter().map(|put| self.change(put, &tree)).collect::<Result<Vec<_>>>()?;
        let action = match puts {
            [Put { path, content: Content::File { bytes, mode: None } }] if str::from_utf8(bytes).is_ok() => {
                write(path, bytes)
            }
            _ => {
                let mut changed = written.clone();
                changed.retain(|change| change.before != change.after);
                Proposed::Patch { diff: String::from_utf8_lossy(&workspace.patch_of(&changed)?).into_owned() }
            }
        };
        let staging = self.sandbox.staging()?;
        // A stage that can't be sealed must still be open to repair.
        let staged = staging.changes().map(|(set, _)| set.changes).unwrap_or_default();
        let backdrop = Backdrop { written, staged, scope: staging.about()?.scope };
        workspace.decide_against(&self.sandbox.name, &self.proposal(action), Some(backdrop))
    }

    fn change(&self, put: &Put, tree: &Tree) -> Result<Change> {
        let write = |content, mode| self.sandbox.workspace.proposed_write(tree, &put.path, content, mode);
        match &put.content {
            Content::File { bytes, mode } => write(Some(bytes.as_slice()), *mode),
            Content::Link(target) => write(None, None)
                .map(|it| Change::new(it.path, it.before, Some(Entry::Link { target: target.clone() }))),
            Content::Nothing => write(None, None),
        }
    }
}

fn file(path: PathBuf, bytes: Vec<u8>) -> Put {
    Put { path, content: Content::File { bytes: bytes.into(), mode: None } }
}

impl Replacement<'_> {
    fn apply(&self, text: &str) -> Result<String> {
        let has_crlf = !self.old.contains('\r') && self.is_among_crlf(text);
        let in_endings_of_file =
            |part: &str| if has_crlf { part.replace("\r\n", "\n").replace('\n', "\r\n") } else { part.to_owned() };
        let (old, new) = (in_endings_of_file(self.old), in_endings_of_file(self.new));
        let problem = match text.matches(&old).count() {
            _ if old.is_empty() => "the text to replace is empty".to_owned(),
            0 => "the text to replace is not in the file; read it again, and quote it exactly".to_owned(),
            places @ 2.. if !self.everywhere => {
                format!("the text to replace occurs {places} times; quote more around it, or replace all")
            }
            places if (places * new.len()) as u64 > LARGEST_EDITED => {
                format!("the file would grow beyond {}", ByteSize(LARGEST_EDITED))
            }
            _ => return Ok(text.replace(&old, &new)),
        };
        Err(EngineError::Unfit(problem))
    }

    /// A file may mix its line endings, so where `old` is there as it is given, those of that place count.
    fn is_among_crlf(&self, text: &str) -> bool {
        let Some(start) = text.find(self.old) else { return text.contains("\r\n") };
        let line_end = text[start..].find('\n').map(|length| start + length).or_else(|| text.rfind('\n'));
        line_end.is_some_and(|end| text[..end].ends_with('\r'))
    }
}

#[cfg(test)]
mod tests {
    use super::Replacement;

    #[test]
    fn an_edit_takes_the_line_endings_of_its_place() {
        for (old, new, expected) in [
            ("a\nb", "x\ny", "x\r\ny\r\nc\nd\n"),
            ("c\nd", "x\ny", "a\r\nb\r\nx\ny\n"),
            ("a", "x\ny", "x\r\ny\r\nb\r\nc\nd\n"),
            ("d", "x\ny", "a\r\nb\r\nc\nx\ny\n"),
            ("\nb", "", "a\r\nc\nd\n"),
        ] {
            assert_eq!(Replacement { old, new, everywhere: false }.apply("a\r\nb\r\nc\nd\n").unwrap(), expected);
        }
    }
}
