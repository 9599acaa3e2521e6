use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::variable;
use crate::{Result, TaskError};

const SETTING: &str = "SANDBOX_PROVIDER";
const UNCONFIGURED: &str = "unconfigured";

/// What isolates a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    Local,
    Microvm,
    E2b,
}

impl Provider {
    const ALL: [Self; 3] = [Self::Local, Self::Microvm, Self::E2b];

    /// A worker's provider; `None` if it is to run nothing.
    pub fn of_worker() -> Result<Option<Self>> {
        let Some(name) = variable(SETTING).filter(|name| name != UNCONFIGURED) else { return Ok(None) };
        let unknown = |expected| TaskError::Invalid(format!("{SETTING} is {name:?}: {expected}, or {UNCONFIGURED}"));
        let provider: Self = name.parse().map_err(unknown)?;
        provider.check_settings().map(|()| Some(provider))
    }

    pub fn check_settings(self) -> Result<()> {
        let needed: &[&str] = if self == Self::E2b { &["E2B_API_KEY", "E2B_TEMPLATE_ID"] } else { &[] };
        let missing: Vec<&str> = needed.iter().copied().filter(|name| variable(name).is_none()).collect();
        match missing.is_empty() {
            true => Ok(()),
            false => Err(TaskError::Invalid(format!("the provider {self} needs {}", missing.join(" and ")))),
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|provider| provider.to_string() == name);
        known.ok_or_else(|| format!("expected one of {}", Self::ALL.map(|provider| provider.to_string()).join(", ")))
    }
}
