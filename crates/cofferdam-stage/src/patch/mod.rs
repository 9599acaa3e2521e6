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
mod write;

pub use hunks::stats;
pub use read::read;
pub use write::write;
