//! Reading, listing and searching.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytesize::ByteSize;
use cofferdam_core::{Proposed, RepoPath};
use cofferdam_gate::Globs;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::clerk::{Order, Piece};
use super::{Inode, Match, Outcome, Workbench};
use crate::{Decided, EngineError, Result};

/// Up to `length` bytes, from `offset` bytes past the start of `line`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    /// Counted from 1.
    pub line: u64,
    pub offset: u64,
    pub length: u64,
}

/// Up to `limit` entries of a list, after the first `offset`.
#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

/// A file, or a part of it.
#[derive(Debug, Serialize, ToSchema)]
pub struct Excerpt {
    pub content: String,
    /// Whether `content` is base64, because the bytes are not UTF-8.
    pub base64: bool,
    /// Of the whole file, in bytes.
    pub size: u64,
    /// The `offset` at which the rest starts, if there is more.
    pub next: Option<u64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Listing {
    #[schema(value_type = Vec<String>)]
    pub files: Vec<RepoPath>,
    /// The `offset` of the next page, if there is one.
    pub next: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// The `offset` of the next page, if there is one.
    pub next: Option<usize>,
}

impl Workbench<'_> {
    pub fn read(&self, path: &str, span: Span) -> Result<Outcome<Excerpt>> {
        Ok(self.read_piece(path, span)?.map(Excerpt::from))
    }

    /// A whole file of up to `largest` bytes.
    pub fn read_bytes(&self, path: &str, largest: u64) -> Result<Outcome<Vec<u8>>> {
        let outcome = self.read_piece(path, Span { line: 1, offset: 0, length: largest })?;
        if outcome.result.as_ref().is_some_and(|piece| piece.size > largest) {
            return Err(EngineError::Unfit(format!("only a file of up to {} can be read whole", ByteSize(largest))));
        }
        Ok(outcome.map(|piece| piece.bytes.into_vec()))
    }

    /// With a `depth` of 0, the path itself. Otherwise all that is in that folder, down to that many levels.
    pub fn inspect(&self, path: &str, depth: u32) -> Result<Outcome<Vec<Inode>>> {
        self.follow(self.judge_read(path)?, || self.ask(&Order::Inspect { path: path.to_owned(), depth }, "list"))
    }

    /// It is judged by the name that was given, and by where that leads in the sandbox.
    pub(super) fn read_piece(&self, path: &str, span: Span) -> Result<Outcome<Piece>> {
        let order = Order::Read { path: path.to_owned(), span };
        let by_name: Outcome<Piece> = self.follow(self.judge_read(path)?, || self.ask(&order, "read"))?;
        let on_host = || crate::decide::real_path(&self.sandbox.workspace.root().join(path), &mut 0);
        match by_name.result {
            Some(piece) if piece.real != on_host() => {
                let mut by_place = self.follow(self.judge_read(&piece.real)?, || Ok(piece))?;
                by_place.notes.extend(by_name.notes);
                Ok(by_place)
            }
            _ => Ok(by_name),
        }
    }

    /// The files at or below `path` that git tracks or would add.
    pub fn list(&self, path: &str, glob: Option<&str>, page: Page) -> Result<Outcome<Listing>> {
        self.follow(self.judge_read(path)?, || {
            let mut files: Vec<RepoPath> = self.files(path, glob)?.into_iter().skip(page.offset).collect();
            Ok(Listing { next: page.cut(&mut files), files })
        })
    }

    /// Looks in the files that [`list`](Self::list) gives, except those that the agent may not read.
    pub fn search(&self, pattern: &str, path: &str, glob: Option<&str>, page: Page) -> Result<Outcome<Matches>> {
        self.follow(self.judge_read(path)?, || {
            let files = self.sandbox.workspace.readable(self.files(path, glob)?)?;
            let order = Order::Search { pattern: pattern.to_owned(), files, skip: page.offset, limit: page.limit + 1 };
            let mut matches: Vec<Match> = self.ask(&order, "search")?;
            Ok(Matches { next: page.cut(&mut matches), matches })
        })
    }

    fn files(&self, path: &str, glob: Option<&str>) -> Result<Vec<RepoPath>> {
        let globs = glob.map(|glob| Globs::anywhere(&[glob.to_owned()])).transpose();
        let globs = globs.map_err(|error| EngineError::Unfit(error.to_string()))?;
        let mut files: Vec<RepoPath> = self.ask(&Order::List(path.to_owned()), "list")?;
        files.retain(|file| globs.as_ref().is_none_or(|globs| globs.matches(file)));
        Ok(files)
    }

    fn judge_read(&self, path: impl AsRef<Path>) -> Result<Decided> {
        let path = path.as_ref().to_string_lossy().into_owned();
        self.decide(Proposed::Read { path })
    }
}

impl Page {
    /// Drops what lies beyond this page, and says where the next one starts.
    fn cut<T>(self, entries: &mut Vec<T>) -> Option<usize> {
        let has_more = entries.len() > self.limit;
        entries.truncate(self.limit);
        has_more.then(|| self.offset.saturating_add(self.limit))
    }
}

impl From<Piece> for Excerpt {
    fn from(Piece { size, start, bytes, .. }: Piece) -> Self {
        let end_at = |length: usize| Some(start.saturating_add(length as u64)).filter(|&end| end < size);
        let whole = match str::from_utf8(&bytes) {
            // The cut may fall within a character.
            Err(error) if error.error_len().is_none() && error.valid_up_to() > 0 && end_at(bytes.len()).is_some() => {
                &bytes[..error.valid_up_to()]
            }
            _ => &bytes[..],
        };
        let text = str::from_utf8(whole).ok();
        let content = text.map_or_else(|| BASE64_STANDARD.encode(whole), str::to_owned);
        Self { content, base64: text.is_none(), size, next: end_at(whole.len()) }
    }
}
