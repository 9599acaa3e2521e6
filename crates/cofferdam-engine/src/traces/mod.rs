//! What the ledger can tell afterwards, and how long it keeps it.

mod blame;
mod comments;
mod history;
mod log;
pub mod markdown;
mod receipt;
mod retention;
mod stats;
mod time;

pub use cofferdam_ledger::{Event, Filter, Soundness, now};

pub use self::blame::{Blame, Origin};
pub use self::log::{Tone, Trace};
pub use self::receipt::{Dependency, Exception, Receipt};
pub use self::retention::Pruned;
pub(crate) use self::retention::digests_in;
pub use self::stats::{Attention, Figure, RuleStats, Share, Stats, Tally};
pub use self::time::{ago, milliseconds, span, timestamp};
