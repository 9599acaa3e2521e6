//! The network against real servers, each started by its test on loopback. `scripts/test` installs them and runs this.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod classifier;
#[cfg(feature = "temporal")]
mod fleet;
#[cfg(feature = "temporal")]
mod fleet_site;
#[path = "../e2e/forge.rs"]
mod forge;
mod git;
mod go;
mod https;
mod postgres;
#[path = "../e2e/served.rs"]
mod served;
mod servers;
#[path = "../e2e/support.rs"]
mod support;
#[path = "../e2e/task_support.rs"]
mod task_support;
mod upstream;
