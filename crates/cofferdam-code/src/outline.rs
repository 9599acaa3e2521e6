//! The names that a file declares, with what their users depend on.

use crate::limits::isolated;
use crate::{Language, Problem};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Function,
    Type,
    #[default]
    Value,
    /// A name for something that is declared elsewhere.
    Reexport,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    /// A member's is `Owner.member`. Overloads share one.
    pub name: String,
    pub role: Role,
    pub is_public: bool,
    /// Whoever builds or implements its owner has to supply it, so adding it breaks them.
    pub is_required: bool,
    pub offset: usize,
    /// It is read without a call, whereas a value with no written type may well be a function.
    pub(crate) is_property: bool,
    /// All that users depend on besides the parameters: modifiers, generics, the type or the result.
    pub(crate) shape: String,
    pub(crate) parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Parameter {
    /// Set if callers can pass it by name.
    pub keyword: Option<String>,
    pub is_keyword_only: bool,
    pub is_optional: bool,
    /// It takes any number of arguments.
    pub is_rest: bool,
    /// Empty if none is written.
    pub annotation: String,
}

impl Language {
    /// `None` for a language whose declarations are not read.
    pub fn outline(self, text: &str) -> Result<Option<Vec<Symbol>>, Problem> {
        let Some(read) = self.profile().symbols else { return Ok(None) };
        // The check also bounds how deep the parser will go.
        self.check(text)?;
        isolated(text, move |text| Ok(read(text, self)))
    }
}

impl Symbol {
    pub(crate) fn new(name: impl Into<String>, role: Role, is_public: bool, offset: usize) -> Self {
        Self { name: name.into(), role, is_public, offset, ..Self::default() }
    }

    pub(crate) fn member(&self, name: &str, role: Role, is_public: bool, offset: usize) -> Self {
        Self::new(format!("{}.{name}", self.name), role, self.is_public && is_public, offset)
    }

    pub(crate) fn shaped(self, shape: &str) -> Self {
        Self { shape: without_layout(shape), ..self }
    }

    pub fn owner(&self) -> Option<&str> {
        Some(self.name.rsplit_once('.')?.0)
    }

    pub fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// Whether code that was written against `old` still works with this, as far as the two declarations tell.
    pub fn serves_users_of(&self, old: &Self) -> bool {
        let was_anything =
            old.role == Role::Value && old.shape.is_empty() && !(old.is_property && self.role == Role::Function);
        if self.role == Role::Reexport || old.role == Role::Reexport || was_anything {
            return true;
        }
        let counterpart = |place: usize, was: &Parameter| {
            let is_it = |(at, now): &(usize, &Parameter)| match was {
                Parameter { is_rest: true, .. } => now.is_rest && now.is_keyword_only == was.is_keyword_only,
                Parameter { is_keyword_only: true, .. } => now.keyword == was.keyword,
                _ => *at == place && !now.is_keyword_only && (was.keyword.is_none() || now.keyword == was.keyword),
            };
            self.parameters.iter().enumerate().find(is_it).filter(|(_, now)| now.accepts(was)).map(|(at, _)| at)
        };
        let kept: Option<Vec<usize>> =
            old.parameters.iter().enumerate().map(|(at, was)| counterpart(at, was)).collect();
        let added_are_optional = |kept: Vec<usize>| {
            self.parameters.iter().enumerate().all(|(at, now)| now.is_optional || kept.contains(&at))
        };
        // Writing down a result's type for the first time changes nothing.
        let has_shape = self.shape == old.shape || old.shape.ends_with("->") && self.shape.starts_with(&old.shape);
        self.role == old.role && has_shape && kept.is_some_and(added_are_optional)
    }
}

impl Parameter {
    pub fn typed(annotation: &str) -> Self {
        Self { annotation: without_layout(annotation), ..Self::default() }
    }

    /// Whether both are object types, and this one only has more optional fields.
    fn adds_options_to(&self, old: &Self) -> bool {
        fields_of(&self.annotation).zip(fields_of(&old.annotation)).is_some_and(|(now, was)| {
            let is_optional = |field: &str| field.split([':', '(']).next().is_some_and(|name| name.ends_with('?'));
            was.iter().all(|field| now.contains(field))
                && now.iter().all(|field| was.contains(field) || is_optional(field))
        })
    }

    fn accepts(&self, old: &Self) -> bool {
        let is_as_wide = old.annotation.split('|').all(|choice| self.annotation.split('|').any(|now| now == choice));
        (self.is_optional || !old.is_optional)
            && (old.annotation.is_empty() || self.annotation.is_empty() || is_as_wide || self.adds_options_to(old))
    }
}

/// Of a type such as `{a:number,b?:string}`.
fn fields_of(annotation: &str) -> Option<Vec<&str>> {
    let (mut depth, mut previous) = (0, ' ');
    let is_between_fields = |character| {
        match character {
            '{' | '(' | '[' | '<' => depth += 1,
            '>' if previous == '=' => {}
            '}' | ')' | ']' | '>' => depth -= 1,
            _ => {}
        }
        previous = character;
        character == ',' && depth == 0
    };
    Some(annotation.trim_start_matches(':').strip_prefix('{')?.strip_suffix('}')?.split(is_between_fields).collect())
}

/// Code without what a formatter may change: spaces, comments, the kind of quote, and optional separators.
pub fn without_layout(code: &str) -> String {
    let (mut plain, mut rest, mut quote) = (String::new(), code, None);
    while let Some(character) = rest.chars().next() {
        let comment_end = [("//", "\n"), ("# ", "\n"), ("/*", "*/")]
            .into_iter()
            .find(|(start, _)| quote.is_none() && rest.starts_with(start));
        if let Some((_, end)) = comment_end {
            rest = rest.split_once(end).map_or("", |(_, after)| after);
            continue;
        }
        rest = &rest[character.len_utf8()..];
        match character {
            '"' | '\'' if quote.is_none_or(|open| open == character) => {
                quote = quote.xor(Some(character));
                plain.push('"');
            }
            _ if character.is_whitespace() => {}
            _ if quote.is_some() => plain.push(character),
            ';' | ',' if rest.trim_start().starts_with([')', ']', '}', '>']) || rest.trim().is_empty() => {}
            '|' if plain.is_empty() || plain.ends_with([':', '=', '(', '<', '>']) && !plain.ends_with(">") => {}
            ';' => plain.push(','),
            _ => plain.push(character),
        }
    }
    plain
}
