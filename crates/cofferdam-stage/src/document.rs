//! Small JSON files that are replaced whole, and carry the version of their format.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::{Result, StageError};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.doing("read", path.display())?,
    };
    let damaged = |cause| StageError::Damaged { path: path.display().to_string(), cause };
    if serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&bytes).map_err(damaged)?.version > VERSION {
        return Err(StageError::TooNew(path.display().to_string()));
    }
    Ok(Some(serde_json::from_slice::<Versioned<T>>(&bytes).map_err(damaged)?.content))
}

/// Atomic against a crash of this process. The caller holds whatever lock guards `path`.
pub fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    replace(path, content, |_| Ok(())).doing("write", path.display())
}

/// Also survives a power cut.
pub(crate) fn write_durably(path: &Path, content: &impl Serialize) -> Result<()> {
    let sync_name = |()| File::open(path.with_file_name("."))?.sync_all();
    replace(path, content, File::sync_data).and_then(sync_name).doing("write", path.display())
}

fn replace(path: &Path, content: &impl Serialize, flush: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    let partial = path.with_extension("partial");
    let mut file = File::create(&partial)?;
    file.write_all(&serde_json::to_vec(&Versioned { version: VERSION, content })?)?;
    flush(&file)?;
    fs::rename(partial, path)
}
