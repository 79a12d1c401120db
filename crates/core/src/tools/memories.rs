//! `list_memory` and `delete_memory`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::permissions::Effect;

pub(super) struct ListMemory;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListArgs {
    #[serde(default)]
    query: String,
    /// Default 10.
    limit: Option<usize>,
}

impl Tool for ListMemory {
    type Args = ListArgs;

    fn name(&self) -> &str {
        "list_memory"
    }

    fn description(&self) -> &str {
        "Search the stored memories, or list the newest."
    }

    fn effects(&self, _: &ListArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: ListArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        Ok(context.memories().listing(&args.query, args.limit.unwrap_or(10)).into())
    }
}

pub(super) struct DeleteMemory;

#[derive(Deserialize, JsonSchema)]
pub(super) struct DeleteArgs {
    id: String,
}

impl Tool for DeleteMemory {
    type Args = DeleteArgs;

    fn name(&self) -> &str {
        "delete_memory"
    }

    fn description(&self) -> &str {
        "Delete a stored memory that is wrong or outdated."
    }

    fn effects(&self, _: &DeleteArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: DeleteArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        context.refuse_in_plan_mode()?;
        Ok(context.memories().delete(&args.id)?.into())
    }
}
