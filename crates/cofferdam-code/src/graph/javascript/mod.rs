//! The imports of JavaScript and TypeScript.

mod imports;
mod installed;
mod resolver;

pub(super) use imports::read;
pub(super) use resolver::Resolver;
