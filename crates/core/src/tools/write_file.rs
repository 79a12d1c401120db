use schemars::JsonSchema;
use serde::Deserialize;

use super::edit::Edit;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::editing::TextFile;
use crate::permissions::Effect;

/// One action under the two names that the Java CodeAuto had for it.
pub(super) struct WriteFile {
    name: &'static str,
    description: &'static str,
    verb: &'static str,
}

pub(super) const WRITE_FILE: WriteFile = WriteFile {
    name: "write_file",
    description: "Create a file, with its folders, or replace all of one that you have read. For part of a file, use edit_file.",
    verb: "Wrote",
};
pub(super) const MODIFY_FILE: WriteFile = WriteFile {
    name: "modify_file",
    description: "Replace all of a file, as write_file does. For part of a file, use edit_file.",
    verb: "Modified",
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(alias = "file_path", alias = "filepath", alias = "filePath")]
    path: String,
    content: String,
}

impl Tool for WriteFile {
    type Args = Args;

    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> &str {
        self.description
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Write(args.path.clone().into())]
    }

    fn preview(&self, args: &Args, context: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(plan(args, context)?.show()))
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        plan(&args, context)?.write(self.verb)
    }
}

fn plan<'a>(
    Args { path, content }: &Args,
    context: &'a ToolContext,
) -> Result<Edit<'a>, ToolError> {
    let mut edit = Edit::new(context);
    match edit.bytes(path)? {
        Some([_, ..]) if content.is_empty() => {
            let advice = "If you mean that, run a command.";
            return Err(format!("Empty content would wipe {path}. {advice}").into());
        }
        Some(bytes @ [_, ..])
            if bytes != content.as_bytes() && !context.seen.is_whole(&context.resolve(path)?) =>
        {
            return Err(format!(
                "{path} exists, and you have not read all of it, so replacing it could lose what you have not seen. \
                 Read it to its end with read_file first, or change a part with edit_file. Nothing was changed."
            ).into());
        }
        Some(bytes) if TextFile::decode(bytes).is_ok() => {
            edit.rewrite(path, |_| Ok(content.clone().into_bytes()))?
        }
        _ => edit.set(path, Some(content.clone().into_bytes()))?,
    }
    Ok(edit)
}
