//! The JSON Schema of a file of settings, derived from `Settings`.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::{DECLARATIONS, Settings};
use crate::agent::profile::Profile;

/// The schema of the settings. It has no `$ref`, so a table's keys are found by walking down from the root.
pub fn schema() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(without_null)).into_generator();
    let mut schema = generator.into_root_schema_for::<Settings>().to_value();
    for setting in DECLARATIONS.iter().filter(|setting| !setting.project_may_set) {
        if let Value::String(description) = &mut schema["properties"][setting.key]["description"] {
            description.push_str(". Not in .loop.toml");
        }
    }
    schema
}

/// TOML has no null: a key is set or left out.
fn without_null(schema: &mut Schema) {
    if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
        schema.insert("type".to_owned(), kind);
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}

/// Each table changes a profile, so it may leave out any key.
pub(super) fn runners(generator: &mut SchemaGenerator) -> Schema {
    let mut profile = generator.subschema_for::<Profile>();
    RecursiveTransform(|schema: &mut Schema| {
        ["required", "default"].into_iter().for_each(|key| _ = schema.remove(key))
    })
    .transform(&mut profile);
    let mut profile = profile.to_value();
    profile["properties"]["like"] = json!({"description": "The built-in runner to start from.", "type": "string"});
    json_schema!({"type": "object", "additionalProperties": profile})
}
