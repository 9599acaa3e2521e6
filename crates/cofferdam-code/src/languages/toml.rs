//! TOML 1.1, by the toml crate, which bounds its own recursion.

use crate::{Limit, Problem};

pub(crate) fn check(text: &str) -> Result<(), Problem> {
    toml::de::DeTable::parse(text).map(drop).map_err(|error| match error.message() {
        message if message.contains("recursion") => Limit::Depth.into(),
        message => Problem::at_offset(text, error.span().map_or(0, |span| span.start), message),
    })
}
