//! Expands a word as far as the text allows, and walks the commands that are substituted in it.

use brush_parser::word::{
    self, BraceExpressionMember as Member, BraceExpressionOrText as Braces, Parameter, ParameterExpr, SpecialParameter,
    TildeExpr, WordPiece, WordPieceWithSource,
};
use brush_parser::{ParserOptions, ast};

use crate::parse::{Pieces, Result};
use crate::scope::{Scope, Stream};
use crate::walk::Walker;
use crate::{Form, ShellError, Word};

const MAX_WORDS: usize = 1024;
const MAX_BRACES: usize = 12;
const COST_OF_A_WORD: usize = 64;

impl Walker<'_> {
    /// The arguments that a word becomes.
    pub fn expand(&mut self, text: &str, scope: &mut Scope) -> Result<Vec<Word>> {
        if !text.contains(['$', '`', '\'', '"', '\\', '~', '{']) {
            return Ok(vec![unquoted(text)]);
        }
        let mut words = Vec::new();
        for text in expand_braces(text)? {
            let pieces = Pieces::of_word(&text)?;
            let expanded = self.pieces(&pieces.pieces, &pieces, false, scope)?;
            if text.contains(['\'', '"', '\\']) {
                words.extend(expanded);
            } else {
                words.extend(expanded.iter().flat_map(split_fields));
            }
        }
        Ok(words)
    }

    /// A word that stays one, as in an assignment.
    pub fn expand_whole(&mut self, text: &str, scope: &mut Scope) -> Result<Word> {
        let pieces = Pieces::of_word(text)?;
        Ok(Word::join(&self.pieces(&pieces.pieces, &pieces, false, scope)?, " "))
    }

    pub fn expand_heredoc(&mut self, heredoc: &ast::IoHereDocument, scope: &mut Scope) -> Result<Word> {
        let text = &heredoc.doc.value;
        if !heredoc.requires_expansion || !text.contains(['$', '`']) {
            return Ok(Word::literal(text));
        }
        let pieces = Pieces::of_heredoc(text)?;
        Ok(Word::join(&self.pieces(&pieces.pieces, &pieces, true, scope)?, " "))
    }

    pub fn arithmetic(&mut self, text: &str, scope: &mut Scope) -> Result<()> {
        if text.contains("$(") || text.contains('`') {
            self.nested(|walker| walker.expand_whole(text, scope))?;
        }
        Ok(())
    }

    /// A piece with several values gives a word for each.
    fn pieces(
        &mut self,
        list: &[WordPieceWithSource],
        of: &Pieces,
        quoted: bool,
        scope: &mut Scope,
    ) -> Result<Vec<Word>> {
        let mut words = vec![Word::default()];
        for piece in list {
            let values = self.piece(piece, of, quoted, scope)?;
            let bytes: usize = values.iter().map(|value| value.text.len() + 8 * value.sources.len()).sum();
            self.spend(words.len() * (bytes + COST_OF_A_WORD * values.len()))?;
            match &values[..] {
                [] => {}
                [value] => words.iter_mut().for_each(|word| word.push(value)),
                _ if words.len() * values.len() > MAX_WORDS => return Err(ShellError::TooLarge),
                _ => {
                    let pairs = words.iter().flat_map(|word| values.iter().map(|value| [word.clone(), value.clone()]));
                    words = pairs.map(|pair| Word::join(&pair, "")).collect();
                }
            }
        }
        Ok(words)
    }

    fn piece(
        &mut self,
        piece: &WordPieceWithSource,
        of: &Pieces,
        quoted: bool,
        scope: &mut Scope,
    ) -> Result<Vec<Word>> {
        let written = of.text.get(piece.start_index..piece.end_index).unwrap_or("$?");
        Ok(vec![match &piece.piece {
            WordPiece::Text(text) if !quoted => unquoted(text),
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => Word::literal(of.restore(text)),
            WordPiece::AnsiCQuotedText(text) => Word::literal(unescape(text)),
            WordPiece::EscapeSequence(text) => Word::literal(text.get(1..).unwrap_or_default().replace('\n', "")),
            WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                return self.pieces(inner, of, true, scope);
            }
            WordPiece::TildeExpansion(TildeExpr::Home) => scope.value("HOME"),
            WordPiece::TildeExpansion(TildeExpr::WorkingDir) => scope.folder.clone(),
            WordPiece::TildeExpansion(TildeExpr::UserHome(user)) if user == "root" => Word::literal("/root"),
            WordPiece::TildeExpansion(TildeExpr::UserHome(user)) => Word::literal(format!("/home/{user}")),
            WordPiece::TildeExpansion(_) => Word::unknown(written),
            WordPiece::ParameterExpansion(expression) => {
                return self.nested(|walker| walker.parameter(expression, written, scope));
            }
            WordPiece::CommandSubstitution(text) | WordPiece::BackquotedCommandSubstitution(text) => {
                let output = self.script(&of.restore(text), &mut scope.clone(), &Stream::default())?;
                self.capture(&output);
                return Ok(output.items(written));
            }
            WordPiece::ArithmeticExpression(sum) => self.arithmetic(&sum.value, scope).map(|()| Word::literal("0"))?,
        }])
    }

    fn parameter(&mut self, expression: &ParameterExpr, written: &str, scope: &mut Scope) -> Result<Vec<Word>> {
        use ParameterExpr as E;
        match expression {
            E::Parameter { parameter, indirect: false }
            | E::IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => {
                Ok(lookup(parameter, scope).unwrap_or_else(|| vec![unknown(parameter, written)]))
            }
            E::UseDefaultValues { parameter, default_value, .. }
            | E::AssignDefaultValues { parameter, default_value, .. } => {
                let default = self.expand_whole(default_value.as_deref().unwrap_or_default(), scope)?;
                let set = lookup(parameter, scope).filter(|values| values.iter().any(|value| !value.text.is_empty()));
                // The environment may say otherwise, but the default shows what the author expects there.
                Ok(set.unwrap_or_else(|| {
                    vec![if default.text.is_empty() { unknown(parameter, written) } else { default }]
                }))
            }
            E::UseAlternativeValue { alternative_value, .. } => {
                Ok(vec![self.expand_whole(alternative_value.as_deref().unwrap_or_default(), scope)?])
            }
            E::ParameterLength { .. } => Ok(vec![Word::literal("0")]),
            // Cutting an ending off, or replacing a part, leaves a path near where it was.
            E::RemoveSmallestSuffixPattern { parameter, .. }
            | E::RemoveLargestSuffixPattern { parameter, .. }
            | E::ReplaceSubstring { parameter, .. } => {
                self.arithmetic(written.get(2..).unwrap_or_default(), scope)?;
                let near = |value: Word| Word { form: Form::Selection, ..value };
                let values = lookup(parameter, scope).unwrap_or_else(|| vec![unknown(parameter, written)]);
                Ok(values.into_iter().map(near).collect())
            }
            _ => self.arithmetic(written.get(2..).unwrap_or_default(), scope).map(|()| vec![Word::unknown(written)]),
        }
    }
}

