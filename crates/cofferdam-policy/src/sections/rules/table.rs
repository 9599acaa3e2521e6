//! One `[[rule]]` table. Which keys it may hold depends on its kind, so they are read one by one.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use super::Located;
use crate::error::suggestion;
use crate::file::PolicyFile;
use crate::values::Glob;
use crate::{PolicyError, Result};

pub(crate) type Written = Spanned<BTreeMap<String, Spanned<Value>>>;

pub(super) struct Table<'f> {
    file: &'f PolicyFile,
    written: &'f Written,
    /// The keys that were asked for, and so are valid here.
    valid: Vec<&'static str>,
}

impl<'f> Table<'f> {
    pub fn new(file: &'f PolicyFile, written: &'f Written) -> Self {
        Self { file, written, valid: Vec::new() }
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.valid.push(key);
        let value = self.written.get_ref().get(key);
        value.map(|value| self.convert(value.get_ref(), value.span().start)).transpose()
    }

    /// Empty if the key is left out. An error has the line of the entry that is wrong.
    pub fn list<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Vec<T>> {
        let entries: Vec<Value> = self.get(key)?.unwrap_or_default();
        let start = self.offset(key);
        let convert = |entry: &Value| {
            let place = || entry.as_str().and_then(|text| self.file.find_quoted(text, start)).unwrap_or(start);
            entry.clone().try_into().map_err(|error| self.file.mistake(place(), &error))
        };
        entries.iter().map(convert).collect()
    }

    pub fn needed<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.missing(key))
    }

    /// A list that may not be empty.
    pub fn some<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Vec<T>> {
        Some(self.list(key)?).filter(|list| !list.is_empty()).ok_or_else(|| self.missing(key))
    }

    pub fn located(&mut self, key: &'static str) -> Result<Option<Located>> {
        Ok(self.get(key)?.map(|text| Located { text, origin: self.origin(key) }))
    }

    pub fn located_list(&mut self, key: &'static str) -> Result<Vec<Located>> {
        Ok(self.list(key)?.into_iter().map(|text| Located { text, origin: self.origin(key) }).collect())
    }

    fn missing(&self, key: &str) -> PolicyError {
        let is_typo = |written: &&String| *written != key && strsim::damerau_levenshtein(written, key) <= 2;
        match self.written.get_ref().keys().find(is_typo) {
            Some(typo) => self.invalid(typo, &format!("unknown key `{typo}`; did you mean `{key}`?")),
            None => self.invalid(key, &format!("this kind of rule needs `{key}`")),
        }
    }

    pub fn globs(&mut self, key: &'static str) -> Result<Vec<String>> {
        Ok(self.list(key)?.into_iter().map(|Glob(text)| text).collect())
    }

    /// Fails on a key that nobody has asked for.
    pub fn refuse_other_keys(&self, kind: Option<&str>) -> Result<()> {
        let Some(key) = self.written.get_ref().keys().find(|key| !self.valid.contains(&key.as_str())) else {
            return Ok(());
        };
        let place = kind.map(|kind| format!(" for a `{kind}` rule")).unwrap_or_default();
        Err(self.invalid(key, &format!("unknown key `{key}`{place}; {}", suggestion(key, &self.valid))))
    }

    /// An error on the line of `key`, or on the table's first line if it has no such key.
    pub fn invalid(&self, key: &str, message: &str) -> PolicyError {
        self.file.invalid(self.offset(key), message)
    }

    pub fn line(&self, key: &str) -> usize {
        self.file.line(self.offset(key))
    }

    /// Where `key` is written, as `file:line`.
    pub fn origin(&self, key: &str) -> String {
        format!("{}:{}", self.file.name, self.line(key))
    }

    fn offset(&self, key: &str) -> usize {
        self.written.get_ref().get(key).map_or(self.written.span(), Spanned::span).start
    }

    fn convert<T: DeserializeOwned>(&self, value: &Value, offset: usize) -> Result<T> {
        value.clone().try_into().map_err(|error| self.file.mistake(offset, &error))
    }
}

/// In place of a key, stands for the table's first line.
pub(super) const HEADING: &str = "";
