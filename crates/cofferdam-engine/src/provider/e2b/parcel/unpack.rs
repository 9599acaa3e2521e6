//! Takes a parcel from the remote sandbox, where anything may have written it.
//!
//! It is read through once before the first write, so one that is unfit changes nothing. No write follows a link.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::PermissionsExt;

use bytesize::ByteSize;
use cofferdam_core::{RepoPath, count};
use cofferdam_stage::Folder;
use flate2::bufread::GzDecoder;
use rustix::fs::{AtFlags, Mode, fchmod, mkdirat, symlinkat, unlinkat};
use rustix::io::Errno;
use tar::{Archive, Entry, EntryType};

use super::pack::inspect;
use super::{GIT_CONFIG, Held, Mirror, WORK};
use crate::error::Doing;
use crate::{EngineError, Result};

const MOST_ENTRIES: usize = 1_000_000;
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4000;
const LARGEST_LIST: u64 = 256 << 20;
/// For the headers and the list, beside the contents.
const OVERHEAD: u64 = 1 << 30;

type Source<'a> = io::Take<GzDecoder<BufReader<&'a File>>>;

#[derive(Default)]
struct Survey {
    gone: Vec<RepoPath>,
    /// With its mode, if it is a folder.
    entries: BTreeMap<RepoPath, Option<u32>>,
}

impl Mirror {
    /// Returns what the user should know.
    pub fn unpack(&mut self, parcel: &File, largest: u64, is_read_only: bool) -> Result<Vec<String>> {
        let Survey { mut gone, mut entries } = self.survey(parcel, largest)?;
        let (config, mut notices) = (RepoPath::new(GIT_CONFIG), Vec::new());
        // What was sent under that name was only an excerpt.
        if self.sends_git && (entries.remove(&config).is_some() || gone.contains(&config)) {
            gone.retain(|path| *path != config);
            self.held.insert(config, Held::Unknown);
            notices.push("changes to git's settings are not taken back from E2B".to_owned());
        }
        // Only what the desk was known to hold can have been deleted there.
        gone.retain(|path| self.held.remove(path).is_some());
        if is_read_only {
            let changes = gone.len() + entries.keys().filter(|path| path.as_bytes() != b".git/index").count();
            let notice =
                || format!("the mode is read-only, so {} at E2B were dropped", count(changes as u64, "change"));
            notices.extend((changes > 0).then(notice));
            self.held.extend(
                entries
                    .into_iter()
                    .map(|(path, mode)| (path, mode.map_or(Held::Unknown, |mode| Held::Folder { mode }))),
            );
            return Ok(notices);
        }

        gone.sort();
        for path in gone.iter().rev() {
            match self.tree.parent(path)?.map_or(Ok(()), |parent| remove(&parent, path)) {
                // It holds files that were never sent.
                Err(Errno::NOTEMPTY) => {}
                removed => removed.doing(format_args!("remove {path}"))?,
            }
        }
        for entry in open(parcel, largest)?.entries().map_err(damaged)?.skip(1) {
            let mut entry = entry.map_err(damaged)?;
            let path = path_of(&entry.path_bytes())?;
            if entries.contains_key(&path) {
                let parent = self.tree.parent(&path)?.ok_or_else(|| unfit(&path, "is not in a folder"))?;
                write(&parent, &path, &mut entry).doing(format_args!("write {path}"))?;
            }
        }
        // From the bottom up, since a folder's own mode may forbid writing to it.
        for (path, mode) in entries.into_iter().rev() {
            let Some(parent) = self.tree.parent(&path)? else { continue };
            if let Some((folder, mode)) = self.tree.folder(&path)?.zip(mode) {
                fchmod(folder, Mode::from_raw_mode(mode)).doing(format_args!("set the mode of {path}"))?;
            }
            let held = inspect(&parent, &path, None).ok().flatten();
            self.held.insert(path, held.unwrap_or(Held::Unknown));
        }
        Ok(notices)
    }

