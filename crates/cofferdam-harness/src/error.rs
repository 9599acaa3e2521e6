use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub type Result<T, E = HarnessError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum HarnessError {
    #[error("the hook's payload is unreadable: {0}")]
    Payload(String),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {problem}", path.display())]
    Settings { path: PathBuf, problem: String },
}

impl HarnessError {
    pub(crate) fn settings(path: &Path, problem: impl ToString) -> Self {
        Self::Settings { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    const LARGEST: u64 = 64 << 20;
    let read = || {
        let mut bytes = Vec::new();
        if File::open(path)?.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
            return Err(io::Error::other("it is larger than 64 MiB"));
        }
        String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8; save it as UTF-8"))
    };
    match read() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| HarnessError::Read { path: path.to_owned(), cause }),
    }
}
