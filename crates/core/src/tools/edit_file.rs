use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::edit::Edit;
use super::edit_notebook::replace_in_cells;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::editing::{Hits, replace};
use crate::permissions::Effect;

pub(super) struct EditFile;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Args {
    #[serde(alias = "file_path", alias = "filepath", alias = "filePath")]
    path: String,
    /// Copied exactly from the file, with enough around it to occur only once.
    #[serde(alias = "old_text", alias = "old_string")]
    old_text: String,
    #[serde(alias = "new_text", alias = "new_string")]
    #[schemars(required)]
    new_text: Option<String>,
    #[serde(default, alias = "replace_all")]
    replace_all: bool,
    #[serde(flatten)]
    #[schemars(skip)]
    others: BTreeMap<String, Value>,
}

impl Tool for EditFile {
    type Args = Args;

    fn name(&self) -> &str {
        "edit_file"
    }

    fn description(&self) -> &str {
        "Replace oldText with newText in a file. Line ends and encoding are kept."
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
    // Without newText the call deletes, which must not happen because its name was misspelt.
    if let (None, Some(other)) = (&args.new_text, args.others.keys().next()) {
        return Err(
            format!("There is no argument {other}. The replacement goes in newText.").into()
        );
    }
    let hits = if args.replace_all { Hits::All } else { Hits::Only };
    let mut edit = Edit::new(context);
    let new_text = args.new_text.as_deref().unwrap_or_default();
    edit.rewrite(&args.path, |text| {
        let in_cells = replace_in_cells(&args.path, text, [&args.old_text, new_text], hits);
        in_cells.unwrap_or_else(|| replace(text, &args.old_text, new_text, hits))
    })?;
    Ok(edit)
}

/// Several replacements as one edit, for `/edit` and `/patch`. The model is not offered it.
pub(crate) struct ReplacePairs;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Replacements {
    path: String,
    pairs: Vec<(String, String)>,
    hits: Hits,
}

impl Tool for ReplacePairs {
    type Args = Replacements;

    fn name(&self) -> &str {
        EditFile.name()
    }

    fn description(&self) -> &str {
        EditFile.description()
    }

    fn effects(&self, args: &Replacements) -> Vec<Effect> {
        vec![Effect::Write(args.path.clone().into())]
    }

    fn preview(
        &self,
        args: &Replacements,
        context: &ToolContext,
    ) -> Result<Option<String>, ToolError> {
        Ok(Some(args.plan(context)?.show()))
    }

    async fn run(
        &self,
        args: Replacements,
        context: &ToolContext,
    ) -> Result<ToolOutput, ToolError> {
        args.plan(context)?.write(if args.hits == Hits::All { "Patched" } else { "Edited" })
    }
}

impl Replacements {
    fn plan<'a>(&self, context: &'a ToolContext) -> Result<Edit<'a>, ToolError> {
        let mut edit = Edit::new(context);
        for (old, new) in &self.pairs {
            edit.rewrite(&self.path, |text| replace(text, old, new, self.hits))?;
        }
        Ok(edit)
    }
}
