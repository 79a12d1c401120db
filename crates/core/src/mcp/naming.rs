//! Names and schemas that every provider accepts. One that a provider refuses fails every request.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::base::text::digest;
use crate::tools::MAX_NAME_BYTES;

const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const ROOT_KEYWORDS: [&str; 5] =
    ["properties", "required", "$defs", "definitions", "additionalProperties"];

/// `mcp_SERVER_TOOL` for each pair, as the Java CodeAuto made it. A name that is too long, or taken,
/// ends in a hash instead. A tool whose own name needs no change has the first claim.
pub(super) fn aliases(tools: &[(&str, &str)]) -> Vec<String> {
    let clean = |part: &str| {
        let runs = part.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let runs: Vec<_> = runs.filter(|run| !run.is_empty()).collect();
        runs.join("_").trim_matches('_').to_owned()
    };
    let mut order: Vec<_> = (0..tools.len()).collect();
    order.sort_by_key(|index| (clean(tools[*index].1) != tools[*index].1, tools[*index]));
    let (mut names, mut taken) = (vec![String::new(); tools.len()], HashSet::new());
    for index in order {
        let (server, tool) = tools[index];
        let mut name = format!("mcp_{}_{}", clean(server), clean(tool));
        while name.len() > MAX_NAME_BYTES
            || clean(tool).is_empty() && name.ends_with('_')
            || !taken.insert(name.clone())
        {
            let hash = digest(format!("{server}\n{tool}\n{name}").as_bytes());
            name = format!("{name:.0$}_{hash:.6}", MAX_NAME_BYTES - 7);
        }
        names[index] = name;
    }
    names
}

/// A schema whose root is a plain object. The server still checks the arguments against its own.
pub(super) fn adapt(schema: &Map<String, Value>) -> Value {
    let original = Value::Object(schema.clone());
    let mut root = schema.clone();
    root.retain(|key, _| ROOT_KEYWORDS.contains(&key.as_str()));
    let mut properties =
        root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let variants =
        COMBINERS.iter().filter_map(|key| original[key].as_array()).flatten().chain([&original]);
    // Providers refuse alternatives at the root, so their properties are merged.
    for variant in variants {
        let reference = variant["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        let variant = reference.and_then(|pointer| original.pointer(pointer)).unwrap_or(variant);
        for (name, property) in variant["properties"].as_object().into_iter().flatten() {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    root.retain(|key, value| key != "required" || value.is_array());
    let mut root = Value::Object(root);
    root["type"] = "object".into();
    root["properties"] = properties.into();
    tidy(&mut root);
    root
}

fn tidy(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let is_local =
        |target: &str| target.starts_with("#/$defs/") || target.starts_with("#/definitions/");
    keywords.retain(|key, value| match key.as_str() {
        "$ref" => value.as_str().is_some_and(is_local),
        key => key != "$schema" && !key.starts_with("x-"),
    });
    if keywords.get("type").is_some_and(|kind| kind == "array") {
        keywords.entry("items").or_insert(json!({}));
    }
    for (key, value) in keywords {
        let subschemas = match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().collect()
            }
            (key, Value::Array(schemas)) if COMBINERS.contains(&key) => {
                schemas.iter_mut().collect()
            }
            ("items" | "additionalProperties", schema) => vec![schema],
            _ => Vec::new(),
        };
        for schema in subschemas {
            tidy(schema);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_are_valid_distinct_and_independent_of_order() {
        let long = "x".repeat(90);
        let mut tools = vec![
            ("my-fs", "read.text"),
            ("s", "db.query"),
            ("s", "db_query"),
            ("s", &long),
            ("s", "查询"),
            ("s", "写入"),
        ];
        let names = aliases(&tools);
        assert_eq!([&names[0], &names[2]], ["mcp_my_fs_read_text", "mcp_s_db_query"]);
        assert!(
            names.iter().all(|name| name.len() <= 64 && name.is_ascii())
                && names.iter().collect::<HashSet<_>>().len() == 6,
            "{names:?}"
        );
        tools.reverse();
        assert!(aliases(&tools).iter().rev().eq(&names));
    }

    #[test]
    fn a_combined_root_becomes_one_object() {
        let schema = json!({"$schema": "x", "anyOf": [{"properties": {"x-a": {"type": "array", "x-mcp-header": "A"}}, "required": ["x-a"]}, {"$ref": "#/$defs/b"}], "$defs": {"b": {"properties": {"b": {}}}}});
        let adapted = adapt(schema.as_object().unwrap());
        assert_eq!(
            adapted,
            json!({"$defs": schema["$defs"], "type": "object", "properties": {"x-a": {"type": "array", "items": {}}, "b": {}}})
        );
    }
}
