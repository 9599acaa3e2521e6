//! What one client may use.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// In bytes: of a request's body, of a command's output, and of one part of a file or a patch.
pub(crate) const LARGEST_BODY: usize = 8 << 20;
pub(crate) const LARGEST_OUTPUT: u64 = 16 << 20;
pub(crate) const LARGEST_PART: usize = 4 << 20;
/// Of a file that goes through E2B's routes.
pub(crate) const LARGEST_FILE: usize = 32 << 20;
pub(crate) const LARGEST_PAGE: usize = 1000;
/// The output of this many finished background processes is kept.
pub(crate) const FINISHED_KEPT: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// In each workspace.
    pub sandboxes: usize,
    /// That run at one time.
    pub commands: usize,
}

impl Limits {
    pub const DEFAULT: Self = Self { sandboxes: 128, commands: 128 };

    /// Each command holds up to eight descriptors, which the usual limit of 1,024 has no room for.
    pub(crate) fn make_room(self) {
        let (needed, Rlimit { current, maximum }) = (1024 + 8 * self.commands as u64, getrlimit(Resource::Nofile));
        let current = current.map(|current| current.max(needed.min(maximum.unwrap_or(needed))));
        // If this fails, so does a command that finds no room, and it says why.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}
