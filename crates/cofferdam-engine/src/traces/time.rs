//! The ledger's milliseconds, for people.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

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

/// RFC 3339, in UTC.
pub fn timestamp(at: i64) -> String {
    const END_OF_YEAR_9999: i64 = 253_402_300_799_000;
    let time = UNIX_EPOCH + Duration::from_millis(at.clamp(0, END_OF_YEAR_9999) as u64);
    humantime::format_rfc3339_seconds(time).to_string()
}

pub fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
