//! The host's git configuration. Staged configuration never gets here.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use bstr::BString;
use gix::config::file::{Metadata, includes, init};
use gix::config::path::interpolate;
use gix::config::{File, Source};
use gix::glob::pattern::Case;
use gix::hash::Kind;

use super::error::Reading;
use crate::error::Doing;
use crate::{GitDirs, Result};

pub(super) struct Settings(File);

impl Settings {
    pub fn load(git: Option<&GitDirs>) -> Result<Self> {
        let home = env::home_dir();
        let conditions = includes::conditional::Context { git_dir: git.map(|git| &*git.own), branch_name: None };
        let includes = includes::Options::follow(interpolation(home.as_deref()), conditions);
        let mut settings = File::default();
        for (path, source) in files(git, home.as_deref()) {
            let Some(mut text) = read_file(&path)? else { continue };
            let options = init::Options { includes, lossy: true, ignore_io_errors: false };
            let file = File::from_bytes_owned(&mut text, Metadata::from(source).at(&path), options);
            settings.append(file.reading(path.display())?).reading(path.display())?;
        }
        Ok(Self(settings))
    }

    pub fn text(&self, key: &str) -> Option<BString> {
        self.0.string(key)
    }

    /// Each remote's name, with each URL that it fetches from or pushes to.
    pub fn remotes(&self) -> Vec<(String, String)> {
        let mut remotes = Vec::new();
        for section in self.0.sections_by_name("remote").into_iter().flatten() {
            let Some(name) = section.header().subsection_name() else { continue };
            let urls = ["url", "pushurl"].into_iter().flat_map(|key| section.values(key));
            remotes.extend(urls.map(|url| (name.to_string(), url.to_string())));
        }
        remotes
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.0.boolean(key).ok().flatten()
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        self.0.path(key)?.interpolate(interpolation(env::home_dir().as_deref())).ok()
    }

    /// The user's file that `key` names, which by default is `name` in git's XDG folder.
    pub fn user_file(&self, key: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(key).or_else(|| Some(xdg_folder(env::home_dir().as_deref())?.join(name)));
        path.map_or(Ok(None), |path| read_file(&path))
    }

    pub fn case(&self) -> Case {
        if self.flag("core.ignoreCase") == Some(true) { Case::Fold } else { Case::Sensitive }
    }

    pub fn hash(&self) -> Kind {
        hash_of(&self.0)
    }
}

pub(super) fn hash_of(config: &File) -> Kind {
    if config.string("extensions.objectFormat").is_some_and(|name| name == "sha256") {
        Kind::Sha256
    } else {
        Kind::Sha1
    }
}

/// From the weakest to the strongest.
fn files(git: Option<&GitDirs>, home: Option<&Path>) -> Vec<(PathBuf, Source)> {
    let mut files = Vec::new();
    if env::var_os("GIT_CONFIG_NOSYSTEM").is_none() {
        files.push((env::var_os("GIT_CONFIG_SYSTEM").map_or("/etc/gitconfig".into(), PathBuf::from), Source::System));
    }
    if let Some(path) = env::var_os("GIT_CONFIG_GLOBAL") {
        files.push((path.into(), Source::User));
    } else {
        files.extend(xdg_folder(home).map(|folder| (folder.join("config"), Source::Git)));
        files.extend(home.map(|home| (home.join(".gitconfig"), Source::User)));
    }
    if let Some(git) = git {
        files.push((git.common.join("config"), Source::Local));
        files.push((git.own.join("config.worktree"), Source::Worktree));
    }
    files
}

fn xdg_folder(home: Option<&Path>) -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(chosen.or_else(|| Some(home?.join(".config")))?.join("git"))
}

fn interpolation(home_dir: Option<&Path>) -> interpolate::Context<'_> {
    interpolate::Context { home_dir, ..Default::default() }
}

/// A file of the host's. `None` if no regular file is there.
pub(super) fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
    match path.is_file().then(|| fs::read(path)).transpose() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        content => content.doing("read", path.display()),
    }
}
