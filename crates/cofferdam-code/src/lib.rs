//! Reads source code with exact parsers.
//!
//! [`Language::of`] picks a parser by a file's name, [`decode`] turns its bytes into text, and [`Language::check`]
//! finds the first syntax error. The text may be hostile, so every parser runs within the bounds of [`Limit`].

mod brackets;
mod decode;
mod error;
pub mod graph;
mod language;
mod languages;
mod limits;
mod nesting;
#[cfg(test)]
mod tests;

pub use decode::decode;
pub use error::{Problem, SyntaxError};
pub use language::Language;
pub use languages::javascript::literal::exported_literal;
pub use limits::{Limit, MAX_BYTES};
