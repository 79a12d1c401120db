//! JSON files that people edit. Comments, trailing commas, CRLF and a BOM are fine, and an error
//! names the file and the line.

use std::path::{Path, PathBuf};

use codeauto_sys::fs::{Lock, write_private};
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::errors::ParseError;
use jsonc_parser::{ParseOptions, ast};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::Error;
use crate::base::user_file::read_text;

/// A top-level key of a file.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) value: Value,
    pub(crate) path: PathBuf,
    pub(crate) line: usize,
}

impl Entry {
    /// Whether this is `key`, in any letter case and with or without `_` or `-` between words.
    pub(crate) fn is(&self, key: &str) -> bool {
        self.key.replace(['_', '-'], "").eq_ignore_ascii_case(key)
    }

    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::at_line(&self.path, self.line, format!("{}: {problem}", self.key))
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(&self.value).map_err(|error| self.error(error))
    }
}

/// The keys of a file that holds an object. A missing or empty file has none.
pub(crate) fn entries(path: &Path) -> Result<Vec<Entry>, Error> {
    let text = read_text(path)?.unwrap_or_default();
    let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &options());
    let properties = match parsed.map_err(|error| syntax_error(path, &error))?.value {
        None => Vec::new(),
        Some(ast::Value::Object(object)) => object.properties,
        Some(_) => return Err(not_an_object(path)),
    };
    let line_ends: Vec<_> = text.match_indices('\n').map(|(end, _)| end).collect();
    let entries = properties.into_iter().map(|property| Entry {
        line: line_ends.partition_point(|end| *end < property.range.start) + 1,
        key: property.name.into_string(),
        value: property.value.into(),
        path: path.to_owned(),
    });
    Ok(entries.collect())
}

/// Reads a file that must exist.
pub fn parse<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let text = read_text(path)?.ok_or_else(|| Error::in_file(path, "no such file"))?;
    jsonc_parser::parse_to_serde_value(&text, &options())
        .map_err(|error| syntax_error(path, &error))
}

/// Reads a file whose keys may be in any letter case, and that `T` names in lower case. The error is a
/// sentence that begins with `name`.
pub fn read_in_any_case<T: DeserializeOwned>(path: &Path, name: &str) -> Result<T, String> {
    let text = read_text(path).map_err(|error| error.to_string())?;
    parse_in_any_case(text.unwrap_or_default().as_bytes(), name)
}

/// The same for a file's bytes.
pub fn parse_in_any_case<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Result<T, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let value = jsonc_parser::parse_to_serde_value(&text, &options());
    let value: Value = value.map_err(|error| syntax_error(Path::new(name), &error).to_string())?;
    if !matches!(value, Value::Object(_)) {
        return Err(not_an_object(Path::new(name)).to_string());
    }
    serde_path_to_error::deserialize(with_lower_keys(value))
        .map_err(|error| format!("{name}: {error}"))
}

fn with_lower_keys(value: Value) -> Value {
    match value {
        Value::Array(values) => values.into_iter().map(with_lower_keys).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (key.to_lowercase(), with_lower_keys(it))).collect()
        }
        other => other,
    }
}

/// Changes a file and keeps its comments and layout. Several processes may do so at once. A broken
/// file is left as it is.
pub(crate) fn update(path: &Path, change: impl FnOnce(&CstObject)) -> Result<(), Error> {
    let _lock = Lock::acquire(path).map_err(|error| Error::in_file(path, error))?;
    let text = read_text(path)?.unwrap_or_default();
    let text = if text.trim().is_empty() { "{\n}\n" } else { &text };
    let root = CstRootNode::parse(text, &options()).map_err(|error| syntax_error(path, &error))?;
    change(&root.object_value_or_create().ok_or_else(|| not_an_object(path))?);
    write_private(path, root.to_string().as_bytes()).map_err(|error| Error::in_file(path, error))
}

/// Sets `key` during an [`update`].
pub(crate) fn set(object: &CstObject, key: &str, value: impl Into<CstInputValue>) {
    let has_key = |property: &CstObjectProp| {
        let name = property.name().and_then(|name| name.decoded_value().ok());
        name.is_some_and(|name| name.eq_ignore_ascii_case(key))
    };
    match object.properties().into_iter().rfind(has_key) {
        Some(property) => property.set_value(value.into()),
        None => drop(object.append(key, value.into())),
    }
}

/// Removes those keys during an [`update`], and returns whether there were any.
pub(crate) fn remove_where(object: &CstObject, is_meant: impl Fn(&str) -> bool) -> bool {
    let mut has_removed = false;
    for property in object.properties() {
        if property
            .name()
            .and_then(|name| name.decoded_value().ok())
            .is_some_and(|name| is_meant(&name))
        {
            property.remove();
            has_removed = true;
        }
    }
    has_removed
}

/// Removes `key`, and with a `value` adds it again at the end, during an [`update`].
pub(crate) fn replace(object: &CstObject, key: &str, value: Option<Value>) {
    if let Some(old) = object.get(key) {
        old.remove();
    }
    if let Some(value) = value {
        object.append(key, to_input(&value));
    }
}

pub(crate) fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(values) => CstInputValue::Array(values.iter().map(to_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), to_input(value))).collect(),
        ),
    }
}

fn options() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        ..ParseOptions::default()
    }
}

fn syntax_error(path: &Path, error: &ParseError) -> Error {
    let problem = format!("{} (column {})", error.kind(), error.column_display());
    Error::at_line(path, error.line_display(), problem)
}

fn not_an_object(path: &Path) -> Error {
    Error::at_line(path, 1, "expected an object in { }")
}
