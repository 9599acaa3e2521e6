use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use cofferdam_core::{Digest, Entry};

use crate::Result;
use crate::error::Doing;

const CHUNK: u64 = 256 << 10;
/// A copy has no holes, so one `truncate` could keep a landing busy for hours, and fill the disk.
const MOST_HOLES: u64 = 4 << 30;

/// File contents by digest, in a folder that no sandbox can write. Only these copies are judged and landed.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

impl Store {
    /// The folder is made on the first write.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn put(&self, content: &[u8]) -> Result<Digest> {
        let digest = Digest(blake3::hash(content).into());
        if !self.holds(&digest, content.len() as u64) {
            self.write(|file| file.write_all(content).map(|()| digest)).doing("write to", self.folder.display())?;
        }
        Ok(digest)
    }

    /// Stores `content`, and describes it as a file with this mode.
    pub fn put_file(&self, content: &[u8], mode: u32) -> Result<Entry> {
        Ok(Entry::File { digest: self.put(content)?, size: content.len() as u64, mode })
    }

    /// Stores a file that may still be changing: the digest is always of the very bytes that are stored.
    pub(crate) fn copy_in(&self, mut source: File, mode: u32) -> io::Result<Entry> {
        let metadata = source.metadata()?;
        if metadata.len().saturating_sub(metadata.blocks() * 512) > MOST_HOLES {
            return Err(io::Error::other("it is a sparse file with more than 4 GiB of holes"));
        }
        let (mut digest, mut size) = pump(&mut source, &mut io::sink())?;
        if !self.holds(&digest, size) {
            source.rewind()?;
            digest = self.write(|file| {
                (digest, size) = pump(&mut source, file)?;
                Ok(digest)
            })?;
        }
        Ok(Entry::File { digest, size, mode })
    }

    pub fn read(&self, digest: &Digest) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.copy_out(digest, &mut content)?;
        Ok(content)
    }

    /// Fails if the stored bytes no longer match their digest, as after a power cut.
    pub fn copy_out(&self, digest: &Digest, sink: &mut impl Write) -> Result<()> {
        let path = self.path(digest);
        let mut source = File::open(&path).doing("read", path.display())?;
        if pump(&mut source, sink).doing("copy", path.display())?.0 != *digest {
            return Err(io::Error::other("the stored copy is damaged")).doing("read", path.display());
        }
        Ok(())
    }

    /// Where this content is kept, for a reader that needs a file.
    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn holds(&self, digest: &Digest, size: u64) -> bool {
        let path = self.path(digest);
        fs::metadata(&path).is_ok_and(|stored| stored.len() == size && self.renew(&path, &stored))
    }

    fn write(&self, fill: impl FnOnce(&mut File) -> io::Result<Digest>) -> io::Result<Digest> {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let partial = self.folder.join(format!(".{}-{}", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed)));
        let mut file = create_private(&partial).or_else(|_| {
            fs::create_dir_all(&self.folder)?;
            create_private(&partial)
        })?;
        let stored = fill(&mut file).and_then(|digest| fs::rename(&partial, self.path(&digest)).map(|()| digest));
        if stored.is_err() {
            let _ = fs::remove_file(&partial);
        }
        stored
    }
}

/// Copies to the end, and returns the digest and size of what went by.
fn pump(source: &mut File, sink: &mut impl Write) -> io::Result<(Digest, u64)> {
    let mut hasher = blake3::Hasher::new();
    let mut chunk = Vec::with_capacity(CHUNK as usize);
    loop {
        chunk.clear();
        let length = Read::by_ref(source).take(CHUNK).read_to_end(&mut chunk)?;
        hasher.update(&chunk);
        sink.write_all(&chunk)?;
        if (length as u64) < CHUNK {
            return Ok((Digest(hasher.finalize().into()), hasher.count()));
        }
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}
