//! A rule's list of allowed licences.

use cofferdam_policy::{Key, Located};
use spdx::{Expression, ParseMode};

use crate::GateError;
use crate::error::Result;

pub(super) const KEY: Key = ("licenses", "The SPDX identifiers of the licences that are allowed.");

pub(super) fn listed(written: &[Located]) -> String {
    written.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(", ")
}

pub(super) struct Licenses<'p>(Vec<&'p str>);

impl<'p> Licenses<'p> {
    /// `None` if there is no list, and so no restriction.
    pub fn new(written: &'p [Located]) -> Result<Option<Self>> {
        let is_known = |it: &&Located| {
            spdx::license_id(&it.text).is_some() || it.text.starts_with("LicenseRef-") || it.text == "UNLICENSED"
        };
        if let Some(unknown) = written.iter().find(|it| !is_known(it)) {
            return Err(GateError::key(unknown, "licence", "expected an SPDX identifier, such as \"Apache-2.0\""));
        }
        Ok((!written.is_empty()).then(|| Self(written.iter().map(|it| it.text.as_str()).collect())))
    }

    /// With `OR`, one allowed side is enough. `None` if the text is no licence expression.
    pub fn allow(&self, expression: &str) -> Option<bool> {
        let family =
            |id: &str| id.trim_end_matches('+').trim_end_matches("-only").trim_end_matches("-or-later").to_owned();
        let is_listed = |id: &str| self.0.iter().any(|allowed| family(allowed) == family(id));
        if is_listed(expression) {
            return Some(true);
        }
        Some(Expression::parse_mode(expression, ParseMode::LAX).ok()?.evaluate(|it| is_listed(&it.license.to_string())))
    }

    pub fn allow_any(&self, start: &str) -> bool {
        self.0.iter().any(|allowed| allowed.starts_with(start))
    }

    pub fn list(&self) -> String {
        self.0.join(", ")
    }
}
