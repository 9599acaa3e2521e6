//! The record of verdicts and landings.
