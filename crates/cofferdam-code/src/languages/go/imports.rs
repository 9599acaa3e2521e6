use cofferdam_core::EdgeKind;
use gosyn::token::{Keyword, LitKind, Operator, Token};

use super::is_never_built;
use super::syntax::problem;
use crate::Problem;
use crate::graph::outline::{Found, Import};

/// Goes by tokens, so a broken file still has its imports.
pub(super) fn read(text: &str) -> Result<Found, Problem> {
    let tokens = gosyn::tokenize_source(text).map_err(|error| problem(error.downcast_ref(), &error))?;
    let package = tokens.iter().position(|lexed| lexed.token == Token::Keyword(Keyword::Package)).unwrap_or_default();
    // Neither an external test nor a script is part of its folder's package, so it may import what imports that.
    let stands_apart = tokens.iter().take(package + 2).any(|lexed| match &lexed.token {
        Token::Comment(comment) => is_never_built(comment),
        Token::Literal(_, name) => name.ends_with("_test"),
        _ => false,
    });
    let kind = if stands_apart { EdgeKind::Deferred } else { EdgeKind::Runtime };
    let (mut imports, mut in_import, mut in_group) = (Vec::new(), false, false);
    for lexed in tokens {
        match lexed.token {
            Token::Keyword(keyword) => (in_import, in_group) = (keyword == Keyword::Import, false),
            Token::Operator(Operator::ParenLeft) => in_group = in_import,
            Token::Operator(Operator::ParenRight) => in_import = false,
            Token::Literal(LitKind::String, literal) if in_import => {
                let offset = text.char_indices().nth(lexed.start).map_or(0, |(offset, _)| offset);
                imports.push(Import::new(literal.trim_matches(['"', '`']), kind, offset));
                in_import = in_group;
            }
            _ => {}
        }
    }
    Ok(Found { imports, ..Found::default() })
}
