use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::base::Event;
use crate::permissions::Effect;
use crate::shell::Until;

const DEFAULT_WAIT_SECONDS: u32 = 600;

pub(super) struct BackgroundTasks;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(default)]
    operation: Operation,
    #[serde(default, alias = "taskId")]
    task_id: String,
    /// Wait only until its output has this text.
    #[serde(default)]
    until: String,
    /// Seconds to wait. Default 600.
    timeout: Option<u32>,
}

#[derive(Deserialize, JsonSchema, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Operation {
    #[default]
    List,
    Inspect,
    Wait,
    Cancel,
}

impl Tool for BackgroundTasks {
    type Args = Args;

    fn name(&self) -> &str {
        "background_tasks"
    }

    fn description(&self) -> &str {
        "List background commands, inspect the output of one, wait for its end, or cancel it."
    }

    fn effects(&self, _: &Args) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let tasks = &context.tasks;
        if args.operation == Operation::List {
            return Ok(tasks.listing().into());
        }
        let found = tasks.with(&args.task_id, |task| (task.id.clone(), task.output.clone()));
        let (id, output) =
            found.map_err(|problem| format!("{problem} There are:\n{}", tasks.listing()))?;
        if args.operation == Operation::Wait {
            let until = if args.until.is_empty() { Until::End } else { Until::Text(&args.until) };
            let limit = Duration::from_secs(args.timeout.unwrap_or(DEFAULT_WAIT_SECONDS).into());
            let show = |tail| {
                let tail = context.env.shell.redact(tail);
                context.env.events.emit(Event::ToolOutput { call: context.call.clone(), tail });
            };
            output.follow(tasks.wait(&id, until, limit), show).await;
        }
        let report = tasks.with(&id, |task| {
            if args.operation == Operation::Cancel {
                task.cancel();
            }
            let report = task.report();
            match args.operation {
                Operation::Inspect => format!("{}\n{}", task.summary(), output.text()),
                _ => report,
            }
        })?;
        Ok(report.into())
    }
}
