//! Changes as a patch in git's format, and back.

mod binary;
mod blob;
mod draft;
mod hunks;
mod names;
mod read;
mod sections;
#[cfg(test)]
mod tests;
mod text;
mod write;

pub use hunks::stats;
pub use read::{Series, read, read_series};
pub use write::write;
