//! The syntax check, by oxc.

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use super::nesting;
use crate::{Language, Problem, brackets};

pub(super) fn check(text: &str, language: Language) -> Result<(), Problem> {
    // Qt keeps its translations as XML in `.ts` files.
    if text.starts_with("<?xml") || text.starts_with("<!DOCTYPE") {
        return Ok(());
    }
    nesting::bound(text, language)?;
    let source_type = source_type(language);
    // Which of the two a file is depends on `package.json` and on the bundler, so either will do.
    parse(text, source_type.with_module(true)).or_else(|problem| {
        let is_valid = is_flow(text, language) || parse(text, source_type.with_commonjs(true)).is_ok();
        if is_valid { Ok(()) } else { Err(problem) }
    })
}

pub(super) fn source_type(language: Language) -> SourceType {
    match language {
        Language::TypeScriptDeclarations => SourceType::d_ts(),
        Language::TypeScript => SourceType::ts(),
        Language::Tsx => SourceType::tsx(),
        _ => SourceType::jsx(),
    }
}

fn parse(text: &str, source_type: SourceType) -> Result<(), Problem> {
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, text, source_type).with_options(options).parse();
    let Some(error) = parsed.diagnostics.errors().next() else { return Ok(()) };
    let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
    let offset = label.map_or(0, |label| label.offset() as usize);
    // Only the parser can tell code from text for sure, so it must have been looking for a closing bracket too.
    let wants_bracket = ["`)`", "`]`", "`}`"].iter().any(|bracket| error.message.contains(bracket));
    let unclosed = (wants_bracket || offset >= text.trim_end().len()).then(|| nesting::brackets(text));
    Err(match unclosed.and_then(|found| brackets::unclosed(found.into_iter(), offset)) {
        Some((offset, bracket)) => brackets::never_closed(text, offset, bracket),
        None => Problem::at_offset(text, offset, &error.message),
    })
}

fn is_flow(text: &str, language: Language) -> bool {
    let is_pragma = |line: &str| {
        line.trim_start().starts_with(['/', '*'])
            && line.split([' ', '*', '/']).any(|word| matches!(word, "@flow" | "@noflow"))
    };
    language == Language::JavaScript && text.lines().take(50).any(is_pragma)
}
