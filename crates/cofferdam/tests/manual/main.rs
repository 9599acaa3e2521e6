//! Runs the examples of the README and the manual, and follows their links. `scripts/test` sets it up and runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../harnesses/agent.rs"]
mod agent;
#[path = "../harnesses/client.rs"]
mod client;
mod commands;
#[path = "../e2e/forge.rs"]
mod forge;
mod outputs;
mod pages;
mod reader;
#[path = "../e2e/support.rs"]
mod support;
#[path = "../e2e/task_support.rs"]
mod task_support;
