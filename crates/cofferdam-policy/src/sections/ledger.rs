//! `[ledger]`

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::layer::Layer;
use crate::schema::Either;
use crate::values::Size;

/// How much history a workspace keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub age: Duration,
    /// In bytes, of the ledger, the stored contents and the kept changes together.
    pub size: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { age: Duration::from_secs(90 * 24 * 60 * 60), size: 2 << 30 }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// An age, a size, or a table of both; `{ age = "90d", size = "2GiB" }` by default.
    retain: Bounds,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "Either<Size, BTreeMap<String, Size>>")]
struct Bounds {
    age: Option<Duration>,
    size: Option<u64>,
}

impl TryFrom<toml::Value> for Bounds {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        const EXPECTED: &str =
            "expected an age, a size or both: \"30d\", \"1GiB\" or { age = \"30d\", size = \"1GiB\" }";
        let entries = match value {
            toml::Value::Table(table) => table,
            one => {
                let is_size = one.as_str().is_some_and(|text| text.ends_with(['B', 'b']));
                toml::Table::from_iter([(if is_size { "size" } else { "age" }.to_owned(), one)])
            }
        };
        let mut bounds = Self::default();
        for (key, value) in entries {
            let age = value.as_str().and_then(|text| humantime::parse_duration(text).ok()).filter(|age| !age.is_zero());
            match key.as_str() {
                "age" => bounds.age = Some(age.ok_or(EXPECTED)?),
                "size" => bounds.size = Some(Size::try_from(value)?.0),
                _ => return Err(EXPECTED),
            }
        }
        Ok(bounds)
    }
}

impl Keys {
    /// Keeping less erases the record, and keeping more fills the disk, so a project needs trust for either.
    pub fn apply(&self, retention: &mut Retention, layer: &mut Layer<'_>) {
        let managed = &layer.managed.ledger.retain;
        if let Some(age) = self.retain.age {
            let words = format!("keep the ledger for {}", humantime::format_duration(age));
            if layer.may_loosen(&words, managed.age.is_some()) {
                retention.age = age;
            }
        }
        if let Some(size) = self.retain.size
            && layer
                .may_loosen(&format!("keep up to {} ({size} bytes) of history", ByteSize(size)), managed.size.is_some())
        {
            retention.size = size;
        }
    }
}
