//! The parcel that brings a desk up to date with the view.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cofferdam_core::RepoPath;
use cofferdam_sandbox::standing_in::merges_output;
use cofferdam_stage::{Folder, Identity};
use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::fs::{FileType, Mode};
use tar::{Builder, EntryType, Header};

use super::{DOT_GIT, GIT_CONFIG, Held, Mirror, WORK, digest};
use crate::Result;
use crate::error::Doing;
use crate::provider::e2b::line::Packing;

/// How the names start that are sent from git's folder, beside those that end in `HEAD`. Others may hold credentials.
const GIT_NAMES: [&str; 12] = [
    "MERGE_",
    "config",
    "index",
    "info",
    "logs",
    "objects",
    "packed-refs",
    "rebase-",
    "ref",
    "sequencer",
    "shallow",
    "sharedindex.",
];
/// So may other settings than these, and those of `[extensions]`.
const GIT_SETTINGS: [&str; 5] =
    ["core.autocrlf", "core.filemode", "core.repositoryformatversion", "user.email", "user.name"];

impl Mirror {
    pub fn pack(&mut self, packing: Packing, target: impl Write) -> Result<()> {
        if !packing.manifest.is_empty() {
            self.held = postcard::from_bytes(&packing.manifest).map_err(io::Error::other).doing("read the manifest")?;
        }
        self.withheld = packing.withheld.iter().cloned().collect();
        let wanted = self.wanted()?;
        let (mut gone, mut changed) = (Vec::new(), Vec::new());
        for path in self.held.keys().filter(|path| !wanted.contains(path)) {
            // What git ignores was made there, and stays for as long as it is here too.
            if self.is_withheld(path) || self.tree.stat(path)?.is_none() {
                gone.push(path.clone());
            }
        }
        for path in &gone {
            self.held.remove(path);
        }
        for path in wanted {
            let Some(parent) = self.tree.parent(&path)? else { continue };
            let before = self.held.get(&path).copied();
            let Some(now) = inspect(&parent, &path, before).doing(format_args!("read {path}"))? else { continue };
            self.held.insert(path.clone(), now);
            match (before, now) {
                (Some(Held::Leaf { digest: old, .. }), Held::Leaf { digest, .. }) if old == digest => continue,
                (Some(before), _) if before == now => continue,
                (None, _) | (Some(Held::Folder { .. }), Held::Folder { .. }) => {}
                (Some(_), _) => gone.push(path.clone()),
            }
            changed.push(path);
        }

        let mut parcel = Builder::new(GzEncoder::new(target, Compression::fast()));
        self.pack_command(&mut parcel, &packing, &gone, &changed).doing("pack the command")?;
        for path in &changed {
            let parent = self.tree.parent(path)?.ok_or(io::ErrorKind::NotFound);
            parent
                .map_err(io::Error::from)
                .and_then(|parent| append(&mut parcel, &parent, path))
                .doing(format_args!("pack {path}"))?;
        }
        parcel.into_inner().and_then(GzEncoder::finish).map(drop).doing("pack the workspace")
    }

    /// The files to send, with their folders.
    fn wanted(&mut self) -> Result<BTreeSet<RepoPath>> {
        let (git, mut wanted) = (RepoPath::new(DOT_GIT), BTreeSet::from_iter(self.files.iter().cloned()));
        self.sends_git = !self.is_withheld(&git) && self.tree.folder(&git)?.is_some();
        if !self.sends_git && self.tree.stat(&git)?.is_some() {
            self.withheld.insert(git.clone());
        }
        let mut pending = Vec::from_iter(self.sends_git.then(|| git.clone()));
        while let Some(folder) = pending.pop() {
            let Some(listing) = self.tree.folder(&folder)? else { continue };
            for (name, kind) in listing.list().doing(format_args!("list {folder}"))? {
                let is_known = name.ends_with(b"HEAD") || GIT_NAMES.iter().any(|it| name.starts_with(it.as_bytes()));
                let is_other_config = name.starts_with(b"config") && name != b"config";
                if !name.ends_with(b".lock") && (folder != git || is_known && !is_other_config) {
                    pending.extend(kind.is_dir().then(|| folder.join(&name)));
                    wanted.insert(folder.join(&name));
                }
            }
        }
        wanted.retain(|path| !self.is_withheld(path));
        let folders: BTreeSet<_> = wanted.iter().flat_map(RepoPath::ancestors).filter(|it| !it.is_root()).collect();
        wanted.extend(folders);
        Ok(wanted)
    }

