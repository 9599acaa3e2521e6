//! The schema of `[[rule]]`. Reading a rule of each kind tells which keys that kind takes.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use toml::Spanned;

use super::table::Table;
use super::{Catalogue, KIND, KindReader, Rule};
use crate::file::PolicyFile;

/// Of one rule.
pub(crate) fn schema(catalogue: &Catalogue, generator: &mut SchemaGenerator) -> Schema {
    let mut common = keys_of(None, catalogue, generator);
    let choice = |kind: &KindReader| json!({ "type": "string", "const": kind.name, "description": kind.about });
    let choices: Vec<Value> = catalogue.kinds.iter().map(choice).collect();
    common.insert(KIND.0.into(), json!({ "oneOf": choices, "description": KIND.1 }));
    let kinds = catalogue.kinds.iter().map(|kind| {
        let mut keys = keys_of(Some(kind.name), catalogue, generator);
        keys.extend(common.keys().map(|key| (key.clone(), true.into())));
        json!({
            "if": { "properties": { "kind": { "const": kind.name } }, "required": ["kind"] },
            "then": { "description": kind.about, "properties": keys, "additionalProperties": false },
        })
    });
    let names: Vec<&String> = common.keys().collect();
    let tuning = json!({ "if": { "required": ["kind"] }, "else": { "propertyNames": { "enum": names } } });
    let cases: Vec<Value> = kinds.chain([tuning]).collect();
    json_schema!({ "type": "object", "properties": common, "required": ["id"], "allOf": cases })
}

fn keys_of(kind: Option<&str>, catalogue: &Catalogue, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let keys = kind.map(|kind| (KIND.0.to_owned(), Spanned::new(0..0, kind.into())));
    let (file, written) = (PolicyFile::default(), Spanned::new(0..0, keys.into_iter().collect()));
    let mut table = Table::new(&file, &written);
    // It fails for want of values, but not before it has asked for the kind's own keys.
    let _ = Rule::read(&mut table, catalogue);
    table.describe(generator)
}
