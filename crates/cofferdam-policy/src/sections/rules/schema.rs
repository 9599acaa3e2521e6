//! The schema of `[[rule]]`. Reading a rule of each kind tells which keys that kind takes.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use toml::Spanned;

use super::Rule;
use super::kinds::Name;
use super::table::Table;
use crate::file::PolicyFile;

pub(crate) fn schema(generator: &mut SchemaGenerator) -> Schema {
    let names = generator.subschema_for::<Name>().to_value();
    let common = keys_of(None, generator);
    let kinds = names["oneOf"].as_array().into_iter().flatten().map(|name| {
        let mut keys = keys_of(name["const"].as_str(), generator);
        keys.extend(common.keys().map(|key| (key.clone(), true.into())));
        json!({
            "if": { "properties": { "kind": { "const": name["const"] } }, "required": ["kind"] },
            "then": { "description": name["description"], "properties": keys, "additionalProperties": false },
        })
    });
    let names: Vec<&String> = common.keys().collect();
    let tuning = json!({ "if": { "required": ["kind"] }, "else": { "propertyNames": { "enum": names } } });
    let cases: Vec<Value> = kinds.chain([tuning]).collect();
    json_schema!({
        "type": "array",
        "items": { "type": "object", "properties": common, "required": ["id"], "allOf": cases },
    })
}

fn keys_of(kind: Option<&str>, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let keys = kind.map(|kind| ("kind".to_owned(), Spanned::new(0..0, kind.into())));
    let (file, written) = (PolicyFile::default(), Spanned::new(0..0, keys.into_iter().collect()));
    let mut table = Table::new(&file, &written);
    // It fails for want of values, but not before it has asked for the kind's own keys.
    let _ = Rule::read(&mut table);
    table.describe(generator)
}
