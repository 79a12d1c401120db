use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::edit::Edit;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::editing::TextFile;
use crate::knowledge::memory::Kind;
use crate::permissions::Effect;

const HEADING: &str = "## CodeAuto Memory";

pub(super) struct SaveMemory {
    /// `~/.codeauto/CLAUDE.md`, wherever that home is.
    pub(super) own_instructions: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    title: String,
    content: String,
    /// store: recalled when relevant. The others add to a CLAUDE.md, which is always read: the project's, ~/.claude's, or codeauto's own.
    #[serde(default)]
    destination: Destination,
    #[serde(default, rename = "type")]
    kind: Kind,
    // The Java CodeAuto also took one string with commas.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    tags: Value,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(rename_all = "snake_case")]
enum Destination {
    #[default]
    #[serde(alias = "memory")]
    Store,
    #[serde(alias = "claude_project")]
    Project,
    #[serde(alias = "user", alias = "claude_global")]
    Global,
    #[serde(alias = "app", alias = "claude_codeauto")]
    Codeauto,
}

impl SaveMemory {
    fn instruction_file(&self, args: &Args) -> Option<&str> {
        match args.destination {
            Destination::Store => None,
            Destination::Project => Some("CLAUDE.md"),
            Destination::Global => Some("~/.claude/CLAUDE.md"),
            Destination::Codeauto => Some(&self.own_instructions),
        }
    }
}

impl Tool for SaveMemory {
    type Args = Args;

    fn name(&self) -> &str {
        "save_memory"
    }

    fn description(&self) -> &str {
        "Remember something for later conversations."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        self.instruction_file(args).map(|path| Effect::Write(path.into())).into_iter().collect()
    }

    fn preview(&self, args: &Args, context: &ToolContext) -> Result<Option<String>, ToolError> {
        self.instruction_file(args)
            .map(|path| Ok(plan(path, &args.content, context)?.show()))
            .transpose()
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        if let Some(path) = self.instruction_file(&args) {
            return plan(path, &args.content, context)?.write("Saved in");
        }
        context.refuse_in_plan_mode()?;
        let listed = args.tags.as_array().map_or(std::slice::from_ref(&args.tags), Vec::as_slice);
        let tags = listed.iter().filter_map(Value::as_str).flat_map(|tags| tags.split(','));
        let tags: Vec<_> = tags.map(str::trim).filter(|tag| !tag.is_empty()).collect();
        let memory = context.memories().save(args.kind, &args.title, &args.content, &tags)?;
        Ok(format!("Saved memory {}", memory.id()).into())
    }
}

/// Adds a line at the end of the file, unless the file says so already.
fn plan<'a>(path: &str, content: &str, context: &'a ToolContext) -> Result<Edit<'a>, ToolError> {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut edit = Edit::new(context);
    let old = edit.bytes(path)?.unwrap_or_default().to_vec();
    let known = TextFile::decode(&old)?.shown();
    edit.set(path, Some(old))?;
    if !squeezed(&known).to_lowercase().contains(&squeezed(content).to_lowercase()) {
        let is_under_heading = known.lines().rfind(|line| line.starts_with('#')) == Some(HEADING);
        let line_end = if known.is_empty() || known.ends_with('\n') { "" } else { "\n" };
        let heading = if is_under_heading {
            String::new()
        } else {
            format!("{}{HEADING}\n", if known.is_empty() { "" } else { "\n" })
        };
        edit.rewrite(path, |text| {
            Ok([text, format!("{line_end}{heading}- {}\n", squeezed(content)).as_bytes()].concat())
        })?;
    }
    Ok(edit)
}
