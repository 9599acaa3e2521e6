//! Between a file as git stores it and as it is checked out: line endings, `$Id$` and encodings. No filter is run.

use std::io::Read;
use std::path::{Path, PathBuf};

use bstr::{BStr, ByteSlice};
use cofferdam_core::RepoPath;
use gix::attrs::Search;
use gix::attrs::search::{MetadataCollection, Outcome};
use gix::filter::plumbing::pipeline::{CrlfRoundTripCheck, Options};
use gix::filter::plumbing::{Pipeline, eol};
use gix::glob::pattern::Case;

use super::ReadFile;
use super::error::Reading;
use super::settings::{Settings, read_file};
use crate::error::Doing;
use crate::{GitDirs, Result};

/// The attributes that gix's pipeline reads, in the order in which it expects them.
const SELECTION: [&str; 6] = ["crlf", "ident", "filter", "eol", "text", "working-tree-encoding"];

pub(super) struct Converter<'a> {
    pipeline: Pipeline,
    read: ReadFile<'a>,
    user_attributes: Option<Vec<u8>>,
    repository_attributes: Option<Vec<u8>>,
    case: Case,
}

struct Attributes {
    search: Search,
    names: MetadataCollection,
    case: Case,
}

impl<'a> Converter<'a> {
    /// `read` gives a `.gitattributes`.
    pub fn new(settings: &Settings, git: &GitDirs, read: ReadFile<'a>) -> Result<Self> {
        let options = Options {
            eol_config: line_endings(settings),
            crlf_roundtrip_check: CrlfRoundTripCheck::Skip,
            ..Default::default()
        };
        Ok(Self {
            pipeline: Pipeline::new(Default::default(), settings.hash(), options),
            read,
            user_attributes: settings.user_file("core.attributesFile", "attributes")?,
            repository_attributes: read_file(&git.common.join("info/attributes"))?,
            case: settings.case(),
        })
    }

    pub fn checked_out(&mut self, path: &RepoPath, stored: &[u8]) -> Result<Vec<u8>> {
        let attributes = self.attributes(path)?;
        let mut find = |path: &BStr, found: &mut Outcome| attributes.find(path, found);
        let name = path.as_bytes().as_bstr();
        drain(self.pipeline.convert_to_worktree(stored, name, &mut find, Default::default()).reading(path)?, path)
    }

    /// Git leaves alone the line endings of a file whose `previous` stored version has carriage returns.
    pub fn stored(&mut self, path: &RepoPath, checked_out: &[u8], previous: Option<&[u8]>) -> Result<Vec<u8>> {
        let attributes = self.attributes(path)?;
        let mut find = |path: &BStr, found: &mut Outcome| attributes.find(path, found);
        let mut previous = |buffer: &mut Vec<u8>| Ok(previous.map(|previous| previous.clone_into(buffer)));
        let name = path.as_bytes().to_path_lossy();
        drain(self.pipeline.convert_to_git(checked_out, &name, &mut find, &mut previous).reading(path)?, path)
    }

    /// The name of the filter that `path` is to pass through, if any.
    pub fn filter(&self, path: &RepoPath) -> Result<Option<String>> {
        let mut found = Outcome::default();
        self.attributes(path)?.find(path.as_bytes().as_bstr(), &mut found);
        let filter = found.iter_selected().find(|found| found.assignment.name.as_str() == "filter");
        Ok(filter.and_then(|filter| Some(filter.assignment.state.as_bstr()?.to_string())))
    }

    fn attributes(&self, path: &RepoPath) -> Result<Attributes> {
        let mut names = MetadataCollection::default();
        let mut search = Search::new_globals(None::<PathBuf>, &mut Vec::new(), &mut names).reading("attributes")?;
        let mut add = |folder: &RepoPath, text: Option<&[u8]>| {
            let source = folder.as_bytes().to_path_lossy().join(".gitattributes");
            let (text, may_define_macros) = (text.unwrap_or_default(), folder.is_root());
            search.add_patterns_buffer(text, source, Some(Path::new("")), &mut names, may_define_macros)
        };
        add(&RepoPath::root(), self.user_attributes.as_deref()).reading("attributes")?;
        for folder in path.ancestors().collect::<Vec<_>>().iter().rev() {
            add(folder, (self.read)(&folder.join(".gitattributes"))?.as_deref()).reading("attributes")?;
        }
        add(&RepoPath::root(), self.repository_attributes.as_deref()).reading("attributes")?;
        Ok(Attributes { search, names, case: self.case })
    }
}

impl Attributes {
    fn find(&self, path: &BStr, found: &mut Outcome) {
        // Each path has its own collection of names, so nothing can be kept from the last one.
        *found = Outcome::default();
        found.initialize_with_selection(&self.names, SELECTION);
        self.search.pattern_matching_relative_path(path, self.case, Some(false), found);
    }
}

fn line_endings(settings: &Settings) -> eol::Configuration {
    let is = |key, value: &str| settings.text(key).is_some_and(|text| text.eq_ignore_ascii_case(value.as_bytes()));
    let auto_crlf = match settings.flag("core.autocrlf") {
        Some(true) => eol::AutoCrlf::Enabled,
        _ if is("core.autocrlf", "input") => eol::AutoCrlf::Input,
        _ => eol::AutoCrlf::Disabled,
    };
    eol::Configuration { auto_crlf, eol: is("core.eol", "crlf").then_some(eol::Mode::CrLf) }
}

fn drain(mut converted: impl Read, path: &RepoPath) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    converted.read_to_end(&mut content).doing("convert", path)?;
    Ok(content)
}
