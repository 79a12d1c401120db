use std::path::Path;

use codeauto_llm::ToolCall;
use codeauto_sys::fs::is_executable;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::edit::Edit;
use super::{Tool, ToolContext, ToolError, ToolOutput, Toolbox};
use crate::editing::{BEGIN_PATCH, FilePatch, apply_hunks, parse_patch};
use crate::permissions::Effect;

pub(super) struct PatchFile;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(alias = "input")]
    patch: String,
    /// Only for a patch without --- and +++ lines.
    #[serde(alias = "file_path", alias = "filepath", alias = "filePath")]
    path: Option<String>,
    /// Where the paths start, for a patch that came as a command.
    #[serde(default)]
    #[schemars(skip)]
    cwd: String,
}

impl Tool for PatchFile {
    type Args = Args;

    fn name(&self) -> &str {
        "patch_file"
    }

    fn description(&self) -> &str {
        "Apply a unified diff as git diff writes it, or a *** Begin Patch patch. It may change, create, rename and delete several files: all or nothing."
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

/// GPT models call a tool `apply_patch`, or run a program of that name. Either is a call of this tool,
/// which the gate and the hooks have to see as that.
pub(crate) fn as_patch_call(call: &ToolCall, toolbox: &Toolbox) -> Option<ToolCall> {
    let input = match call.name.as_str() {
        "apply_patch" if toolbox.has("apply_patch") => return None,
        "apply_patch" if call.input.is_string() => json!({"patch": call.input}),
        "apply_patch" => call.input.clone(),
        "run_command" => {
            let (folder, patch) = patch_in_command(call.input["command"].as_str()?)?;
            let cwd = Path::new(call.input["cwd"].as_str().unwrap_or_default()).join(folder);
            json!({"patch": patch, "cwd": cwd.to_string_lossy()})
        }
        _ => return None,
    };
    Some(ToolCall::new(&call.id, PatchFile.name(), input))
}

/// The folder and the patch of `cd FOLDER && apply_patch <<'EOF' …`, or of a quoted argument.
fn patch_in_command(command: &str) -> Option<(String, String)> {
    let (opening, _) = command.split_once(BEGIN_PATCH)?;
    if let Some([shell, flag, script]) = shlex::split(command).as_deref()
        && shell.ends_with("sh")
        && flag.ends_with('c')
    {
        return patch_in_command(script);
    }
    if opening.split_once("<<").is_some_and(|(_, rest)| rest.contains(['&', '|', ';'])) {
        return None;
    }
    let (program, here_document) = match opening.split_once("<<") {
        Some((program, _)) => (program, Some(command[program.len()..].to_owned())),
        None => (command, None),
    };
    let words = shlex::split(program)?;
    let (folder, words) = match &words[..] {
        [cd, folder, and, rest @ ..] if cd == "cd" && and == "&&" => (folder.clone(), rest),
        words => (String::new(), words),
    };
    let patch = match words {
        [name, ..] if name != "apply_patch" && name != "applypatch" => None,
        [_] => here_document,
        [_, patch] => Some(patch.clone()),
        _ => None,
    };
    Some((folder, patch?))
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
        let [source, target] = [source, target]
            .map(|path| Path::new(&args.cwd).join(path).to_string_lossy().into_owned());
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
