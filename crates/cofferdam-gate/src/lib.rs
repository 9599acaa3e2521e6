//! Judges a change set against the rules.
