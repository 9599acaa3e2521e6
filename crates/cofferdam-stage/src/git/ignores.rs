use std::collections::HashMap;
use std::rc::Rc;

use bstr::ByteSlice;
use cofferdam_core::RepoPath;
use gix::glob::Pattern;
use gix::glob::pattern::Case;
use gix::glob::wildmatch;

use super::ReadFile;
use super::settings::Settings;
use crate::{GitDirs, Layout, Result, StageError};

/// Tells which paths git's ignore patterns cover. Each ignore file is read once, when it first matters.
pub struct Ignores<'a> {
    layout: &'a Layout,
    read: ReadFile<'a>,
    user: Option<(Vec<u8>, Case)>,
    folders: HashMap<RepoPath, Rules>,
}

/// What holds for the names in one folder.
#[derive(Clone)]
enum Rules {
    AllIgnored,
    /// From the weakest to the strongest.
    Lists(Vec<Rc<List>>),
}

struct List {
    folder: RepoPath,
    patterns: Vec<Pattern>,
    case: Case,
}

impl<'a> Ignores<'a> {
    /// `read` gives a `.gitignore` or an `info/exclude`.
    pub fn new(layout: &'a Layout, read: ReadFile<'a>) -> Self {
        Self { layout, read, user: None, folders: HashMap::new() }
    }

    /// By patterns alone, whether or not the path is tracked. All that is in an ignored folder is ignored.
    pub fn is_ignored(&mut self, path: &RepoPath, is_folder: bool) -> Result<bool> {
        let unvisited: Vec<_> = path.ancestors().take_while(|folder| !self.folders.contains_key(folder)).collect();
        for folder in unvisited.into_iter().rev() {
            let rules = self.rules_in(&folder)?;
            self.folders.insert(folder, rules);
        }
        Ok(self.rules_over(path).is_some_and(|rules| rules.cover(path, is_folder)))
    }

    fn rules_over(&self, path: &RepoPath) -> Option<&Rules> {
        self.folders.get(&path.parent()?)
    }

    fn rules_in(&mut self, folder: &RepoPath) -> Result<Rules> {
        let mut lists = match self.rules_over(folder).filter(|_| folder.name() != b"..").cloned() {
            None => self.top_level_lists(folder, self.layout.git.as_ref())?,
            Some(Rules::Lists(lists)) if !covers(&lists, folder, true) => {
                match GitDirs::of(&self.layout.absolute(folder)) {
                    // The patterns of a repository stop at the door of one that is nested in it.
                    Some(nested) => self.top_level_lists(folder, Some(&nested))?,
                    None => lists,
                }
            }
            Some(_) => return Ok(Rules::AllIgnored),
        };
        lists.extend(self.list(folder, &folder.join(".gitignore"))?);
        Ok(Rules::Lists(lists))
    }

    fn top_level_lists(&mut self, folder: &RepoPath, git: Option<&GitDirs>) -> Result<Vec<Rc<List>>> {
        let (text, case) = self.user()?;
        let mut lists = vec![List::parse(folder, text, *case)];
        if let Some(git) = git {
            lists.extend(self.list(folder, &self.layout.relative(&git.common).join("info/exclude"))?);
        }
        Ok(lists)
    }

    fn list(&mut self, folder: &RepoPath, file: &RepoPath) -> Result<Option<Rc<List>>> {
        let case = self.user()?.1;
        match (self.read)(file) {
            Err(StageError::Outside(_)) => Ok(None),
            text => Ok(text?.map(|text| List::parse(folder, &text, case))),
        }
    }

    fn user(&mut self) -> Result<&(Vec<u8>, Case)> {
        let user = match self.user.take() {
            Some(user) => user,
            None => {
                let settings = Settings::load(self.layout.git.as_ref())?;
                (settings.user_file("core.excludesFile", "ignore")?.unwrap_or_default(), settings.case())
            }
        };
        Ok(self.user.insert(user))
    }
}

impl Rules {
    fn cover(&self, path: &RepoPath, is_folder: bool) -> bool {
        match self {
            Self::AllIgnored => true,
            Self::Lists(lists) => covers(lists, path, is_folder),
        }
    }
}

fn covers(lists: &[Rc<List>], path: &RepoPath, is_folder: bool) -> bool {
    lists.iter().rev().find_map(|list| list.last_match(path, is_folder)).is_some_and(|pattern| !pattern.is_negative())
}

impl List {
    fn parse(folder: &RepoPath, text: &[u8], case: Case) -> Rc<Self> {
        let patterns = gix::ignore::parse(text, false).map(|(pattern, ..)| pattern).collect();
        Rc::new(Self { folder: folder.clone(), patterns, case })
    }

    fn last_match(&self, path: &RepoPath, is_folder: bool) -> Option<&Pattern> {
        let rest = path.strip_prefix(&self.folder)?;
        let rest = rest.as_bytes().as_bstr();
        let name_start = rest.rfind_byte(b'/').map(|slash| slash + 1);
        let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        let mut patterns = self.patterns.iter().rev();
        patterns.find(|pattern| pattern.matches_repo_relative_path(rest, name_start, Some(is_folder), self.case, mode))
    }
}
