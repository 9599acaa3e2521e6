//! The ledger's milliseconds, for people.

use cofferdam_core::count;
use cofferdam_ledger::now;

/// In its largest whole unit: "3 minutes".
pub fn span(milliseconds: i64) -> String {
    let seconds = milliseconds.max(0) as u64 / 1000;
    let units = [(86_400, "day"), (3_600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, "second"));
    count(seconds / length, unit)
}

pub fn ago(at: i64) -> String {
    format!("{} ago", span(now() - at))
}
