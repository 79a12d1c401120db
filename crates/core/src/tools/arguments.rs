//! From an argument type to its schema, and from a model's JSON to that type.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ToolError;
use crate::base::text::clip;

/// A short schema with only the keywords that every provider knows.
pub(super) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema = settings
        .with_transform(RecursiveTransform(simplify))
        .into_generator()
        .into_root_schema_for::<T>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

fn simplify(schema: &mut Schema) {
    for keyword in ["title", "format", "default", "minimum"] {
        schema.remove(keyword);
    }
    // An optional argument is left out, not null.
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| *choice != null);
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema.insert("type".to_owned(), only.clone());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// The arguments, and a remark for the model if it sent some that the tool does not have.
pub(super) fn parse<T: DeserializeOwned>(
    input: &Value,
    schema: &Value,
) -> Result<(T, String), ToolError> {
    let Some(given) = input.as_object() else {
        let raw = input.as_str().map_or_else(|| input.to_string(), str::to_owned);
        let problem = match serde_json::from_str(&raw) {
            // That is the one reason for which a provider leaves an object as text.
            Ok(Value::Object(_)) => "nested too deeply".to_owned(),
            Ok(_) => "not an object".to_owned(),
            Err(error) => error.to_string(),
        };
        let (raw, expected) = (clip(&raw, 200), expected(schema));
        let error = format!("The arguments are not a JSON object ({problem}): {raw}\n{expected}");
        return Err(error.into());
    };
    let given = given.iter().filter(|(_, value)| !value.is_null());
    let input: Value = given
        .map(|(name, value)| (name.clone(), coerce(value, &schema["properties"][name])))
        .collect();

    let mut unknown = Vec::new();
    let mut note_unknown = |path: serde_ignored::Path<'_>| unknown.push(path.to_string());
    let deserializer = serde_ignored::Deserializer::new(input, &mut note_unknown);
    let args = serde_path_to_error::deserialize(deserializer).map_err(|error| {
        format!("Invalid arguments: {}. {}", clip(&error.to_string(), 300), expected(schema))
    })?;
    if unknown.is_empty() {
        return Ok((args, String::new()));
    }
    let unknown = unknown.join(", ");
    Ok((args, format!("\n[Unknown arguments were ignored: {unknown}. {}]", expected(schema))))
}

/// Smaller models often send `"5"` for `5` and `"true"` for `true`.
fn coerce(value: &Value, schema: &Value) -> Value {
    let wants_other = schema["type"].as_str().is_some_and(|kind| kind != "string");
    let parsed =
        value.as_str().filter(|_| wants_other).and_then(|text| serde_json::from_str(text).ok());
    let value: Value = parsed.unwrap_or_else(|| value.clone());
    match value.as_f64() {
        Some(number) if schema["type"] == "integer" && value.is_f64() && number.fract() == 0.0 => {
            json!(number as i64)
        }
        _ => value,
    }
}

fn expected(schema: &Value) -> String {
    let is_required = |name: &str| {
        schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)))
    };
    let describe = |(name, property): (&String, &Value)| {
        let kind = property["type"].as_str().unwrap_or("any");
        format!("{name} ({kind}{})", if is_required(name) { ", required" } else { "" })
    };
    let arguments: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(describe).collect();
    format!("The arguments are: {}.", arguments.join(", "))
}
