//! How a command ended, as the number that a shell would give. These are a contract with scripts.

use std::io;

use cofferdam_sandbox::Ending;

const TIMED_OUT: u8 = 124;
/// Cofferdam or the provider failed, and not the command.
pub const OWN_ERROR: u8 = 125;
const NOT_EXECUTABLE: u8 = 126;
pub const NOT_FOUND: u8 = 127;
const SIGNALLED: i32 = 128;
pub(crate) const KILLED: u8 = (SIGNALLED + nix::libc::SIGKILL) as u8;

pub fn of(ending: &Ending) -> u8 {
    match *ending {
        Ending::Exited(status) => status as u8,
        Ending::Signalled(signal) => (SIGNALLED + signal) as u8,
        Ending::Ended(_) => KILLED,
        Ending::Failed(_) => OWN_ERROR,
        Ending::TimedOut => TIMED_OUT,
        Ending::NotStarted(errno) if io::Error::from_raw_os_error(errno).kind() == io::ErrorKind::NotFound => NOT_FOUND,
        Ending::NotStarted(_) => NOT_EXECUTABLE,
    }
}
