//! Drives the real binary, each test in a throwaway home folder of its own.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod actions;
mod bad_input;
mod confinement;
mod crashes;
mod git;
mod hooks;
mod imports;
mod install;
mod lifecycle;
mod network;
mod nothing_lost;
mod processes;
mod property;
mod relay;
mod review;
mod staging;
mod support;
mod terminal;
