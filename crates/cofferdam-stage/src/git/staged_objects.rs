//! Objects that the host doesn't have yet. Each is checked against its name before anything reads it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::sync::atomic::AtomicBool;

use cofferdam_core::Entry;
use gix::ObjectId;
use gix::objs::{Kind, decode, encode};
use gix::odb::pack::index::verify::{Mode, integrity};
use gix::odb::pack::{Bundle, cache, data, index};
use gix::zlib::stream::{deflate, inflate};
use gix::zlib::{Compression, Decompress, Inflate};

use super::error::Reading;
use super::objects::malformed;
use crate::error::Doing;
use crate::{Result, Store};

pub(super) const LARGEST_OBJECT: usize = 2 << 30;

#[derive(Default)]
pub(super) struct StagedObjects {
    loose: HashMap<ObjectId, Entry>,
    packs: Vec<Bundle>,
}

impl StagedObjects {
    /// Takes the file in if it holds the object `id`, and says whether it does.
    pub fn admit_loose(&mut self, id: ObjectId, file: &Entry, store: &Store) -> Result<bool> {
        let mut hasher = gix::hash::io::Write::new(io::sink(), id.kind());
        let genuine = io::copy(&mut inflated(id, file, store)?, &mut hasher).is_ok()
            && hasher.hash.try_finalize().is_ok_and(|found| found == id);
        if genuine {
            self.loose.insert(id, file.clone());
        }
        Ok(genuine)
    }

    /// Takes the pack in if every object in it is what its index says, and says whether that is so.
    pub fn admit_pack(&mut self, pack: data::File, index: index::File) -> bool {
        let bundle = Bundle { pack: pack.with_alloc_limit_bytes(Some(LARGEST_OBJECT)), index };
        let options = integrity::Options { verify_mode: Mode::HashCrc32, thread_limit: Some(1), ..Default::default() };
        let genuine = bundle.pack.num_objects() == bundle.index.num_objects()
            && bundle.verify_integrity(&mut gix::progress::Discard, &AtomicBool::new(false), options).is_ok();
        if genuine {
            self.packs.push(bundle);
        }
        genuine
    }

    pub fn write(&mut self, id: ObjectId, kind: Kind, content: &[u8], store: &Store) -> Result<()> {
        let mut deflater = deflate::Write::new(Vec::new(), Compression::default());
        let header = encode::loose_header(kind, content.len() as u64);
        let written = deflater.write_all(&header).and_then(|()| deflater.write_all(content));
        written.and_then(|()| deflater.flush()).doing("compress", id)?;
        self.loose.insert(id, store.put_file(&deflater.into_inner(), 0o444)?);
        Ok(())
    }

    pub fn loose_file(&self, id: ObjectId) -> Option<Entry> {
        self.loose.get(&id).cloned()
    }

    pub fn holds(&self, id: ObjectId) -> bool {
        self.loose.contains_key(&id) || self.packs.iter().any(|bundle| bundle.index.lookup(id).is_some())
    }

    pub fn find(&self, id: ObjectId, store: &Store) -> Result<Option<(Kind, Vec<u8>)>> {
        let mut buffer = Vec::new();
        if let Some(file) = self.loose.get(&id) {
            inflated(id, file, store)?.read_to_end(&mut buffer).doing("read git object", id)?;
            let header = decode::loose_header(&buffer).ok();
            let (kind, _, start) =
                header.filter(|&(_, size, start)| size == (buffer.len() - start) as u64).ok_or(malformed(id))?;
            buffer.drain(..start);
            return Ok(Some((kind, buffer)));
        }
        let Some(bundle) = self.packs.iter().find(|bundle| bundle.index.lookup(id).is_some()) else { return Ok(None) };
        let found = bundle.find(&id, &mut buffer, &mut Inflate::default(), &mut cache::Never);
        Ok(found.reading(format_args!("git object {id}"))?.map(|(object, _)| (object.kind, object.data.to_vec())))
    }
}

fn inflated(id: ObjectId, file: &Entry, store: &Store) -> Result<impl Read> {
    let path = store.path(file.digest().ok_or(malformed(id))?);
    let source = BufReader::new(File::open(&path).doing("read", path.display())?);
    Ok(Inflater { source, state: Decompress::new() }.take(LARGEST_OBJECT as u64))
}

struct Inflater {
    source: BufReader<File>,
    state: Decompress,
}

impl Read for Inflater {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        inflate::read(&mut self.source, &mut self.state, buffer)
    }
}
