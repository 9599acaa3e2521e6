//! Removes from the store what nothing names any more, while other processes go on sealing.
//!
//! Content is stored a moment before anything names it, so only what has not been stored for an hour may go. Storing
//! what is there already renews its time, under a lock that keeps that from crossing with its removal.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cofferdam_core::Digest;

use crate::error::Doing;
use crate::{Result, Store};

const GRACE: Duration = Duration::from_secs(60 * 60);

impl Store {
    /// Returns the bytes that are left.
    pub fn collect(&self, named: &HashSet<Digest>) -> Result<u64> {
        let attempt = || {
            let (folder, mut left) = (File::open(self.folder())?, 0);
            for entry in fs::read_dir(self.folder())? {
                let entry = entry?;
                let is_named = entry.file_name().to_string_lossy().parse().is_ok_and(|digest| named.contains(&digest));
                folder.lock()?;
                match entry.metadata() {
                    Ok(found) if !is_named && is_older(&found, GRACE) => fs::remove_file(entry.path())?,
                    Ok(found) => left += found.len(),
                    // A partial file that has got its name meanwhile.
                    Err(_) => {}
                }
                folder.unlock()?;
            }
            io::Result::Ok(left)
        };
        if self.folder().exists() { attempt().doing("clear out", self.folder().display()) } else { Ok(0) }
    }

    /// Whether a file that was just seen is sure to stay for at least half the grace period.
    pub(crate) fn renew(&self, path: &Path, seen: &Metadata) -> bool {
        let touch = || {
            let folder = File::open(self.folder())?;
            folder.lock_shared()?;
            File::open(path)?.set_modified(SystemTime::now())
        };
        !is_older(seen, GRACE / 2) || touch().is_ok()
    }
}

fn is_older(file: &Metadata, age: Duration) -> bool {
    file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|passed| passed > age))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_old_unnamed_and_not_stored_again_goes() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path().join("store"));
        let digests = ["named", "again", "young", "stale"].map(|content| store.put(content.as_bytes()).unwrap());
        for digest in [&digests[0], &digests[1], &digests[3]] {
            File::open(store.path(digest)).unwrap().set_modified(SystemTime::now() - 2 * GRACE).unwrap();
        }
        store.put(b"again").unwrap();
        assert_eq!(store.collect(&HashSet::from([digests[0]])).unwrap(), 15);
        assert_eq!(digests.map(|digest| store.read(&digest).is_ok()), [true, true, true, false]);
    }

    #[test]
    fn what_a_killed_writer_left_goes_once_it_is_old() {
        let folder = tempfile::tempdir().unwrap();
        let (old, young) = (folder.path().join(".7-0"), folder.path().join(".8-0"));
        File::create(&old).unwrap().set_modified(SystemTime::now() - 2 * GRACE).unwrap();
        File::create(&young).unwrap();
        Store::new(folder.path().to_owned()).collect(&HashSet::new()).unwrap();
        assert_eq!((old.exists(), young.exists()), (false, true));
    }
}