fn lookup(parameter: &Parameter, scope: &Scope) -> Option<Vec<Word>> {
    match parameter {
        Parameter::Named(name)
        | Parameter::NamedWithIndex { name, .. }
        | Parameter::NamedWithAllIndices { name, .. } => scope.get(name),
        Parameter::Positional(place) => scope.parameters.get(*place as usize).map(|word| vec![word.clone()]),
        Parameter::Special(SpecialParameter::ShellName) => scope.parameters.first().map(|word| vec![word.clone()]),
        Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
            scope.parameters.get(1..).map(<[Word]>::to_vec)
        }
        Parameter::Special(_) => Some(vec![Word::literal("0")]),
    }
}

fn unknown(parameter: &Parameter, written: &str) -> Word {
    match parameter {
        Parameter::Named(name) => Word { text: written.to_owned(), ..Word::variable(name) },
        _ => Word::unknown(written),
    }
}

fn unquoted(text: &str) -> Word {
    let is_glob = text.contains(['*', '?']) || (text.contains('[') && text.contains(']'));
    Word { form: if is_glob { Form::Glob } else { Form::Literal }, ..Word::literal(text) }
}

pub(crate) fn split_fields(word: &Word) -> Vec<Word> {
    if !word.is_known() {
        return vec![word.clone()];
    }
    let blank = Word { text: String::new(), ..word.clone() };
    word.text.split_ascii_whitespace().map(|field| Word::join(&[blank.clone(), unquoted(field)], "")).collect()
}

fn expand_braces(text: &str) -> Result<Vec<String>> {
    let may_expand = text.contains('{') && (text.contains(',') || text.contains("..")) && !text.contains("$(");
    let braces = (may_expand && text.matches('{').count() <= MAX_BRACES)
        .then(|| word::parse_brace_expansions(text, &ParserOptions::default()).ok().flatten());
    braces.flatten().map_or_else(|| Ok(vec![text.to_owned()]), |braces| alternatives(&braces))
}

/// Of a sequence, its two ends stand for all of it.
fn alternatives(parts: &[Braces]) -> Result<Vec<String>> {
    let mut texts = vec![String::new()];
    for part in parts {
        let mut endings = Vec::new();
        match part {
            Braces::Text(text) => endings.push(text.clone()),
            Braces::Expr(members) => {
                for member in members {
                    match member {
                        Member::NumberSequence { start, end, .. } => endings.extend([start, end].map(i64::to_string)),
                        Member::CharSequence { start, end, .. } => endings.extend([start, end].map(char::to_string)),
                        Member::Child(parts) => endings.extend(alternatives(parts)?),
                    }
                }
            }
        }
        if texts.len() * endings.len() > MAX_WORDS {
            return Err(ShellError::TooLarge);
        }
        texts = texts.iter().flat_map(|text| endings.iter().map(move |ending| format!("{text}{ending}"))).collect();
    }
    Ok(texts)
}

/// The backslash escapes that `$'…'`, `printf` and most languages share.
pub(crate) fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, escape)) = rest.split_once('\\') {
        plain.push_str(before);
        let number = |digits: Option<&str>, radix| u8::from_str_radix(digits?, radix).ok().map(char::from);
        let (character, length) = match escape.chars().next() {
            Some('n') => (Some('\n'), 1),
            Some('t') => (Some('\t'), 1),
            Some('x') => (number(escape.get(1..3), 16), 3),
            Some('0'..='3') => (number(escape.get(..3), 8), 3),
            Some(quoted @ ('\\' | '\'' | '"')) => (Some(quoted), 1),
            _ => (None, 0),
        };
        plain.push(character.unwrap_or('\\'));
        rest = if character.is_some() { &escape[length..] } else { escape };
    }
    plain + rest
}
