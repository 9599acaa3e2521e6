//! Reads source code with exact parsers.
//!
//! [`Language::of`] picks a parser by a file's name, [`decode`] turns its bytes into text, and [`Language::check`]
//! finds the first syntax error. The text may be hostile, so every parser runs within the bounds of [`Limit`].

mod brackets;
mod decode;
mod error;
mod grammar;
pub mod graph;
mod language;
mod languages;
mod limits;
mod manifest;
mod nesting;
mod outline;
mod pattern;
mod test_cases;
#[cfg(test)]
mod tests;

pub use decode::{STAND_IN_LETTER, decode, is_utf16};
pub use error::{Problem, SyntaxError};
pub use languages::Language;
pub use languages::javascript::literal::exported_literal;
pub use limits::{Limit, MAX_BYTES};
pub use manifest::{Ecosystem, Manifest};
pub use outline::{Role, Symbol, without_layout};
pub use pattern::{BadPattern, CodePattern};
pub use test_cases::TestCase;
