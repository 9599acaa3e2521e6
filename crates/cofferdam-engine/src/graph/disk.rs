//! The working tree, for the import graph to read.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use cofferdam_code::MAX_BYTES;
use cofferdam_core::{Derive, Disk, FactError, Node, RepoPath};
use cofferdam_stage::{Folder, Identity};
use rustix::fs::FileType;

use super::cache::{Cache, Shard};
use crate::EngineError;

/// With fewer folders to read, threads cost more than they save.
const FOLDERS_PER_THREAD: usize = 24;

pub(crate) struct CachedDisk {
    root: Folder,
    cache: Cache,
    /// What has been loaded of the cache, by folder.
    shards: Mutex<HashMap<String, Shard>>,
}

/// The names asked for in one folder, each with the place for its answer.
type Questions<'a> = Vec<(&'a str, &'a mut Option<Vec<u8>>)>;

impl CachedDisk {
    pub fn new(root: Folder, cache: PathBuf) -> Self {
        Self { root, cache: Cache::new(cache), shards: Mutex::default() }
    }

    /// A folder that the user may not read can't be imported from either.
    fn folder(&self, path: &str) -> io::Result<Option<Folder>> {
        match self.root.descend(&path.into()) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
            opened => opened,
        }
    }

    fn derive_in(&self, path: &str, questions: Questions<'_>, derive: Derive) -> Result<(), FactError> {
        let Some(folder) = self.folder(path).map_err(failed(path))? else { return Ok(()) };
        let loaded = locked(&self.shards).remove(path);
        let mut shard = loaded.unwrap_or_else(|| self.cache.load(path));
        let mut has_news = false;
        for (name, answer) in questions {
            let file = || RepoPath::from(path).join(name).to_str_lossy().into_owned();
            let Some(stat) = folder.stat(name.as_bytes()).map_err(|cause| failed(&file())(cause))? else { continue };
            *answer = shard.get(name, &Identity::from(&stat)).map(<[u8]>::to_vec);
            if answer.is_none()
                && let Some((content, identity)) = read(&folder, name).map_err(failed(&file()))?
            {
                let derived = answer.insert(derive(&file(), &content));
                if self.cache.has_settled(&identity) {
                    shard.insert(name, identity, derived.clone());
                    has_news = true;
                }
            }
        }
        if has_news {
            let names = folder.list().map_err(failed(path))?;
            shard.retain(|name| names.binary_search_by(|(listed, _)| listed[..].cmp(name.as_bytes())).is_ok());
            self.cache.save(path, &shard);
        }
        locked(&self.shards).insert(path.to_owned(), shard);
        Ok(())
    }
}

impl Disk for CachedDisk {
    fn list(&self, path: &str) -> Result<Vec<(String, Node)>, FactError> {
        let Some(folder) = self.folder(path).map_err(failed(path))? else { return Ok(Vec::new()) };
        let entry = |(name, file_type)| {
            let node = match file_type {
                FileType::RegularFile => Node::File,
                FileType::Directory => Node::Folder,
                FileType::Symlink => Node::Link,
                _ => return None,
            };
            Some((String::from_utf8(name).ok()?, node))
        };
        Ok(folder.list().map_err(failed(path))?.into_iter().filter_map(entry).collect())
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, FactError> {
        let (folder, name) = split(path);
        let Some(folder) = self.folder(folder).map_err(failed(path))? else { return Ok(None) };
        Ok(read(&folder, name).map_err(failed(path))?.map(|(content, _)| content))
    }

    fn link_target(&self, path: &str) -> Result<Option<String>, FactError> {
        let (folder, name) = split(path);
        let target = self.folder(folder).map_err(failed(path))?.and_then(|it| it.read_link(name.as_bytes()).ok());
        Ok(target.map(|target| target.to_str_lossy().into_owned()))
    }

    fn derived(&self, paths: &[&str], derive: Derive) -> Result<Vec<Option<Vec<u8>>>, FactError> {
        let mut answers = vec![None; paths.len()];
        let mut folders: BTreeMap<&str, Questions<'_>> = BTreeMap::new();
        for ((folder, name), answer) in paths.iter().map(|path| split(path)).zip(&mut answers) {
            folders.entry(folder).or_default().push((name, answer));
        }
        let helpers = match folders.len() / FOLDERS_PER_THREAD {
            0 => 0,
            wanted => wanted.min(thread::available_parallelism().map_or(1, NonZero::get) - 1),
        };
        let queue = Mutex::new(folders.into_iter());
        let work = || {
            std::iter::from_fn(|| locked(&queue).next())
                .try_for_each(|(folder, names)| self.derive_in(folder, names, derive))
        };
        thread::scope(|scope| {
            let helpers: Vec<_> =
                (0..helpers).filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
            let crashed = |_| Err(FactError::new("reading the imports crashed"));
            helpers.into_iter().fold(work(), |outcome, helper| outcome.and(helper.join().unwrap_or_else(crashed)))
        })?;
        drop(queue);
        Ok(answers)
    }
}

/// The identity is from before the read, so a write during it shows next time. A file too large to parse is cut just
/// past the limit.
fn read(folder: &Folder, name: &str) -> io::Result<Option<(Vec<u8>, Identity)>> {
    let Some((file, stat)) = folder.file(name.as_bytes())? else { return Ok(None) };
    let identity = Identity::from(&stat);
    let mut content = Vec::with_capacity(identity.size.min(MAX_BYTES) as usize + 1);
    file.take(MAX_BYTES + 1).read_to_end(&mut content)?;
    Ok(Some((content, identity)))
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn failed(path: &str) -> impl FnOnce(io::Error) -> FactError {
    move |cause| FactError::new(EngineError::Io { action: format!("read {}", RepoPath::from(path)), cause })
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
