use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::Duration;

use nix::sys::signal::{SigHandler, Signal, signal};

static LAST_WORDS: OnceLock<(&str, u8)> = OnceLock::new();

/// Ends this process with `message` on stderr once `time` has passed. It takes no thread, so commands can still be launched.
pub fn exit_after(time: Duration, message: &'static str, status: u8) {
    LAST_WORDS.get_or_init(|| (message, status));
    // SAFETY: the handler only reads a cell that is already set, and makes two async-signal-safe calls.
    if unsafe { signal(Signal::SIGALRM, SigHandler::Handler(give_up)) }.is_ok() {
        nix::unistd::alarm::set(time.as_secs().clamp(1, u32::MAX.into()) as u32);
    }
}

extern "C" fn give_up(_: c_int) {
    if let Some((message, status)) = LAST_WORDS.get() {
        let _ = rustix::io::write(rustix::stdio::stderr(), message.as_bytes());
        // SAFETY: `_exit` runs no handler and touches no state that the interrupted code may hold.
        unsafe { libc::_exit((*status).into()) }
    }
}
