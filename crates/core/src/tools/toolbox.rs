//! Holds tools of different types behind one interface.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use codeauto_llm::{ToolCall, ToolSpec};
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Tool, ToolContext, ToolError, ToolOutput, arguments};
use crate::base::text::digest;
use crate::permissions::{Effect, ToolNames};

/// A call whose arguments are in order.
pub(crate) trait Prepared: Send + Sync {
    fn effects(&self) -> Vec<Effect>;
    fn preview(&self, context: &ToolContext) -> Result<Option<String>, ToolError>;
    fn run(self: Box<Self>, context: &ToolContext) -> BoxFuture<'_, Result<ToolOutput, ToolError>>;
}

type Prepare = dyn Fn(&Value) -> Result<Box<dyn Prepared>, ToolError> + Send + Sync;

#[derive(Default, Clone)]
pub(crate) struct Toolbox {
    /// A later entry hides an earlier one with its name.
    entries: Vec<Entry>,
    /// Of a toolbox that holds the tools of MCP servers.
    pub(crate) remote_names: ToolNames,
    /// These are left out of the listing for now.
    withheld: BTreeSet<String>,
    /// Made on demand, because hashing all the definitions for every request would be slow.
    listing: OnceLock<Listing>,
}

#[derive(Clone)]
struct Entry {
    spec: ToolSpec,
    prepare: Arc<Prepare>,
    /// An unlisted tool is not shown to the model, but can be called.
    is_listed: bool,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    BuiltIn,
    /// By the program that has built the agent.
    Added,
    /// From an MCP server.
    Remote,
}

/// What the model is shown.
#[derive(Clone)]
pub(crate) struct Listing {
    pub(crate) specs: Vec<ToolSpec>,
    pub(crate) tokens: u64,
    /// A hash of `specs`.
    pub(crate) fingerprint: String,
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
        self.entries_mut().push(Entry { spec, prepare, is_listed: true, origin: Origin::BuiltIn });
    }

    pub(crate) fn extend(&mut self, others: Self) {
        self.entries_mut().extend(others.entries);
    }

    /// The same tools, marked as coming from there.
    pub(crate) fn marked(mut self, origin: Origin) -> Self {
        self.entries.iter_mut().for_each(|entry| entry.origin = origin);
        self
    }

    /// Of the listed tools, withheld or not. A tool that a later one has replaced is left out.
    pub(crate) fn names(&self) -> Vec<(&str, Origin)> {
        let mut seen = BTreeSet::new();
        let latest = self.entries.iter().rev().filter(|entry| seen.insert(&entry.spec.name));
        latest
            .filter(|entry| entry.is_listed)
            .map(|entry| (&*entry.spec.name, entry.origin))
            .collect()
    }

    pub(crate) fn withhold(&mut self, names: BTreeSet<String>) {
        if names != self.withheld {
            self.listing.take();
            self.withheld = names;
        }
    }

    /// Listed or not.
    pub(crate) fn all_names(&self) -> Vec<&str> {
        self.entries.iter().map(|entry| entry.spec.name.as_str()).collect()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.spec.name == name)
    }

    /// Replaces the tools that came from MCP servers.
    pub(crate) fn set_remote(&mut self, remote: Self) {
        self.entries_mut().retain(|entry| entry.origin != Origin::Remote);
        self.extend(remote.marked(Origin::Remote));
    }

    pub(crate) fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        self.entries_mut().retain(|entry| keeps(&entry.spec.name));
    }

    pub(crate) fn unlist_all(&mut self) {
        for entry in self.entries_mut() {
            entry.is_listed = false;
        }
    }

    fn entries_mut(&mut self) -> &mut Vec<Entry> {
        self.listing.take();
        &mut self.entries
    }

    pub(crate) fn listing(&self) -> &Listing {
        self.listing.get_or_init(|| {
            let mut specs: Vec<ToolSpec> = Vec::new();
            for entry in &self.entries {
                specs.retain(|earlier| earlier.name != entry.spec.name);
                if entry.is_listed && !self.withheld.contains(&entry.spec.name) {
                    specs.push(entry.spec.clone());
                }
            }
            let definitions: String = specs
                .iter()
                .map(|spec| format!("{}\n{}\n{}\n", spec.name, spec.description, spec.schema))
                .collect();
            let tokens = specs.iter().map(ToolSpec::tokens).sum();
            Listing { specs, tokens, fingerprint: digest(definitions.as_bytes()) }
        })
    }

    /// Finds the tool and checks the arguments.
    pub(crate) fn prepare(&self, call: &ToolCall) -> Result<Box<dyn Prepared>, ToolError> {
        if let Some(entry) = self.entries.iter().rfind(|entry| entry.spec.name == call.name) {
            return (entry.prepare)(&call.input);
        }
        let names: Vec<_> = self.listing().specs.iter().map(|spec| spec.name.as_str()).collect();
        let names = names.join(", ");
        Err(format!("There is no tool called \"{}\". The tools are: {names}.", call.name).into())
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
                Err(error) => Err(ToolError { message: error.message + &ignored, ..error }),
            }
        })
    }
}
