//! How verdicts and patches look on a terminal.

pub mod diagnostic;
pub mod pager;
