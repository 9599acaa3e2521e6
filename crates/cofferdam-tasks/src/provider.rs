use std::fmt;
use std::str::FromStr;

use cofferdam_engine::EngineError;
use cofferdam_engine::provider::Provider as Kind;
use serde::{Deserialize, Serialize};

use crate::error::variable;
use crate::{Result, TaskError};

const SETTING: &str = "SANDBOX_PROVIDER";
const UNCONFIGURED: &str = "unconfigured";

/// What isolates a task: one of the engine's providers, which is recorded by its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Provider(pub(crate) Kind);

impl Provider {
    /// A worker's provider; `None` if it is to run nothing.
    pub fn of_worker() -> Result<Option<Self>> {
        let Some(name) = variable(SETTING).filter(|name| name != UNCONFIGURED) else { return Ok(None) };
        let unknown = |error| TaskError::Invalid(format!("{SETTING}: {error}, or else {UNCONFIGURED}"));
        let provider: Self = name.parse().map_err(unknown)?;
        provider.check_settings().map(|()| Some(provider))
    }

    pub fn check_settings(self) -> Result<()> {
        let missing: Vec<&str> = self.0.settings().iter().copied().filter(|name| variable(name).is_none()).collect();
        match missing.is_empty() {
            true => Ok(()),
            false => Err(TaskError::Invalid(format!("the provider {self} needs {}", missing.join(" and ")))),
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.name())
    }
}

impl FromStr for Provider {
    type Err = EngineError;

    fn from_str(name: &str) -> Result<Self, EngineError> {
        name.parse().map(Self)
    }
}

impl TryFrom<String> for Provider {
    type Error = EngineError;

    fn try_from(name: String) -> Result<Self, EngineError> {
        name.parse()
    }
}

impl From<Provider> for String {
    fn from(provider: Provider) -> Self {
        provider.to_string()
    }
}