    fn survey(&self, parcel: &File, largest: u64) -> Result<Survey> {
        let (mut archive, mut survey, mut size) = (open(parcel, largest)?, Survey::default(), 0_u64);
        let mut entries = archive.entries().map_err(damaged)?;
        let first = entries.next().transpose().map_err(damaged)?;
        let first = first.filter(|list| *list.path_bytes() == *b"gone" && list.size() <= LARGEST_LIST);
        let mut list = Vec::new();
        first.ok_or_else(|| refused("they have no list of deletions"))?.read_to_end(&mut list).map_err(damaged)?;
        survey.gone = list.split(|&byte| byte == 0).filter(|it| !it.is_empty()).map(path_of).collect::<Result<_>>()?;

        for entry in entries {
            let entry = entry.map_err(damaged)?;
            let (path, kind) = (path_of(&entry.path_bytes())?, entry.header().entry_type());
            let mode = entry.header().mode().map_err(damaged)? & 0o777;
            size = size.saturating_add(entry.size());
            if size > largest || survey.entries.len() >= MOST_ENTRIES {
                return Err(refused(&format!(
                    "they are larger than {}, or over {MOST_ENTRIES} paths",
                    ByteSize(largest)
                )));
            }
            let is_target = |target: &[u8]| (1..=LONGEST_PATH).contains(&target.len()) && !target.contains(&0);
            let parent = path.parent().unwrap_or_default();
            let problem = match kind {
                _ if self.is_withheld(&path) => "would replace something that was not sent",
                _ if survey.entries.contains_key(&path) => "comes twice",
                _ if !self.will_be_folder(&parent, &survey)? => "is not in a folder",
                EntryType::Symlink if !entry.link_name_bytes().is_some_and(|it| is_target(&it)) => "leads nowhere",
                EntryType::Regular | EntryType::Symlink | EntryType::Directory => {
                    survey.entries.insert(path, kind.is_dir().then_some(mode));
                    continue;
                }
                _ => "is no plain file, folder or symbolic link",
            };
            return Err(unfit(&path, problem));
        }
        // Only the very end has the checksum.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
        Ok(survey)
    }

    fn will_be_folder(&self, path: &RepoPath, survey: &Survey) -> Result<bool> {
        if let Some(mode) = survey.entries.get(path) {
            return Ok(mode.is_some());
        }
        let is_replaced = path.ancestors().any(|above| survey.entries.get(&above) == Some(&None));
        Ok(!is_replaced && (self.tree.folder(path)?.is_some()))
    }
}

fn open(mut parcel: &File, largest: u64) -> Result<Archive<Source<'_>>> {
    parcel.rewind().map_err(damaged)?;
    Ok(Archive::new(GzDecoder::new(BufReader::new(parcel)).take(largest.saturating_add(OVERHEAD))))
}

fn path_of(name: &[u8]) -> Result<RepoPath> {
    let is_plain =
        |name: &[u8]| !matches!(name, b"" | b"." | b"..") && name.len() <= LONGEST_NAME && !name.contains(&0);
    match name.strip_suffix(b"/").unwrap_or(name).strip_prefix(WORK) {
        Some(path) if path.len() <= LONGEST_PATH && path.split(|&byte| byte == b'/').all(is_plain) => {
            Ok(RepoPath::new(path))
        }
        _ => Err(unfit(&RepoPath::new(&name[..name.len().min(LONGEST_NAME)]), "is no path in the workspace")),
    }
}

fn write(parent: &Folder, path: &RepoPath, entry: &mut Entry<'_, Source<'_>>) -> io::Result<()> {
    let (kind, name) = (entry.header().entry_type(), path.name());
    if kind.is_dir() && parent.folder(name)?.is_some() {
        return Ok(());
    }
    remove(parent, path)?;
    match kind {
        EntryType::Directory => Ok(mkdirat(parent, name, Mode::RWXU)?),
        EntryType::Symlink => Ok(symlinkat(&*entry.link_name_bytes().unwrap_or_default(), parent, name)?),
        _ => {
            let mut file = parent.create(name)?;
            io::copy(entry, &mut file)?;
            file.set_permissions(Permissions::from_mode(entry.header().mode()? & 0o777))
        }
    }
}

/// A folder goes only if it is empty.
fn remove(parent: &Folder, path: &RepoPath) -> rustix::io::Result<()> {
    match unlinkat(parent, path.name(), AtFlags::empty()) {
        Err(Errno::ISDIR) => unlinkat(parent, path.name(), AtFlags::REMOVEDIR),
        Err(Errno::NOENT) => Ok(()),
        removed => removed,
    }
}

fn refused(why: &str) -> EngineError {
    EngineError::Unfit(format!("the changes from E2B were refused: {why}"))
}

fn unfit(path: &RepoPath, problem: &str) -> EngineError {
    refused(&format!("{path} {problem}"))
}

fn damaged(cause: io::Error) -> EngineError {
    refused(&format!("they are damaged ({:.200})", cause.to_string()))
}
