//! Values that are checked while they are parsed, so that an error has the value's own line.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Sources;
use crate::schema::Either;

/// A release of cofferdam: `1`, `1.2` or `1.2.3`.
#[derive(Clone, Copy, PartialEq, PartialOrd, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(crate) struct Release([u64; 3]);

impl Release {
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = [0; 3];
        for (place, part) in text.split('.').enumerate() {
            *numbers.get_mut(place)? = part.parse().ok()?;
        }
        Some(Self(numbers))
    }

    pub fn is_newer_than_this(self) -> bool {
        Some(self) > env!("CARGO_PKG_VERSION").split('-').next().and_then(Self::parse)
    }
}

impl TryFrom<String> for Release {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected a release such as \"1.2.0\"")
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

/// Bytes, as a number or with a unit.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "Either<String, u64>")]
pub(crate) struct Size(pub u64);

impl TryFrom<toml::Value> for Size {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let bytes = match value {
            toml::Value::Integer(bytes) => u64::try_from(bytes).ok(),
            toml::Value::String(text) => text.parse::<ByteSize>().ok().map(|size| size.0),
            _ => None,
        };
        bytes.filter(|&bytes| bytes > 0).map(Self).ok_or("expected a size above zero, such as \"512MiB\" or \"4GiB\"")
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "String")]
pub(crate) struct Period(pub Duration);

impl TryFrom<toml::Value> for Period {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 60 * 60);
        let period = value.as_str().and_then(|text| humantime::parse_duration(text).ok());
        let period = period.filter(|period| !period.is_zero() && *period <= YEAR);
        period.map(Self).ok_or("expected a duration above zero and up to a year, such as \"30s\" or \"2h\"")
    }
}

/// A glob that is known to parse. It is not compiled here.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Glob(pub String);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() || text.starts_with('!') || text.split('/').any(|name| name == "..") {
            return Err(format!("`{text}` matches nothing: a glob starts at the workspace root, with no `!` or `..`"));
        }
        globset::Glob::new(&text).map_err(|error| error.to_string())?;
        Ok(Self(text))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Variable(pub String);

impl TryFrom<String> for Variable {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let valid = !name.is_empty() && !name.contains(['=', '\0', '*', '$', ' ']);
        valid.then_some(Self(name)).ok_or("expected a variable's name alone, such as \"DATABASE_URL\"")
    }
}

/// A path on the host, as it was written.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct HostPath(String);

impl TryFrom<String> for HostPath {
    type Error = &'static str;

    /// Refuses what a shell would expand: taken literally it would name nothing, and a `hide` would hide nothing.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() || text.contains('\0') {
            Err("expected a path")
        } else if text.starts_with('$') || (text.starts_with('~') && !Path::new(&text).starts_with("~")) {
            Err("only `~/` is expanded in a path; write this one out")
        } else if text.contains('*') {
            Err("expected a path, not a glob; a folder covers all that is in it")
        } else {
            Ok(Self(text))
        }
    }
}

impl HostPath {
    /// Absolute, with no `.` or `..`. The filesystem is not consulted.
    pub fn resolve(&self, sources: &Sources<'_>) -> PathBuf {
        let joined = match Path::new(&self.0).strip_prefix("~") {
            Ok(rest) => sources.locations.home.join(rest),
            Err(_) => sources.workspace.join(&self.0),
        };
        let mut resolved = PathBuf::new();
        for component in joined.components() {
            if component == Component::ParentDir {
                resolved.pop();
            } else {
                resolved.push(component);
            }
        }
        resolved
    }
}
