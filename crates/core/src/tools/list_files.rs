use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::missing::existing;
use super::walk::walk;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::permissions::Effect;

const MAX_ENTRIES: usize = 1_000;

pub(super) struct ListFiles;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// Default: the workspace.
    #[serde(default)]
    path: String,
    #[serde(default)]
    recursive: bool,
    /// Only files that match, at any depth: *.rs, src/**/test_*
    #[serde(alias = "pattern")]
    glob: Option<String>,
}

impl Tool for ListFiles {
    type Args = Args;

    fn name(&self) -> &str {
        "list_files"
    }

    fn description(&self) -> &str {
        "List a folder, or find files by glob. Recursive lists leave out what git ignores."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Read(args.path.clone().into())]
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        context.in_thread(move |context, cancel| list(&args, context, cancel)).await
    }
}

fn list(
    args: &Args,
    context: &ToolContext,
    cancel: &CancellationToken,
) -> Result<ToolOutput, ToolError> {
    let root = existing(&args.path, context)?;
    let glob = args.glob.as_deref().filter(|glob| !glob.trim().is_empty());
    let is_deep = args.recursive || glob.is_some();
    let mut walk = walk(&root, glob)?;
    if !is_deep {
        walk.standard_filters(false).max_depth(Some(1));
    }
    let mut lines = Vec::new();
    for entry in walk.sort_by_file_name(Ord::cmp).build().take_while(|_| !cancel.is_cancelled()) {
        if lines.len() == MAX_ENTRIES {
            lines.push(format!(
                "[Cut after {MAX_ENTRIES} entries. For the rest, narrow path or glob.]"
            ));
            break;
        }
        match entry {
            Err(error) => lines.push(format!("[{error}]")),
            Ok(entry) if context.policy.denies_reading(entry.path()) => {}
            Ok(entry) if entry.path().is_dir() && (entry.depth() == 0 || glob.is_some()) => {}
            Ok(entry) => {
                // A deep list gives paths that other tools take as they are.
                let name = if is_deep {
                    context.env.host.show(entry.path())
                } else {
                    entry.file_name().to_string_lossy().into_owned()
                };
                lines.push(name + if entry.path().is_dir() { "/" } else { "" });
            }
        }
    }
    Ok(if lines.is_empty() { "(no files)".into() } else { lines.join("\n").into() })
}
