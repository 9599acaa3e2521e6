//! Drives the real binary, each test in a throwaway home folder of its own.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod git;
mod review;
mod staging;
mod support;