    fn pack_command(
        &self,
        parcel: &mut Builder<impl Write>,
        packing: &Packing,
        gone: &[RepoPath],
        sent: &[RepoPath],
    ) -> io::Result<()> {
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        let variables = packing.variables.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        let setting =
            [self.folder.as_bytes().to_vec(), format!("{:o}", umask.bits()).into(), merges_output().to_string().into()];
        let in_work = |paths: &[RepoPath]| paths.iter().map(|path| [WORK, path.as_bytes()].concat()).collect();
        let lists: [(&str, Vec<Vec<u8>>); 5] = [
            ("words", packing.words.iter().map(|word| word.as_bytes().to_vec()).collect()),
            ("variables", variables.collect()),
            ("setting", setting.into()),
            ("gone", in_work(gone)),
            ("sent", in_work(sent)),
        ];
        for (name, items) in lists {
            let content: Vec<u8> = items.into_iter().flat_map(|item| item.into_iter().chain([0])).collect();
            parcel.append_data(&mut header(EntryType::Regular, 0o600, content.len() as u64), name, &content[..])?;
        }
        parcel.append_data(&mut header(EntryType::Directory, 0o755, 0), "work", io::empty())
    }
}

/// `None` for what is absent, or is no file, link or folder.
pub(super) fn inspect(parent: &Folder, path: &RepoPath, before: Option<Held>) -> io::Result<Option<Held>> {
    let Some(stat) = parent.stat(path.name())? else { return Ok(None) };
    let (identity, mode) = (Identity::from(&stat), stat.st_mode & 0o777);
    let digest = match (FileType::from_raw_mode(stat.st_mode), before) {
        (FileType::Directory, _) => return Ok(Some(Held::Folder { mode })),
        (_, Some(Held::Leaf { digest, identity: known })) if known == identity => Some(digest),
        (FileType::Symlink, _) => Some(digest(None, parent.read_link(path.name())?.as_bytes())?),
        (FileType::RegularFile, _) => {
            parent.file(path.name())?.map(|(file, _)| digest(Some(mode), file)).transpose()?
        }
        _ => None,
    };
    Ok(digest.map(|digest| Held::Leaf { digest, identity }))
}

fn append(parcel: &mut Builder<impl Write>, parent: &Folder, path: &RepoPath) -> io::Result<()> {
    let name = [WORK, path.as_bytes()].concat();
    let (name, stat) = (Path::new(OsStr::from_bytes(&name)), parent.stat(path.name())?.ok_or(io::ErrorKind::NotFound)?);
    let mode = stat.st_mode & 0o777;
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => parcel.append_data(&mut header(EntryType::Directory, mode, 0), name, io::empty()),
        FileType::Symlink => {
            let target = parent.read_link(path.name())?;
            parcel.append_link(&mut header(EntryType::Symlink, mode, 0), name, OsStr::from_bytes(target.as_bytes()))
        }
        _ => {
            let (mut file, stat) = parent.file(path.name())?.ok_or(io::ErrorKind::NotFound)?;
            if path.as_bytes() == GIT_CONFIG {
                let mut text = Vec::new();
                let text = file.read_to_end(&mut text).map(|_| plain_settings(&String::from_utf8_lossy(&text)))?;
                return parcel.append_data(
                    &mut header(EntryType::Regular, mode, text.len() as u64),
                    name,
                    text.as_bytes(),
                );
            }
            let size = stat.st_size.unsigned_abs();
            parcel.append_data(&mut header(EntryType::Regular, mode, size), name, (&file).take(size))?;
            match file.stream_position()? == size {
                true => Ok(()),
                false => Err(io::Error::other("it shrank while it was read")),
            }
        }
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header
}

fn plain_settings(config: &str) -> String {
    let (mut plain, mut section) = ("[gc]\nauto = 0\n[maintenance]\nauto = false\n".to_owned(), String::new());
    for line in config.lines().map(str::trim) {
        if let Some(rest) = line.strip_prefix('[') {
            section = rest.trim_end_matches(']').to_ascii_lowercase();
        } else if let Some((key, _)) = line.split_once('=').filter(|_| !line.ends_with('\\')) {
            let key = format!("{section}.{}", key.trim().to_ascii_lowercase());
            if section == "extensions" || GIT_SETTINGS.contains(&key.as_str()) {
                plain += &format!("[{section}]\n{line}\n");
            }
        }
    }
    plain
}
