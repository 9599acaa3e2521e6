use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::error::shown;
use crate::policy::HostPolicy;
use crate::{PolicyError, Result, Sources};

/// A version of the project's file that loosens something which no person has accepted.
#[derive(Debug)]
pub struct Untrusted {
    /// Everything that this version loosens, in words that are safe to print.
    pub entries: Vec<String>,
    saved: Vec<u8>,
    trust_file: PathBuf,
}

impl Untrusted {
    /// `None` if nothing waits for trust.
    pub fn find(sources: &Sources<'_>) -> Result<Option<Self>> {
        let project = HostPolicy::load(sources)?.project()?.filter(|project| project.untrusted > 0);
        Ok(project.map(|project| Self {
            entries: project.loosenings,
            saved: project.saved,
            trust_file: sources.trust_file.to_owned(),
        }))
    }

    /// Trusts the bytes that `entries` describes, whatever the project's file holds by now.
    pub fn accept(&self) -> Result<()> {
        self.keep_copy().map_err(|cause| PolicyError::Trust { file: shown(&self.trust_file), cause })
    }

    fn keep_copy(&self) -> io::Result<()> {
        if let Some(folder) = self.trust_file.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let partial = self.trust_file.with_added_extension(std::process::id().to_string());
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&partial)?;
        file.write_all(&self.saved)
            .and_then(|()| file.sync_all())
            .and_then(|()| fs::rename(&partial, &self.trust_file))
            .inspect_err(|_| drop(fs::remove_file(&partial)))
    }
}
