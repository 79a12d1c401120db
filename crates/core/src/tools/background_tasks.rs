use std::sync::{Arc, Mutex};

use codeauto_sys::lock;
use codeauto_sys::process::ProcessTree;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::base::text::one_line;
use crate::permissions::Effect;
use crate::shell::{Capture, describe};

/// The commands that go on after their call. They end when the agent does.
#[derive(Clone, Default)]
pub struct Tasks(Arc<Mutex<Vec<Task>>>);

pub(super) struct Task {
    pub(super) id: String,
    pub(super) script: String,
    pub(super) tree: ProcessTree,
    pub(super) output: Capture,
    pub(super) was_cancelled: bool,
}

impl Tasks {
    pub(super) fn add(&self, task: Task) {
        lock(&self.0).push(task);
    }
}

impl Task {
    fn summary(&mut self) -> Result<String, ToolError> {
        let state = match self.tree.exit_status()? {
            _ if self.was_cancelled => "cancelled".to_owned(),
            Some(_) if self.tree.has_survivors() => "running".to_owned(),
            None => "running".to_owned(),
            Some(status) if status.success() => "completed".to_owned(),
            Some(status) => format!("failed ({})", describe(status)),
        };
        Ok(format!("{} {state}: {}", self.id, one_line(&self.script, 100)))
    }
}

pub(super) struct BackgroundTasks;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(default)]
    operation: Operation,
    #[serde(default, alias = "taskId")]
    task_id: String,
}

#[derive(Deserialize, JsonSchema, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Operation {
    #[default]
    List,
    Inspect,
    Cancel,
}

impl Tool for BackgroundTasks {
    type Args = Args;

    fn name(&self) -> &str {
        "background_tasks"
    }

    fn description(&self) -> &str {
        "List background commands, inspect the output of one, or cancel it."
    }

    fn effects(&self, _: &Args) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let mut tasks = lock(&context.tasks.0);
        if args.operation == Operation::List {
            let lines = tasks.iter_mut().map(Task::summary).collect::<Result<Vec<_>, _>>()?;
            return Ok(if lines.is_empty() {
                "(no background tasks)".into()
            } else {
                lines.join("\n").into()
            });
        }
        let means_the_only_one = args.task_id.is_empty() && tasks.len() == 1;
        let task = tasks.iter_mut().find(|task| task.id == args.task_id || means_the_only_one);
        let task = task.ok_or_else(|| {
            format!("No task has the task_id \"{}\". The operation list shows them.", args.task_id)
        })?;
        if args.operation == Operation::Cancel {
            task.tree.kill();
            task.was_cancelled = true;
            return Ok(task.summary()?.into());
        }
        Ok(format!("{}\n{}", task.summary()?, task.output.text()).into())
    }
}
