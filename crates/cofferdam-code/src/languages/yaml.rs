//! YAML, by granit-parser. Only events are read, so an alias is never expanded and any tag passes.

use granit_parser::{ErrorKind, Parser};

use crate::language::Profile;
use crate::{Limit, Problem};

pub(super) const YAML: Profile =
    Profile::new("YAML", |file| matches!(file.ending, "yaml" | "yml"), |text, _| check(text));

fn check(text: &str) -> Result<(), Problem> {
    match Parser::new_from_str(text).find_map(Result::err) {
        None => Ok(()),
        Some(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) => Err(Limit::Depth.into()),
        Some(error) => Err(Problem::at(error.marker().line(), error.marker().col() + 1, error.info())),
    }
}
