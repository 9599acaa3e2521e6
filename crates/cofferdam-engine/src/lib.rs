//! The use cases: run, judge, land and undo.
