//! Holds tools of different types behind one interface.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use codeauto_llm::{ToolCall, ToolSpec};
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Tool, ToolContext, ToolError, ToolOutput, arguments};
use crate::base::text::digest;
use crate::permissions::Effect;

/// A call whose arguments are in order.
pub(crate) trait Prepared: Send + Sync {
    fn effects(&self) -> Vec<Effect>;
    fn preview(&self, context: &ToolContext) -> Result<Option<String>, ToolError>;
    fn run(self: Box<Self>, context: &ToolContext) -> BoxFuture<'_, Result<ToolOutput, ToolError>>;
}

type Prepare = dyn Fn(&Value) -> Result<Box<dyn Prepared>, ToolError> + Send + Sync;

#[derive(Default, Clone)]
pub(crate) struct Toolbox {
    /// What the model is shown, in order.
    specs: Vec<ToolSpec>,
    /// By name. It may hold more than is shown.
    preparers: HashMap<String, Arc<Prepare>>,
    /// The size and the hash of `specs`.
    measures: OnceLock<(u64, String)>,
}

impl Toolbox {
    /// A tool takes the place of an earlier one with its name.
    pub(crate) fn add<T: Tool>(&mut self, tool: T) {
        let spec = ToolSpec::new(tool.name(), tool.description(), tool.schema());
        let (schema, tool) = (spec.schema.clone(), Arc::new(tool));
        let prepare: Arc<Prepare> = Arc::new(move |input| {
            let (args, ignored) = arguments::parse(input, &schema)?;
            Ok(Box::new(Call { tool: tool.clone(), args, ignored }))
        });
        self.extend(Self {
            preparers: [(spec.name.clone(), prepare)].into(),
            specs: vec![spec],
            measures: OnceLock::new(),
        });
    }

    pub(crate) fn extend(&mut self, others: Self) {
        self.specs.retain(|spec| !others.preparers.contains_key(&spec.name));
        self.specs.extend(others.specs);
        self.preparers.extend(others.preparers);
        self.measures.take();
    }

    /// Stops showing the tools, which can still be called. Returns their names.
    pub(crate) fn unlist_all(&mut self) -> Vec<String> {
        self.measures.take();
        self.specs.drain(..).map(|spec| spec.name).collect()
    }

    /// What the definitions take of the window.
    pub(crate) fn tokens(&self) -> u64 {
        self.measures().0
    }

    pub(crate) fn fingerprint(&self) -> &str {
        &self.measures().1
    }

    fn measures(&self) -> &(u64, String) {
        self.measures.get_or_init(|| {
            let definitions: String = self
                .specs
                .iter()
                .map(|spec| format!("{}\n{}\n{}\n", spec.name, spec.description, spec.schema))
                .collect();
            (self.specs.iter().map(ToolSpec::tokens).sum(), digest(definitions.as_bytes()))
        })
    }

    pub(crate) fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub(crate) fn prepare(&self, call: &ToolCall) -> Result<Box<dyn Prepared>, ToolError> {
        let Some(prepare) = self.preparers.get(&call.name) else {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            return Err(format!(
                "There is no tool called \"{}\". The tools are: {}.",
                call.name,
                names.join(", ")
            )
            .into());
        };
        prepare(&call.input)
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
