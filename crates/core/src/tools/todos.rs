//! `todo_create`, `todo_update` and `todo_list`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::knowledge::todos::{Status, Todos, listing};
use crate::permissions::Effect;

pub(super) struct TodoCreate;

#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateArgs {
    content: String,
    /// The same while it is being done: "Adding tests".
    #[serde(rename = "activeForm", alias = "active_form")]
    active_form: Option<String>,
}

impl Tool for TodoCreate {
    type Args = CreateArgs;

    fn name(&self) -> &str {
        "todo_create"
    }

    fn description(&self) -> &str {
        "Add a todo. Use todos for work of three or more steps; they outlast compaction."
    }

    fn effects(&self, _: &CreateArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: CreateArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let todo = Todos::of(&context.env.host, &context.session_id)
            .add(&args.content, args.active_form.as_deref())?;
        Ok(todo.to_string().into())
    }
}

pub(super) struct TodoUpdate;

#[derive(Deserialize, JsonSchema)]
pub(super) struct UpdateArgs {
    id: String,
    status: Option<Status>,
    content: Option<String>,
}

impl Tool for TodoUpdate {
    type Args = UpdateArgs;

    fn name(&self) -> &str {
        "todo_update"
    }

    fn description(&self) -> &str {
        "Change a todo. Mark it completed as soon as it really is."
    }

    fn effects(&self, _: &UpdateArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: UpdateArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let todos = Todos::of(&context.env.host, &context.session_id);
        Ok(todos.update(&args.id, args.status, args.content.as_deref())?.to_string().into())
    }
}

pub(super) struct TodoList;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListArgs {
    status: Option<Status>,
}

impl Tool for TodoList {
    type Args = ListArgs;

    fn name(&self) -> &str {
        "todo_list"
    }

    fn description(&self) -> &str {
        "List the todos."
    }

    fn effects(&self, _: &ListArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: ListArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let mut todos = Todos::of(&context.env.host, &context.session_id).own()?;
        todos.retain(|todo| args.status.is_none_or(|status| todo.status == status));
        Ok(listing(&todos).into())
    }
}
