//! Runs commands in isolation.
