//! Guesses the path or URL that an expression gives, from the strings and known names in it.

use std::collections::HashMap;

use super::functions::{ENVIRONMENT, HOME, TEMPORARY, names};
use super::tokens::{Token, until};
use crate::scope::Scope;
use crate::{Form, Word};

pub(super) struct Values<'s> {
    pub scope: &'s Scope,
    pub variables: HashMap<String, Word>,
}

impl Values<'_> {
    /// `None` if nothing in the expression is understood.
    pub fn of(&self, tokens: &[Token<'_>]) -> Option<Word> {
        let mut value: Option<Word> = None;
        let mut is_concatenated = false;
        let mut rest = until(tokens, "|,");
        while let Some((token, after)) = rest.split_first() {
            rest = after;
            let part = match token {
                Token::Text(text) => Some(self.text(text)),
                Token::Name(name) => self.name(name, &mut rest),
                Token::Mark(mark) => {
                    is_concatenated |= *mark == '+';
                    None
                }
            };
            let Some(part) = part.filter(|part| part.text.len() < 4096) else { continue };
            match &mut value {
                Some(value) if std::mem::take(&mut is_concatenated) => value.push(&part),
                Some(value) => *value = Word::join(&[value.clone(), part], "/"),
                None => value = Some(part),
            }
        }
        value
    }

    fn text(&self, text: &str) -> Word {
        let form = if text.contains('*') { Form::Glob } else { Form::Literal };
        let interpolated = text.trim_start_matches(['$', '#']).strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (start, rest) = match (text.strip_prefix('~'), interpolated) {
            (Some(rest), _) => (self.scope.value("HOME"), rest),
            (_, Some((name, rest))) => self
                .name(name.trim_end_matches("()"), &mut &[][..])
                .map_or((Word::default(), text), |start| (start, rest)),
            _ => (Word::default(), text),
        };
        Word::join(&[start, Word { form, ..Word::literal(rest) }], "")
    }

    fn name(&self, name: &str, rest: &mut &[Token<'_>]) -> Option<Word> {
        if let Some(variable) = name.strip_prefix("process.env.") {
            return Some(self.scope.value(variable));
        }
        match *rest {
            [Token::Mark(_), Token::Text(variable), after @ ..] if names(ENVIRONMENT, name) => {
                *rest = after;
                Some(self.scope.value(variable))
            }
            [Token::Mark('{'), Token::Name(variable), after @ ..] if name == "ENV" => {
                *rest = after;
                Some(self.scope.value(variable))
            }
            [Token::Mark('('), Token::Text(_), after @ ..] if matches!(name, "require" | "__import__") => {
                *rest = after;
                None
            }
            _ if names(HOME, name) => Some(self.scope.value("HOME")),
            _ if names(TEMPORARY, name) => Some(Word::literal("/tmp/tmp.XXXXXX")),
            _ if names("cwd getcwd __dirname", name) => Some(self.scope.folder.clone()),
            _ => self.variables.get(name.split('.').next()?).cloned(),
        }
    }
}
