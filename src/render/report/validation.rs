//! Checks a record against its schema. A full validator is among the slowest crates to compile, so this one knows
//! only the keywords of that schema, and a test compares the two.

use serde_json::Value;

use crate::model::text::excerpt;

/// Each way in which the value breaks the schema. No value is quoted, since it may be long or secret.
pub(super) fn faults(schema: &Value, value: &Value) -> Vec<String> {
    let mut validator = Validator { schema, faults: Vec::new() };
    validator.check("", schema, value);
    validator.faults
}

struct Validator<'a> {
    schema: &'a Value,
    faults: Vec<String>,
}

impl Validator<'_> {
    fn check(&mut self, path: &str, shape: &Value, value: &Value) {
        let target = shape["$ref"].as_str().and_then(|target| self.schema.pointer(target.strip_prefix('#')?));
        let shape = target.unwrap_or(shape);
        let here = if path.is_empty() { "/" } else { path };
        self.faults.extend(broken_rules(shape, value).iter().map(|rule| format!("at `{here}`, {rule}")));
        for (key, inner) in value.as_object().into_iter().flatten() {
            if let Some(shape) = shape["properties"].get(key) {
                self.check(&format!("{path}/{key}"), shape, inner);
            } else if shape["additionalProperties"] == false {
                self.faults.push(format!("at `{here}`, the key `{}` is not allowed", excerpt(key, 64)));
            }
        }
        if let Some((shape, items)) = shape.get("items").zip(value.as_array()) {
            items.iter().enumerate().for_each(|(index, item)| self.check(&format!("{path}/{index}"), shape, item));
        }
    }
}

fn broken_rules(shape: &Value, value: &Value) -> Vec<String> {
    let types = shape["type"].as_array().map_or(std::slice::from_ref(&shape["type"]), Vec::as_slice);
    let is_below = |keyword: &str, size: Option<f64>| size.zip(shape[keyword].as_f64()).is_some_and(|(a, b)| a < b);
    let rules = [
        ("type", "the value is not of type", !types.iter().any(|name| has_type(value, name))),
        ("enum", "the value is not one of", shape["enum"].as_array().is_some_and(|known| !known.contains(value))),
        ("minimum", "the number is below", is_below("minimum", value.as_f64())),
        ("minItems", "the list's length is below", is_below("minItems", value.as_array().map(|it| it.len() as f64))),
        (
            "minLength",
            "the text's length is below",
            is_below("minLength", value.as_str().map(|it| it.chars().count() as f64)),
        ),
    ];
    let broken = rules.into_iter().filter(|&(_, _, is_broken)| is_broken);
    let broken = broken.filter_map(|(keyword, words, _)| Some(format!("{words} {}", shape.get(keyword)?)));
    let required = shape["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing = required.filter(|&key| value.as_object().is_some_and(|object| !object.contains_key(key)));
    broken.chain(missing.map(|key| format!("the key `{key}` is missing"))).collect()
}

fn has_type(value: &Value, name: &Value) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(_) => name == "number" || name == "integer" && value.as_f64().is_some_and(|it| it.fract() == 0.0),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::policy::Policy;
    use crate::render::report::record;
    use crate::rules::machine::tests::{R1, Sim, issues};

    /// Every value that differs from this one in one place.
    fn variants(value: &Value) -> Vec<Value> {
        let mut all = json!([null, true, -1, 0, 1.0, 1.5, "", "x", [], [1], {}]).as_array().unwrap().clone();
        for (key, inner) in value.as_object().into_iter().flatten() {
            let (mut without, mut with_more) = (value.clone(), value.clone());
            without.as_object_mut().unwrap().remove(key);
            with_more["other"] = inner.clone();
            all.extend([without, with_more]);
            for variant in variants(inner) {
                all.push(value.clone());
                all.last_mut().unwrap()[key] = variant;
            }
        }
        all.extend(value.get(0).into_iter().flat_map(variants).map(|variant| json!([variant])));
        all
    }

    #[test]
    fn a_full_validator_agrees_on_every_small_change_to_a_record() {
        let mut sim = Sim::reviewing(Policy::default());
        sim.answer(R1, &issues(&["[P1] [a.rs:1] It is wrong."]));
        sim.worker_ready("- F1: fixed - done");
        let schema = serde_json::from_str(record::SCHEMA).unwrap();
        let full = jsonschema::validator_for(&schema).unwrap();
        let variants = variants(&record::of(&sim.state).unwrap());
        assert!(variants.len() > 400, "{}", variants.len());
        for variant in variants {
            assert_eq!(faults(&schema, &variant).is_empty(), full.is_valid(&variant), "{variant}");
        }
    }
}
