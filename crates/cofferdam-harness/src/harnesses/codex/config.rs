//! Codex's TOML files. It silently skips a hook whose hash is not recorded as trusted.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::{PROFILE, UNCONFINED, WRITES};
use crate::settings::handlers::{is_our_command, is_ours, ours};
use crate::settings::{FileEdit, Wiring, parse_json, snake_case};
use crate::{Harness, HarnessError, Result};

/// Records our hooks as trusted. The user's own keep their trust if they move up a place.
pub(super) fn trust(path: &Path, text: &str, hooks: &FileEdit) -> Result<String> {
    let [before, after] = [&hooks.before, &hooks.after].map(|text| handlers(&hooks.path, text.as_deref()));
    let (before, mut after) = (before?, after?);
    edit_toml(path, text, |root| {
        let state = table(table(root, "hooks")?, "state")?;
        let mut records: Vec<_> = before.iter().map(|old| (old, state.remove(&old.key))).collect();
        for new in after.drain(..) {
            let known = records.iter_mut().find(|(old, record)| old.is_same_as(&new) && record.is_some());
            if let Some(record) = known.and_then(|(_, record)| record.take()) {
                state.insert(&new.key, record);
            }
            if is_ours(Harness::Codex, &new.handler) {
                let record = table(state, &new.key)?;
                record.remove("enabled");
                record["trusted_hash"] = value(new.hash());
            }
        }
        Some(())
    })
}

/// Codex won't start until it has saved whether the folder is trusted, and in a sandbox its settings are read-only.
pub(super) fn for_sandbox(path: &Path, text: &str, workspace: &Path) -> Result<String> {
    edit_toml(path, text, |root| {
        let project = table(table(root, "projects")?, &workspace.to_string_lossy())?;
        project.entry("trust_level").or_insert(value("trusted"));
        if root.get("sandbox_mode").is_none_or(|mode| mode.as_str() == Some(WRITES)) {
            root["sandbox_mode"] = value(UNCONFINED);
        }
        // A background server would outlive this run, and serve the next one with hooks that nobody answers.
        table(root, "features")?["daemon_auto_start"] = value(false);
        Some(())
    })
}

struct Listed {
    /// How Codex names it: `FILE:EVENT:GROUP:PLACE`.
    key: String,
    event: String,
    handler: Value,
}

fn handlers(file: &Path, text: Option<&str>) -> Result<Vec<Listed>> {
    let settings = parse_json(file, text.unwrap_or_default())?;
    let mut listed = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        let event = snake_case(event);
        for (number, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (place, handler) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                let key = format!("{}:{event}:{number}:{place}", file.display());
                listed.push(Listed { key, event: event.clone(), handler: handler.clone() });
            }
        }
    }
    Ok(listed)
}

impl Listed {
    fn is_same_as(&self, other: &Self) -> bool {
        (&self.event, &self.handler) == (&other.event, &other.handler)
    }

    /// Of the hook as compact JSON with sorted keys and its defaults filled in.
    fn hash(&self) -> String {
        let mut fields: BTreeMap<_, _> = self.handler.as_object().cloned().into_iter().flatten().collect();
        fields.insert("async".into(), false.into());
        let digest = Sha256::digest(json!({ "event_name": self.event, "hooks": [fields] }).to_string());
        digest.iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
    }
}

/// An administrator's hooks need no trust, and with `features.hooks` required, no project can switch them off.
pub(super) fn required_hooks(path: &Path, text: &str, wiring: Option<Wiring<'_>>) -> Result<String> {
    let holds_ours = |group: &Table| {
        let mut handlers = group.get("hooks").and_then(Item::as_array_of_tables).into_iter().flatten();
        handlers.any(|it| it.get("command").and_then(Item::as_str).is_some_and(|it| is_our_command(Harness::Codex, it)))
    };
    edit_toml(path, text, |root| {
        let hooks = table(root, "hooks")?;
        for &(event, when) in PROFILE.events {
            let groups = hooks.entry(event).or_insert(ArrayOfTables::new().into()).as_array_of_tables_mut()?;
            groups.retain(|group| !holds_ours(group));
            groups.extend(wiring.map(|wiring| group(&ours(Harness::Codex, when, wiring.program))));
        }
        if wiring.is_some() {
            table(root, "features")?["hooks"] = value(true);
        }
        Some(())
    })
}

fn group(handler: &Value) -> Table {
    let field = |(key, it): (&String, &Value)| {
        (key.clone(), it.as_i64().map_or_else(|| value(it.as_str().unwrap_or_default()), value))
    };
    let handler: Table = handler.as_object().into_iter().flatten().map(field).collect();
    Table::from_iter([("hooks", Item::from(ArrayOfTables::from_iter([handler])))])
}

/// The text stays as it is unless its meaning changes.
fn edit_toml(path: &Path, text: &str, change: impl FnOnce(&mut Table) -> Option<()>) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|cause| HarnessError::settings(path, cause))?;
    change(&mut document)
        .ok_or_else(|| HarnessError::settings(path, "`hooks` or `features` has an unexpected type"))?;
    let changed = document.to_string();
    Ok(if changed.parse::<toml::Table>() == text.parse() { text.to_owned() } else { changed })
}

/// A table that is made here shows only once it holds something.
fn table<'a>(parent: &'a mut Table, key: &str) -> Option<&'a mut Table> {
    let item = parent.entry(key).or_insert_with(|| {
        let mut made = Table::new();
        made.set_implicit(true);
        made.into()
    });
    if item.is_inline_table() {
        *item = std::mem::take(item).into_table().ok()?.into();
    }
    item.as_table_mut()
}
