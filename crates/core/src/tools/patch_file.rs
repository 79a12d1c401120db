use codeauto_sys::fs::is_executable;
use schemars::JsonSchema;
use serde::Deserialize;

use super::edit::Edit;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::editing::{FilePatch, apply_hunks, parse_patch};
use crate::permissions::Effect;

pub(super) struct PatchFile;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    patch: String,
    /// Only for a patch without --- and +++ lines.
    #[serde(alias = "file_path", alias = "filepath", alias = "filePath")]
    path: Option<String>,
}

impl Tool for PatchFile {
    type Args = Args;

    fn name(&self) -> &str {
        "patch_file"
    }

    fn description(&self) -> &str {
        "Apply a unified diff as git diff writes it. It may change, create, rename and delete several files: all or nothing."
    }

    /// A patch that cannot be parsed has no effects, and fails when it is run.
    fn effects(&self, args: &Args) -> Vec<Effect> {
        let mut effects = Vec::new();
        for Step { source, target, patch } in steps(args).unwrap_or_default() {
            let on_source = if patch.renames { Effect::Write } else { Effect::Read };
            effects.extend([on_source(source.into()), Effect::Write(target.into())]);
        }
        effects
    }

    fn preview(&self, args: &Args, context: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(plan(args, context)?.show()))
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        plan(&args, context)?.write("Patched")
    }
}

/// One file's patch. `source` differs from `target` only in a rename or a copy.
struct Step {
    source: String,
    target: String,
    patch: FilePatch,
}

fn steps(args: &Args) -> Result<Vec<Step>, String> {
    let patches =
        parse_patch(&args.patch).map_err(|problem| format!("Invalid patch: {problem}"))?;
    let given = args.path.as_ref().filter(|path| !path.is_empty() && patches.len() == 1);
    let step = |patch: FilePatch| {
        let moves = patch.renames || patch.copies;
        let target =
            given.filter(|_| !moves).or(patch.new_path.as_ref()).or(patch.old_path.as_ref());
        let target =
            target.ok_or("The patch names no file. Add --- and +++ lines, or pass path.")?.clone();
        let source = patch.old_path.clone().filter(|_| moves).unwrap_or_else(|| target.clone());
        Ok(Step { source, target, patch })
    };
    patches.into_iter().map(step).collect()
}

fn plan<'a>(args: &Args, context: &'a ToolContext) -> Result<Edit<'a>, ToolError> {
    let mut edit = Edit::new(context);
    for Step { source, target, mut patch } in steps(args)? {
        if (patch.creates || source != target) && edit.bytes(&target)?.is_some() {
            return Err(format!("{target} exists already. Nothing was changed.").into());
        }
        if patch.creates {
            edit.set(&target, Some(Vec::new()))?;
        } else if source != target {
            let bytes = edit
                .bytes(&source)?
                .ok_or_else(|| format!("{source} does not exist. Nothing was changed."))?
                .to_vec();
            edit.set(&target, Some(bytes))?;
            patch.executable =
                patch.executable.or(is_executable(&context.resolve(&source)?).then_some(true));
        }
        if patch.renames && source != target {
            edit.set(&source, None)?;
        }
        if !patch.hunks.is_empty() {
            edit.rewrite(&target, |text| apply_hunks(text, &patch.hunks))?;
        }
        if patch.deletes {
            let leftover = "the patch deletes the file, but does not list all of its lines.";
            edit.rewrite(&target, |text| {
                if text.is_empty() || patch.hunks.is_empty() {
                    Ok(Vec::new())
                } else {
                    Err(leftover.to_owned())
                }
            })?;
            edit.set(&target, None)?;
        } else if let Some(executable) = patch.executable {
            edit.set_executable(&target, executable)?;
        }
    }
    Ok(edit)
}
