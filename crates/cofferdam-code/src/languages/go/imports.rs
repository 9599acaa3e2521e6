use cofferdam_core::EdgeKind;
use gosyn::token::{Keyword, LitKind, Operator, Token};

use super::syntax::problem;
use crate::Problem;
use crate::graph::outline::{Found, Import};

/// Goes by tokens, so a broken file still has its imports.
pub(super) fn read(text: &str) -> Result<Found, Problem> {
    let tokens = gosyn::tokenize_source(text).map_err(|error| problem(error.downcast_ref(), &error))?;
    let (mut imports, mut in_import, mut in_group) = (Vec::new(), false, false);
    for lexed in tokens {
        match lexed.token {
            Token::Keyword(keyword) => (in_import, in_group) = (keyword == Keyword::Import, false),
            Token::Operator(Operator::ParenLeft) => in_group = in_import,
            Token::Operator(Operator::ParenRight) => in_import = false,
            Token::Literal(LitKind::String, literal) if in_import => {
                let offset = text.char_indices().nth(lexed.start).map_or(0, |(offset, _)| offset);
                imports.push(Import::new(literal.trim_matches(['"', '`']), EdgeKind::Runtime, offset));
                in_import = in_group;
            }
            _ => {}
        }
    }
    Ok(Found { imports, ..Found::default() })
}
