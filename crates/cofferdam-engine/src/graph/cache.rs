//! Remembers each source file's imports between calls, in one small file for each folder.
//!
//! An entry counts only while its file has the same inode, size and times, and no program can set a file's ctime.
//! A cache file that is damaged, or that another build of cofferdam wrote, fails its checksum and reads as empty. So
//! nothing here needs a lock, and no failure is an error.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use cofferdam_stage::Identity;
use serde::{Deserialize, Serialize};

/// Two writes within one tick of the file system's clock leave the same times.
const TICK: Duration = Duration::from_millis(20);
/// Where times come in whole seconds.
const COARSE_TICK: Duration = Duration::from_secs(2);

pub(super) struct Cache {
    folder: PathBuf,
    /// Before any file was read.
    opened: Duration,
    key: OnceLock<[u8; blake3::KEY_LEN]>,
}

/// The entries of one folder, by name.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Shard(BTreeMap<String, (Identity, serde_bytes::ByteBuf)>);

impl Shard {
    pub fn get(&self, name: &str, now: &Identity) -> Option<&[u8]> {
        self.0.get(name).filter(|(then, _)| then == now).map(|(_, derived)| &derived[..])
    }

    pub fn insert(&mut self, name: &str, identity: Identity, derived: Vec<u8>) {
        self.0.insert(name.to_owned(), (identity, derived.into()));
    }

    pub fn retain(&mut self, exists: impl Fn(&str) -> bool) {
        self.0.retain(|name, _| exists(name));
    }
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, opened: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), key: OnceLock::new() }
    }

    /// Whether any later write to this file is sure to change its identity.
    pub fn has_settled(&self, identity: &Identity) -> bool {
        let changed = Duration::from_nanos(identity.changed.try_into().unwrap_or_default());
        changed + if changed.subsec_nanos() == 0 { COARSE_TICK } else { TICK } < self.opened
    }

    pub fn load(&self, folder: &str) -> Shard {
        let stored = fs::read(self.path(folder)).unwrap_or_default();
        let intact = stored.split_first_chunk().filter(|&(checksum, body)| self.checksum(body) == *checksum);
        intact.and_then(|(_, body)| postcard::from_bytes(body).ok()).unwrap_or_default()
    }

    pub fn save(&self, folder: &str, shard: &Shard) {
        let Ok(body) = postcard::to_stdvec(shard) else { return };
        let (path, stored) = (self.path(folder), [&self.checksum(&body)[..], &body].concat());
        // Some file systems wait for the disk when a file is overwritten.
        let _ = fs::remove_file(&path);
        if fs::write(&path, &stored).is_err() {
            let _ = fs::create_dir_all(&self.folder).and_then(|()| fs::write(path, stored));
        }
    }

    fn path(&self, folder: &str) -> PathBuf {
        self.folder.join(&blake3::hash(folder.as_bytes()).to_hex()[..32])
    }

    fn checksum(&self, body: &[u8]) -> [u8; blake3::OUT_LEN] {
        blake3::keyed_hash(self.key.get_or_init(key_of_this_build), body).into()
    }
}

fn key_of_this_build() -> [u8; blake3::KEY_LEN] {
    let program = fs::metadata(crate::program::RUNNING).map(|it| (it.len(), it.mtime(), it.mtime_nsec()));
    blake3::hash(format!("{} {:?}", env!("CARGO_PKG_VERSION"), program.ok()).as_bytes()).into()
}
