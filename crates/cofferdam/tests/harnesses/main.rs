//! Drives the real, pinned harnesses against a scripted model. `scripts/test` installs them and runs this.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod agent;
mod claude_code;
mod client;
mod conformance;
mod every_harness;
#[path = "../e2e/forge.rs"]
mod forge;
#[path = "../e2e/mcp_client.rs"]
mod mcp_client;
mod own_agent;
mod own_rules;
mod requests;
#[path = "../e2e/served.rs"]
mod served;
#[path = "../e2e/support.rs"]
mod support;
mod tasks;
