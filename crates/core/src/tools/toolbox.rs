//! Holds tools of different types behind one interface.

use std::sync::{Arc, OnceLock};

use codeauto_llm::{ToolCall, ToolSpec};
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Tool, ToolContext, ToolError, ToolOutput, arguments};
use crate::Effect;

/// A call whose arguments are in order.
pub(crate) trait Prepared: Send + Sync {
    fn effects(&self) -> Vec<Effect>;
    fn preview(&self, context: &ToolContext) -> Result<Option<String>, ToolError>;
    fn run(self: Box<Self>, context: &ToolContext) -> BoxFuture<'_, Result<ToolOutput, ToolError>>;
}

type Prepare = dyn Fn(&Value, &Value) -> Result<Box<dyn Prepared>, ToolError> + Send + Sync;

#[derive(Default, Clone)]
pub(crate) struct Toolbox {
    specs: Vec<ToolSpec>,
    /// In the order of `specs`. Each takes a call's input and the tool's schema.
    preparers: Vec<Arc<Prepare>>,
    tokens: OnceLock<u64>,
}

impl Toolbox {
    /// A tool takes the place of an earlier one with its name.
    pub(crate) fn add<T: Tool>(&mut self, tool: T) {
        self.retain(|name| name != tool.name());
        self.specs.push(ToolSpec::new(tool.name(), tool.description(), tool.schema()));
        let tool = Arc::new(tool);
        self.preparers.push(Arc::new(move |input, schema| {
            let (args, ignored) = arguments::parse(input, schema)?;
            Ok(Box::new(Call { tool: tool.clone(), args, ignored }))
        }));
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.tokens.take();
        let tools =
            std::mem::take(&mut self.specs).into_iter().zip(std::mem::take(&mut self.preparers));
        (self.specs, self.preparers) = tools.filter(|(spec, _)| keep(&spec.name)).unzip();
    }

    pub(crate) fn extend(&mut self, others: Self) {
        self.retain(|name| others.specs.iter().all(|other| other.name != name));
        self.specs.extend(others.specs);
        self.preparers.extend(others.preparers);
    }

    /// What the definitions take of the window.
    pub(crate) fn tokens(&self) -> u64 {
        *self.tokens.get_or_init(|| self.specs.iter().map(ToolSpec::tokens).sum())
    }

    pub(crate) fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub(crate) fn prepare(&self, call: &ToolCall) -> Result<Box<dyn Prepared>, ToolError> {
        let Some(index) = self.specs.iter().position(|spec| spec.name == call.name) else {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!(
                "There is no tool called \"{}\". The tools are: {}.",
                call.name,
                names.join(", ")
            )
            .into());
        };
        self.preparers[index](&call.input, &self.specs[index].schema)
    }
}

struct Call<T: Tool> {
    tool: Arc<T>,
    args: T::Args,
    /// A remark on arguments that the tool does not have.
    ignored: String,
}

impl<T: Tool> Prepared for Call<T> {
    fn effects(&self) -> Vec<Effect> {
        self.tool.effects(&self.args)
    }

    fn preview(&self, context: &ToolContext) -> Result<Option<String>, ToolError> {
        self.tool.preview(&self.args, context)
    }

    fn run(self: Box<Self>, context: &ToolContext) -> BoxFuture<'_, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            let Self { tool, args, ignored } = *self;
            match tool.run(args, context).await {
                Ok(output) => Ok(ToolOutput { text: output.text + &ignored, ..output }),
                Err(error) => Err(ToolError(error.0 + &ignored)),
            }
        })
    }
}
