//! A Jupyter notebook as cells. An edit changes one cell, and leaves every other byte of the file alone.

use std::ffi::OsStr;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstObject, CstRootNode};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::base::config_file::{set, to_input};
use crate::base::text::count;

#[derive(Deserialize)]
pub(crate) struct Notebook {
    pub(crate) cells: Vec<Cell>,
    #[serde(default)]
    nbformat_minor: u32,
}

#[derive(Deserialize)]
pub(crate) struct Cell {
    pub(crate) cell_type: String,
    pub(crate) source: Text,
    #[serde(default)]
    pub(crate) outputs: Vec<Output>,
}

#[derive(Deserialize)]
pub(crate) struct Output {
    /// What was printed.
    pub(crate) text: Option<Text>,
    /// A result, under each media type that it has.
    #[serde(default)]
    pub(crate) data: Map<String, Value>,
    #[serde(default)]
    pub(crate) traceback: Vec<String>,
}

/// The format allows both.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Text {
    Whole(String),
    Lines(Vec<String>),
}

impl Text {
    pub(crate) fn joined(&self) -> String {
        match self {
            Self::Whole(text) => text.clone(),
            Self::Lines(lines) => lines.concat(),
        }
    }
}

pub(crate) enum CellEdit<'a> {
    Replace(&'a str),
    Insert { cell_type: &'a str, source: &'a str },
    Delete,
}

impl Notebook {
    /// `None` for any other file, and for a notebook that is broken, which is then read and mended as text.
    pub(crate) fn parse(path: &str, text: &[u8]) -> Option<Self> {
        is_notebook(path).then(|| serde_json::from_slice(text).ok())?
    }

    /// `text` is the file's, and `number` counts from 1.
    pub(crate) fn edit(
        &self,
        text: &[u8],
        number: usize,
        edit: CellEdit<'_>,
    ) -> Result<Vec<u8>, String> {
        let root = CstRootNode::parse(&String::from_utf8_lossy(text), &ParseOptions::default());
        let root = root.map_err(|error| error.to_string())?;
        let cells =
            root.object_value().and_then(|it| it.array_value("cells")).ok_or("it has no cells.")?;
        let missing =
            || format!("there is no cell {number}. It has {}.", count(self.cells.len(), "cell"));
        let index = number.checked_sub(1).ok_or_else(missing)?;
        let cell =
            || cells.elements().get(index).and_then(|cell| cell.as_object()).ok_or_else(missing);
        match edit {
            CellEdit::Replace(source) => set_source(&cell()?, source),
            CellEdit::Delete => cell()?.remove(),
            CellEdit::Insert { .. } if index > self.cells.len() => return Err(missing()),
            CellEdit::Insert { cell_type, source } => self.insert(&cells, index, cell_type, source),
        }
        Ok(root.to_string().into_bytes())
    }

    /// The keys are in the order in which Jupyter writes them.
    fn insert(&self, cells: &CstArray, index: usize, cell_type: &str, source: &str) {
        let mut cell = json!({"cell_type": cell_type});
        if cell_type == "code" {
            cell["execution_count"] = Value::Null;
        }
        // Ids came with version 4.5, and earlier versions refuse them.
        if self.nbformat_minor >= 5 {
            cell["id"] = codeauto_sys::short_id().into();
        }
        cell["metadata"] = json!({});
        if cell_type == "code" {
            cell["outputs"] = json!([]);
        }
        if let Some(cell) = cells.insert(index, to_input(&cell)).as_object() {
            set_source(&cell, source);
        }
    }
}

pub(crate) fn is_notebook(path: impl AsRef<OsStr>) -> bool {
    let end = path.as_ref().as_encoded_bytes().last_chunk();
    end.is_some_and(|end: &[u8; 6]| end.eq_ignore_ascii_case(b".ipynb"))
}

/// Jupyter writes a line of the file for each line of the source, which keeps diffs small.
fn set_source(cell: &CstObject, source: &str) {
    set(cell, "source", to_input(&json!([])));
    let lines = cell.array_value_or_set("source");
    for line in source.split_inclusive('\n') {
        lines.ensure_multiline();
        lines.append(line.into());
    }
}
