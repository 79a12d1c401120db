use schemars::JsonSchema;
use serde::Deserialize;

use super::edit::Edit;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::editing::notebook::{CellEdit, Notebook};
use crate::editing::{Hits, replace};
use crate::permissions::Effect;

pub(super) struct EditNotebook;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(alias = "file_path", alias = "notebook_path")]
    path: String,
    /// From 1. A new cell gets this number.
    cell: usize,
    operation: Operation,
    #[serde(alias = "new_source")]
    source: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Replace,
    InsertCode,
    InsertMarkdown,
    Delete,
}

impl Tool for EditNotebook {
    type Args = Args;

    fn name(&self) -> &str {
        "edit_notebook"
    }

    fn description(&self) -> &str {
        "Replace, insert or delete a notebook's cell. Nothing is run, so its old output stays."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Write(args.path.clone().into())]
    }

    fn preview(&self, args: &Args, context: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(plan(args, context)?.show()))
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        plan(&args, context)?.write("Edited")
    }
}

fn plan<'a>(args: &Args, context: &'a ToolContext) -> Result<Edit<'a>, ToolError> {
    let change = match (&args.operation, args.source.as_deref()) {
        (Operation::Delete, _) => CellEdit::Delete,
        (_, None) => return Err("That operation needs a source.".into()),
        (Operation::Replace, Some(source)) => CellEdit::Replace(source),
        (Operation::InsertCode, Some(source)) => CellEdit::Insert { cell_type: "code", source },
        (Operation::InsertMarkdown, Some(source)) => {
            CellEdit::Insert { cell_type: "markdown", source }
        }
    };
    let mut edit = Edit::new(context);
    edit.rewrite(&args.path, |text| {
        let notebook = Notebook::parse(&args.path, text).ok_or("it is no notebook.")?;
        notebook.edit(text, args.cell, change)
    })?;
    Ok(edit)
}

/// What `edit_file` does to a notebook. `None` if no cell has `old`, which may then be in the JSON around them.
pub(super) fn replace_in_cells(
    path: &str,
    text: &[u8],
    [old, new]: [&str; 2],
    hits: Hits,
) -> Option<Result<Vec<u8>, String>> {
    let notebook = Notebook::parse(path, text)?;
    let mut sources =
        Vec::from_iter((1..).zip(notebook.cells.iter().map(|cell| cell.source.joined())));
    sources.retain(|(_, source)| source.contains(old));
    if sources.len() > 1 && hits == Hits::Only {
        let numbers = Vec::from_iter(sources.iter().map(|(number, _)| number.to_string()));
        return Some(Err(format!(
            "oldText is in the cells {}. Give more of it.",
            numbers.join(", ")
        )));
    }
    let change = |text: Vec<u8>, (number, source): &(usize, String)| {
        let source = replace(source.as_bytes(), old, new, hits)?;
        notebook.edit(&text, *number, CellEdit::Replace(&String::from_utf8_lossy(&source)))
    };
    (!sources.is_empty()).then(|| sources.iter().try_fold(text.to_vec(), change))
}
