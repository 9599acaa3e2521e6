use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub type Result<T, E = SandboxError> = std::result::Result<T, E>;

/// Serialisable, because most steps run in another process than the one that reports them.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub enum SandboxError {
    #[error("this machine does not let cofferdam use user namespaces ({cause}); `cofferdam doctor` names the fix")]
    NoUserNamespaces { cause: String },
    #[error("cannot mount an overlay on {} ({cause}); `cofferdam doctor` names the fix", .folder.display())]
    NoOverlay { folder: PathBuf, cause: String },
    #[error(
        "{} is a mount point inside {}, and the kernel cannot stage a folder that has mounts below it; \
         unmount it, or use --clone or --mode workspace-write",
        .mount.display(), .folder.display()
    )]
    MountBelow { folder: PathBuf, mount: PathBuf },
    #[error("the microvm provider needs {0}")]
    NoMicroVm(String),
    /// A provider's service can't be reached, or has failed. The text says how.
    #[error("the provider failed: {0}")]
    Remote(String),
    #[error("the sandbox cannot {step}: {cause}")]
    Step { step: String, cause: String },
    #[error("the sandbox ended unexpectedly")]
    Gone,
}

/// Names the step of a failed system call.
pub(crate) trait Step<T> {
    fn step(self, step: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: impl Display) -> Result<T> {
        self.map_err(|cause| SandboxError::Step { step: step.to_string(), cause: cause.into().to_string() })
    }
}
