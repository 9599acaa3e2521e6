use std::fmt::Display;
use std::io;

use bytesize::ByteSize;
use cofferdam_core::printable;

pub type Result<T, E = EngineError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Policy(#[from] cofferdam_policy::PolicyError),
    #[error(transparent)]
    Sandbox(#[from] cofferdam_sandbox::SandboxError),
    #[error(transparent)]
    Stage(#[from] cofferdam_stage::StageError),
    #[error(transparent)]
    Gate(#[from] cofferdam_gate::GateError),
    #[error(transparent)]
    Ledger(#[from] cofferdam_ledger::LedgerError),
    #[error(transparent)]
    Harness(#[from] cofferdam_harness::HarnessError),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("cofferdam's state is hidden inside a sandbox; run this command outside it")]
    InsideSandbox,
    #[error("`{}` cannot name a sandbox: use up to 64 letters, digits, `-`, `_` and `.`", printable(.0))]
    BadName(String),
    #[error("there is no sandbox named {0}; `cofferdam sandbox list` shows them")]
    NoSuchSandbox(String),
    #[error("a sandbox named {0} exists already")]
    SandboxExists(String),
    #[error("no change is kept under the id {}; `cofferdam sandbox list` shows those that are", printable(.0))]
    NoSuchChange(String),
    #[error("nothing was refused under the id {}; `cofferdam review` shows what waits", printable(.0))]
    NoSuchEscalation(String),
    /// An escalation that can't be ruled on any more. The text says what became of it.
    #[error("{0}")]
    Settled(String),
    #[error("{}: there is no such file or folder in the sandbox", printable(.0))]
    NoSuchFile(String),
    /// A path, edit, pattern or patch that can't be used. The text says why.
    #[error("{0}")]
    Unfit(String),
    #[error("the sandbox {0} has expired. What it staged is kept, and a new expiry lets it run again")]
    Expired(String),
    #[error("there is no landing to undo")]
    NothingToUndo,
    #[error("{0} has been undone already")]
    AlreadyUndone(String),
    #[error("the stage holds {}, and the policy's `max_staged` is {}", ByteSize(*.held), ByteSize(*.limit))]
    StageTooLarge { held: u64, limit: u64 },
    /// What was asked for can't be done as asked. The text says why, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("the sandbox's keeper does not answer; its log is {0}. `cofferdam sandbox stop` ends it")]
    KeeperSilent(String),
    #[error(
        "{cause}\nNothing landed. The change is kept as {id}.\n  try again: cofferdam apply --id {id}\n  \
         change it: cofferdam run --amend {id} -- COMMAND\n  drop it: cofferdam discard --id {id}"
    )]
    Kept { id: String, cause: Box<EngineError> },
}

impl EngineError {
    /// Whether the same request would fail again, because of what it asks for.
    pub fn is_bad_input(&self) -> bool {
        use cofferdam_stage::StageError as Stage;
        use io::ErrorKind::{InvalidFilename, InvalidInput, IsADirectory, NotADirectory};
        match self {
            Self::Io { cause, .. } | Self::Stage(Stage::Io { cause, .. }) => {
                matches!(cause.kind(), InvalidFilename | InvalidInput | IsADirectory | NotADirectory)
            }
            Self::Stage(cause) => matches!(
                cause,
                Stage::BadPatch(_)
                    | Stage::UnfitPatch { .. }
                    | Stage::Outside(_)
                    | Stage::Hidden(_)
                    | Stage::Special { .. }
                    | Stage::TooDeep(_)
            ),
            _ => matches!(self, Self::BadName(_) | Self::Unfit(_)),
        }
    }
}

/// Names the step of a failed system call.
pub(crate) trait Doing<T> {
    fn doing(self, action: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| EngineError::Io { action: action.to_string(), cause: cause.into() })
    }
}
