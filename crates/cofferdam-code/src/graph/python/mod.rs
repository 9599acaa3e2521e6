//! Python's imports.

mod imports;
mod resolver;
mod roots;

pub(super) use imports::read;
pub(super) use resolver::Resolver;
pub(super) use roots::MANIFESTS;
