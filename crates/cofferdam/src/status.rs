//! Exit statuses. They are a contract with scripts.

use cofferdam_core::Decision;

pub const OK: u8 = 0;
pub const ERROR: u8 = 2;

pub const RUN_BLOCKED: u8 = 121;
pub const RUN_HELD: u8 = 122;
pub const RUN_ERROR: u8 = cofferdam_engine::exit_status::OWN_ERROR;

pub fn of(decision: Decision) -> u8 {
    match decision {
        Decision::Allow | Decision::Observe => OK,
        Decision::Block => 1,
        Decision::Escalate => 3,
    }
}
