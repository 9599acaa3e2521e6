//! Brings in comments about drift from reviews that took place elsewhere.

use std::collections::HashSet;
use std::ops::ControlFlow;

use cofferdam_core::RepoPath;
use cofferdam_ledger::{Comment, Filter};
use serde::Deserialize;

use crate::review::remark;
use crate::{EngineError, Result, Workspace};

/// Other fields are ignored, so a forge's own list will do.
#[derive(Deserialize)]
struct Imported {
    body: String,
    #[serde(default)]
    id: serde_json::Value,
    path: Option<String>,
    rule: Option<String>,
    drift: Option<bool>,
}

impl Workspace {
    /// Takes a JSON array, and returns how many of its comments were new.
    pub fn import_comments(&self, json: &[u8]) -> Result<u64> {
        let imported: Vec<Imported> = serde_json::from_str(&cofferdam_code::decode(json)).map_err(|error| {
            EngineError::Refused(format!("expected a JSON array of comments, each with a `body`: {error}"))
        })?;
        let (_held, ledger, mut known) = (self.lock()?, self.ledger()?, HashSet::new());
        ledger.forwards(&Filter { kind: Some("comment".to_owned()), ..Filter::default() }, |event| {
            known.insert(event.id);
            ControlFlow::Continue(())
        })?;
        let mut new = 0;
        for Imported { body, id, path, rule, .. } in imported.into_iter().filter(|it| it.drift != Some(false)) {
            let id =
                format!("{:.8}", blake3::hash(serde_json::json!([id, path, body]).to_string().as_bytes()).to_hex());
            if known.insert(id.clone()) {
                let (path, rule) = (path.as_deref().map(remark).map(RepoPath::new), rule.as_deref().map(remark));
                ledger.record_comment(&id, &Comment { body: remark(&body), path, rule })?;
                new += 1;
            }
        }
        Ok(new)
    }
}
