//! Drives the real binary, each test in a throwaway home folder of its own.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod actions;
mod api;
mod bad_input;
mod confinement;
mod consent;
mod crashes;
mod forge;
mod git;
mod hooks;
mod imports;
mod init;
mod install;
mod lifecycle;
mod mcp;
mod mcp_client;
mod network;
mod nothing_lost;
mod outcomes;
mod page;
mod processes;
mod property;
mod relay;
mod review;
mod served;
mod staging;
mod support;
mod task_faults;
mod tasks;
mod team_rules;
mod terminal;
mod traces;
