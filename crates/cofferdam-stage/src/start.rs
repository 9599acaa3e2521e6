//! When a command started, on the clock that stamps files.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{Timespec, Timestamps, UTIME_NOW};
use serde::{Deserialize, Serialize};

use crate::Identity;
use crate::git::Census;

/// A time as the kernel writes it into a file's ctime. That clock may tick only every few milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    /// No change made so far is stamped later than this. `dial` is any file or folder of ours that may be touched.
    pub fn now(dial: impl AsFd) -> io::Result<Self> {
        // Since Linux 6.13, a file whose time has just been read gets a precise stamp next.
        rustix::fs::fstat(&dial)?;
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        rustix::fs::futimens(&dial, &Timestamps { last_access: now, last_modification: now })?;
        Ok(Self(Identity::from(&rustix::fs::fstat(&dial)?).changed))
    }

    /// Returns once every change from here on will be stamped later than this moment.
    pub fn wait_until_past(self, dial: impl AsFd) -> io::Result<()> {
        while Self::now(&dial)? == self {
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }

    pub fn precedes(self, change: &Identity) -> bool {
        self.0 < change.changed
    }
}

/// What is known of the tree as a command found it.
#[derive(Debug)]
pub struct Start {
    pub moment: Moment,
    /// Git's index at that moment. Git replaces it by rename, so holding it open keeps it.
    pub index: Option<File>,
    /// Only the process that has waited for the command has one.
    pub census: Option<Arc<Census>>,
    /// Whether a command is still waited for, as opposed to processes that outlived theirs.
    pub is_foreground: bool,
}

impl Start {
    pub fn now(layout: &crate::Layout, dial: impl AsFd) -> io::Result<Self> {
        let index = layout.git.as_ref().and_then(|git| File::open(git.own.join("index")).ok());
        Ok(Self { moment: Moment::now(dial)?, index, census: None, is_foreground: true })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { index: self.index.as_ref().map(File::try_clone).transpose()?, census: self.census.clone(), ..*self })
    }
}
