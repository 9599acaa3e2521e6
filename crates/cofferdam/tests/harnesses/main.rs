//! Drives the real, pinned harnesses against a scripted model. `scripts/test` installs them and runs this.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod agent;
mod claude_code;
mod every_harness;
mod own_rules;
mod requests;
#[path = "../e2e/support.rs"]
mod support;
