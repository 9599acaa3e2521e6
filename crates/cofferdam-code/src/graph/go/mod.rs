//! Go's imports. A package is a folder, so an import leads to each of its files.

mod imports;
mod resolver;

pub(super) use imports::read;
pub(super) use resolver::Resolver;
