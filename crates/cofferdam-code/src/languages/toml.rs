//! TOML 1.1, by the toml crate, which bounds its own recursion.

use crate::language::{FileName, Profile};
use crate::{Limit, Problem};

pub(super) const TOML: Profile = Profile::new("TOML", claims, |text, _| check(text));

fn claims(file: &FileName<'_>) -> bool {
    file.ending == "toml" || file.ending == "lock" && matches!(file.stem, "Cargo" | "poetry" | "uv")
}

fn check(text: &str) -> Result<(), Problem> {
    toml::de::DeTable::parse(text).map(drop).map_err(|error| match error.message() {
        message if message.contains("recursion") => Limit::Depth.into(),
        message => Problem::at_offset(text, error.span().map_or(0, |span| span.start), message),
    })
}
