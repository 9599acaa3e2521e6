//! One `[[rule]]` table. Which keys it may hold depends on its kind, so they are read one by one.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use super::Rule;
use crate::error::suggestion;
use crate::file::PolicyFile;
use crate::values::Glob;
use crate::{PolicyError, Result};

pub(crate) type Written = Spanned<BTreeMap<String, Spanned<Value>>>;
/// A key's name, and what it means to the user.
pub type Key = (&'static str, &'static str);
type Describe = Box<dyn Fn(&mut SchemaGenerator) -> Schema>;

/// Text that is checked only when its rule is compiled, since that takes a parser.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    pub text: String,
    /// Where it was written, as `file:line`. Safe to print.
    pub origin: String,
}

pub struct Table<'f> {
    file: &'f PolicyFile,
    written: &'f Written,
    /// The keys that were asked for, and so are valid here.
    valid: Vec<(Key, Describe)>,
}

impl<'f> Table<'f> {
    pub(super) fn new(file: &'f PolicyFile, written: &'f Written) -> Self {
        Self { file, written, valid: Vec::new() }
    }

    pub fn get<T: DeserializeOwned + JsonSchema + 'static>(&mut self, key: Key) -> Result<Option<T>> {
        self.valid.push((key, Box::new(SchemaGenerator::subschema_for::<T>)));
        self.value(key.0)
    }

    /// Empty if the key is left out. An error has the line of the entry that is wrong.
    pub fn list<T: DeserializeOwned + JsonSchema + 'static>(&mut self, key: Key) -> Result<Vec<T>> {
        self.valid.push((key, Box::new(SchemaGenerator::subschema_for::<Vec<T>>)));
        let entries: Vec<Value> = self.value(key.0)?.unwrap_or_default();
        let start = self.offset(key.0);
        let convert = |entry: &Value| {
            let place = || entry.as_str().and_then(|text| self.file.find_quoted(text, start)).unwrap_or(start);
            entry.clone().try_into().map_err(|error| self.file.mistake(place(), &error))
        };
        entries.iter().map(convert).collect()
    }

    pub fn needed<T: DeserializeOwned + JsonSchema + 'static>(&mut self, key: Key) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.missing(key.0))
    }

    /// A list that may not be empty.
    pub fn some<T: DeserializeOwned + JsonSchema + 'static>(&mut self, key: Key) -> Result<Vec<T>> {
        Some(self.list(key)?).filter(|list| !list.is_empty()).ok_or_else(|| self.missing(key.0))
    }

    /// One of `names`, or another word that `find` knows.
    pub fn choice<T>(
        &mut self,
        key: Key,
        names: Vec<&'static str>,
        find: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let unknown = |name| self.invalid(key.0, &format!("unknown value `{name}`; {}", suggestion(name, &names)));
        let written = self.value::<String>(key.0)?;
        let chosen = written.as_deref().map(|name| find(name).ok_or_else(|| unknown(name))).transpose();
        self.valid.push((key, Box::new(move |_| json_schema!({ "type": "string", "enum": names }))));
        chosen
    }

    pub fn located(&mut self, key: Key) -> Result<Option<Located>> {
        Ok(self.get(key)?.map(|text| Located { text, origin: self.origin(key.0) }))
    }

    pub fn located_list(&mut self, key: Key) -> Result<Vec<Located>> {
        Ok(self.list(key)?.into_iter().map(|text| Located { text, origin: self.origin(key.0) }).collect())
    }

    pub fn missing(&self, key: &str) -> PolicyError {
        let is_typo = |written: &&String| *written != key && strsim::damerau_levenshtein(written, key) <= 2;
        match self.written.get_ref().keys().find(is_typo) {
            Some(typo) => self.invalid(typo, &format!("unknown key `{typo}`; did you mean `{key}`?")),
            None => self.invalid(key, &format!("this kind of rule needs `{key}`")),
        }
    }

    pub fn globs(&mut self, key: Key) -> Result<Vec<String>> {
        Ok(self.list(key)?.into_iter().map(|Glob(text)| text).collect())
    }

    /// Fails on a key that nobody has asked for.
    pub(super) fn refuse_other_keys(&self, kind: Option<&str>) -> Result<()> {
        let valid: Vec<&str> = self.valid.iter().map(|((name, _), _)| *name).collect();
        let Some(key) = self.written.get_ref().keys().find(|key| !valid.contains(&key.as_str())) else { return Ok(()) };
        let place = kind.map(|kind| format!(" for a `{kind}` rule")).unwrap_or_default();
        Err(self.invalid(key, &format!("unknown key `{key}`{place}; {}", suggestion(key, &valid))))
    }

    /// The schema of each key that was asked for.
    pub(super) fn describe(&self, generator: &mut SchemaGenerator) -> serde_json::Map<String, serde_json::Value> {
        let described = self.valid.iter().map(|&((name, meaning), ref describe)| {
            let mut schema = describe(generator);
            schema.insert("description".into(), meaning.into());
            (name.to_owned(), schema.into())
        });
        described.collect()
    }

    /// Fails unless `rule` has the `keys` that it needs, which `is_met` tells.
    pub fn require(&self, rule: &Rule, keys: &str, is_met: bool) -> Result<()> {
        if is_met { Ok(()) } else { Err(self.invalid(HEADING, &format!("the rule `{}` needs {keys}", rule.id))) }
    }

    /// An error on the line of `key`, or on the table's first line if it has no such key.
    pub fn invalid(&self, key: &str, message: &str) -> PolicyError {
        self.file.invalid(self.offset(key), message)
    }

    pub(super) fn line(&self, key: &str) -> usize {
        self.file.line(self.offset(key))
    }

    /// Where `key` is written, as `file:line`.
    pub fn origin(&self, key: &str) -> String {
        format!("{}:{}", self.file.name, self.line(key))
    }

    fn offset(&self, key: &str) -> usize {
        self.written.get_ref().get(key).map_or(self.written.span(), Spanned::span).start
    }

    fn value<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.written.get_ref().get(key).map(|value| value.get_ref().clone().try_into());
        value.transpose().map_err(|error| self.file.mistake(self.offset(key), &error))
    }
}

/// In place of a key, stands for the table's first line.
pub(super) const HEADING: &str = "";
