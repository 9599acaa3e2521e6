//! A JSON Schema of the policy file, for editors. It is made from the types that read the file.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::Catalogue;
use crate::file::Keys;
use crate::sections::rules;

/// Describes a value that may be written in two ways.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
pub(crate) enum Either<A, B> {
    One(A),
    Other(B),
}

/// In draft 7, the newest that the TOML editors read.
pub fn schema(catalogue: &Catalogue) -> Value {
    let mut generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.root_schema_for::<Keys>();
    if let Some(entry) = schema.pointer_mut("/properties/rule/items") {
        *entry = rules::schema(catalogue, &mut generator).into();
    }
    RecursiveTransform(for_toml).transform(&mut schema);
    schema.insert("title".into(), "cofferdam's policy".into());
    schema.into()
}

/// TOML has no null, and only a key's description is written for the user: the others are about the types here.
fn for_toml(schema: &mut Schema) {
    schema.remove("format");
    schema.remove("default");
    let is_null = |choice: &Value| choice.is_null() || choice == "null" || choice["type"] == "null";
    for key in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| !is_null(choice));
        }
    }
    for key in ["items", "additionalProperties"] {
        schema.get_mut(key).and_then(Value::as_object_mut).map(|inner| inner.remove("description"));
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.iter_mut().filter_map(Value::as_object_mut).for_each(|choice| drop(choice.remove("description")));
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}
