//! Exit statuses. They are a contract with scripts.

use cofferdam_core::Decision;

pub const OK: u8 = 0;
pub const ERROR: u8 = 2;

pub const RUN_BLOCKED: u8 = 121;
pub const RUN_HELD: u8 = 122;
pub const RUN_TIMED_OUT: u8 = 124;
pub const RUN_ERROR: u8 = 125;
pub const RUN_NOT_EXECUTABLE: u8 = 126;
pub const RUN_NOT_FOUND: u8 = 127;

pub fn of(decision: Decision) -> u8 {
    match decision {
        Decision::Allow | Decision::Observe => OK,
        Decision::Block => 1,
        Decision::Escalate => 3,
    }
}
