//! Rust's imports: each `use`, and each path in code that goes through a module. `mod` is not one.

mod crates;
mod imports;
mod resolver;

pub(super) use imports::read;
pub(super) use resolver::Resolver;
