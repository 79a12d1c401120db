//! Reads TOML, JSON, YAML and XML into one kind of value, without comments, layout or escapes.

use std::error::Error;

use serde_json::{Map, Value, json};
use toml_edit::{DocumentMut, Item, Table};

use super::without_bom;
use crate::git::file_name;

/// The parser of XML has no limit of its own, and no file may overflow the stack.
const MAX_XML_DEPTH: usize = 100;

pub(super) type Parsed = Result<Value, Box<dyn Error>>;

/// `None` for a file of another format.
pub(super) fn parse(path: &str, text: &str) -> Option<Parsed> {
    let name = file_name(path);
    match name.rsplit_once('.')?.1 {
        "json" if name == "package.json" => Some(parse_json(text)),
        "json" | "jsonc" => Some(parse_json_with_comments(text)),
        "toml" => Some(parse_toml(text)),
        "xml" => Some(parse_xml(text)),
        "yaml" | "yml" => Some(serde_saphyr::from_str(text).map_err(Into::into)),
        _ => None,
    }
}

pub(super) fn parse_json(text: &str) -> Parsed {
    Ok(serde_json::from_str(without_bom(text))?)
}

fn parse_json_with_comments(text: &str) -> Parsed {
    Ok(jsonc_parser::parse_to_serde_value(without_bom(text), &Default::default())?)
}

fn parse_toml(text: &str) -> Parsed {
    let document: DocumentMut = text.parse()?;
    Ok(from_toml_table(&document))
}

/// A header only groups keys, so its name is put in brackets. That tells `[[test]]` from `test = false`.
fn from_toml_table(table: &Table) -> Value {
    let mut object = Map::new();
    for (key, item) in table {
        match item {
            Item::Value(value) => object.insert(key.to_owned(), from_toml_value(value)),
            Item::Table(table) => object.insert(format!("[{key}]"), from_toml_table(table)),
            Item::ArrayOfTables(tables) => {
                object.insert(format!("[{key}]"), tables.iter().map(from_toml_table).collect())
            }
            Item::None => continue,
        };
    }
    Value::Object(object)
}

fn from_toml_value(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => json!(text.value()),
        Toml::Integer(number) => json!(number.value()),
        Toml::Float(number) => json!(number.value()),
        Toml::Boolean(flag) => json!(flag.value()),
        Toml::Datetime(time) => json!(time.value().to_string()),
        Toml::Array(values) => values.iter().map(from_toml_value).collect(),
        Toml::InlineTable(table) => {
            table.iter().map(|(key, value)| (key, from_toml_value(value))).collect()
        }
    }
}

fn parse_xml(text: &str) -> Parsed {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(text, options)?;
    from_xml(document.root_element(), 0)
}

/// An element is a key, whose value lists its attributes, its words and its elements.
fn from_xml(element: roxmltree::Node<'_, '_>, depth: usize) -> Parsed {
    if depth > MAX_XML_DEPTH {
        return Err("its elements are nested too deeply".into());
    }
    let mut parts = Vec::new();
    for attribute in element.attributes() {
        parts.push(property(attribute.name(), attribute.value().into()));
    }
    for child in element.children() {
        if child.is_element() {
            parts.push(from_xml(child, depth + 1)?);
        } else if child.is_text() {
            parts.extend(child.text().unwrap_or_default().split_whitespace().map(from_xml_word));
        }
    }
    Ok(property(element.tag_name().name(), parts.into()))
}

/// A word such as `-Dmaven.test.skip=true` sets a property, as an element does.
fn from_xml_word(word: &str) -> Value {
    match word.split_once('=') {
        Some((name, value)) => property(name, value.into()),
        None => word.into(),
    }
}

/// The last part of a name such as `maven.test.skip` is a key of its own.
fn property(name: &str, value: Value) -> Value {
    match name.rsplit_once(['.', '-']) {
        Some((group, key)) => json!({group: {key: value}}),
        None => json!({name: value}),
    }
}
