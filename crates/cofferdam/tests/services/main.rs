//! The network against real servers, each started by its test on loopback. `scripts/test` installs them and runs this.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod classifier;
mod git;
mod go;
mod https;
mod manual;
mod postgres;
mod servers;
#[path = "../e2e/support.rs"]
mod support;
mod upstream;
