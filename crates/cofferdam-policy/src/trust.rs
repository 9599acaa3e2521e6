use std::path::PathBuf;

use crate::error::shown;
use crate::policy::HostPolicy;
use crate::sections::hooks;
use crate::write::replace;
use crate::{PolicyError, Result, Sources};

/// A version of the project's file that loosens something which no person has accepted.
#[derive(Debug)]
pub struct Untrusted {
    /// Everything that this version loosens, in words that are safe to print.
    pub entries: Vec<String>,
    saved: Vec<u8>,
    programs: Vec<String>,
    trust_file: PathBuf,
}

impl Untrusted {
    /// `None` if nothing waits for trust.
    pub fn find(sources: &Sources<'_>) -> Result<Option<Self>> {
        let project = HostPolicy::load(sources)?.project()?.filter(|project| project.untrusted > 0);
        Ok(project.map(|project| Self {
            entries: project.loosenings,
            saved: project.saved,
            programs: project.programs,
            trust_file: sources.trust_file.to_owned(),
        }))
    }

    /// Trusts the bytes that `entries` describes, whatever the project's file holds by now.
    pub fn accept(&self) -> Result<()> {
        replace(&hooks::programs_file(&self.trust_file), self.programs.join("\n").as_bytes())
            .and_then(|()| replace(&self.trust_file, &self.saved))
            .map_err(|cause| PolicyError::Trust { file: shown(&self.trust_file), cause })
    }
}
