//! The times that landed files get.
//!
//! They are fresh, so that a build on the host takes notice. They keep the order in which the files were written, so that
//! `make` still knows an output from before its source's last edit. An ignored file is most often such an output, and keeps
//! its own time as an artefact does, since the user may have edited its source meanwhile. But one that has waited may be
//! an input, whose old version a build on the host has read.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use cofferdam_core::{Change, Digest, RepoPath};

use crate::Extras;

/// Coarse enough to show in a time that is kept as a floating-point number.
const STEP: Duration = Duration::from_micros(1);

/// When each file of a stage was last written, and with what.
#[derive(Clone, Debug, Default)]
pub struct WriteOrder(HashMap<RepoPath, (Digest, i64)>);

impl WriteOrder {
    pub(crate) fn note(&mut self, path: RepoPath, content: Digest, modified: i64) {
        self.0.insert(path, (content, modified));
    }

    /// `None` for content that a merge has made, which no command has seen.
    fn of(&self, edit: &Change) -> Option<i64> {
        let (content, modified) = self.0.get(&edit.path)?;
        (edit.after.as_ref()?.digest() == Some(content)).then_some(*modified)
    }
}

pub(crate) struct Times<'a> {
    order: Option<&'a WriteOrder>,
    has_waited: bool,
    oldest_first: Vec<i64>,
    now: SystemTime,
}

impl<'a> Times<'a> {
    pub fn new(&Extras { order, has_waited, .. }: &Extras<'a>, edits: &[Change]) -> Self {
        let distinct: BTreeSet<i64> = edits.iter().filter_map(|edit| order?.of(edit)).collect();
        Self { order, has_waited, oldest_first: distinct.into_iter().collect(), now: SystemTime::now() }
    }

    pub fn of(&self, edit: &Change) -> SystemTime {
        let Some(modified) = self.order.and_then(|order| order.of(edit)) else { return self.now };
        if edit.ignored && (edit.before.is_none() || !self.has_waited) {
            return SystemTime::UNIX_EPOCH + Duration::from_nanos(modified.try_into().unwrap_or_default());
        }
        let steps = self.oldest_first.len() - self.oldest_first.partition_point(|&other| other < modified);
        self.now - STEP * u32::try_from(steps).unwrap_or(u32::MAX)
    }
}
