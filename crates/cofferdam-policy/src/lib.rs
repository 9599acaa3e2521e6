//! Reads policy files and their trust.
