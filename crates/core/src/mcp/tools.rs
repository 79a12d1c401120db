//! What the model is offered of the servers.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use codeauto_llm::{ToolCall, estimate_tokens};
use rmcp::model::CallToolRequestParams;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::connect::Connection;
use super::server::Server;
use super::{naming, resources};
use crate::base::text::{clip, clip_middle};
use crate::knowledge::memory::words::{Terms, relevance};
use crate::permissions::Effect;
use crate::tools::{Tool, ToolContext, ToolError, ToolOutput, Toolbox, as_image};

const MAX_DESCRIPTION_CHARS: usize = 2_000;
/// Definitions that take more than this, or a tenth of the window, are loaded on demand.
const MAX_DEFINITION_TOKENS: u64 = 6_000;
const MAX_FOUND_TOOLS: usize = 5;
const CALL_BY_NAME: &str = "call_mcp_tool";

pub(super) fn offer(servers: &[Arc<Server>], window: u64) -> Toolbox {
    let listed: Vec<_> = servers
        .iter()
        .flat_map(|server| server.tools().into_iter().map(move |tool| (server, tool)))
        .collect();
    let names = naming::aliases(
        &listed.iter().map(|(server, tool)| (server.name(), &*tool.name)).collect::<Vec<_>>(),
    );
    let (mut toolbox, mut definitions) = (Toolbox::default(), Vec::new());
    for ((server, tool), name) in listed.into_iter().zip(names.clone()) {
        let description =
            clip(tool.description.as_deref().unwrap_or(&tool.name), MAX_DESCRIPTION_CHARS);
        let schema = naming::adapt(&tool.input_schema);
        definitions.push(format!("{name}: {description}\nArguments: {schema}"));
        let own_name = tool.name.into_owned();
        toolbox.remote_names.add_remote(name.clone(), server.name(), &own_name);
        toolbox.add(Remote { server: server.clone(), own_name, name, description, schema });
    }
    let max_tokens = MAX_DEFINITION_TOKENS.min(window / 10);
    if estimate_tokens(&definitions.concat()) > max_tokens {
        // Definitions that arrive as results leave the request's prefix as it is.
        toolbox.unlist_all();
        let description = format!(
            "Get the definitions of MCP tools, by name or by what they do. Among them are: {}",
            clip_middle(&names.join(" "), max_tokens / 4)
        );
        toolbox.add(Search { description, names, definitions });
        toolbox.add(CallByName);
    }
    if !servers.is_empty() {
        resources::add_tools(&mut toolbox, servers);
    }
    toolbox
}

/// `call_mcp_tool` stands for the call within it, which the gate has to see under its own name.
pub(crate) fn unwrap_call(call: &ToolCall) -> ToolCall {
    let name = call.input["name"].as_str().unwrap_or_default();
    if call.name != CALL_BY_NAME || !name.starts_with("mcp_") {
        return call.clone();
    }
    let arguments = match &call.input["arguments"] {
        Value::Null => json!({}),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
        arguments => arguments.clone(),
    };
    ToolCall::new(&call.id, name, arguments)
}

struct Remote {
    server: Arc<Server>,
    own_name: String,
    name: String,
    description: String,
    schema: Value,
}

impl Tool for Remote {
    type Args = Map<String, Value>;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn schema(&self) -> Value {
        self.schema.clone()
    }

    async fn run(&self, args: Self::Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let call = CallToolRequestParams::new(self.own_name.clone()).with_arguments(args);
        let send = async |connection: Arc<Connection>| connection.service.call_tool(call).await;
        let result = json!(self.server.request(&context.env.shell, send).await?);
        let mut output = output_of(items(&result["content"]), context);
        if let Some(structured) = result.get("structuredContent").filter(|_| output.text.is_empty())
        {
            output.text = structured.to_string();
        }
        if result["isError"] == true {
            Err(format!("The tool reported an error: {}", output.text).into())
        } else {
            Ok(output)
        }
    }
}

pub(super) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Content blocks, or the contents of resources, as the model can take them.
pub(super) fn output_of<'a>(
    blocks: impl Iterator<Item = &'a Value>,
    context: &ToolContext,
) -> ToolOutput {
    let (mut lines, mut images) = (Vec::new(), Vec::new());
    for block in blocks.map(|block| block.get("resource").unwrap_or(block)) {
        let base64 = block["data"].as_str().or(block["blob"].as_str());
        let bytes = base64.map(|data| BASE64_STANDARD.decode(data));
        lines.push(match (block["text"].as_str(), bytes) {
            (Some(text), _) => text.to_owned(),
            (None, Some(Err(error))) => {
                format!("[The server sent data that is not base64: {error}]")
            }
            (None, Some(Ok(bytes))) => match as_image(&bytes, context) {
                Some(Ok(image)) => {
                    images.extend(image.images);
                    image.text
                }
                Some(Err(why_not)) => why_not.to_string(),
                None => format!(
                    "[{} bytes of {}]",
                    bytes.len(),
                    block["mimeType"].as_str().unwrap_or("binary data")
                ),
            },
            (None, None) => block.to_string(),
        });
    }
    ToolOutput { text: lines.join("\n"), images }
}

struct Search {
    description: String,
    /// Of the tools, in the same order as their definitions.
    names: Vec<String>,
    definitions: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    query: String,
}

impl Tool for Search {
    type Args = SearchArgs;

    fn name(&self) -> &str {
        "search_mcp_tools"
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn effects(&self, _: &SearchArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: SearchArgs, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        let terms: Vec<_> =
            self.definitions.iter().map(|definition| Terms::of(definition)).collect();
        let scores = relevance(&terms, &args.query);
        let mut found = Vec::new();
        for ((name, definition), score) in self.names.iter().zip(&self.definitions).zip(scores) {
            if args.query.split([' ', ',']).any(|word| word == name) {
                found.push((f32::MAX, definition));
            } else if score > 0.0 {
                found.push((score, definition));
            }
        }
        found.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        found.truncate(MAX_FOUND_TOOLS);
        let text: String =
            found.iter().map(|(_, definition)| format!("{definition}\n\n")).collect();
        Ok(if text.is_empty() {
            "No tool matches. Try other words.".into()
        } else {
            format!("{text}Call one through {CALL_BY_NAME}.").into()
        })
    }
}

struct CallByName;

#[derive(Deserialize, JsonSchema)]
struct CallArgs {
    name: String,
    #[serde(default, rename = "arguments")]
    _arguments: Map<String, Value>,
}

impl Tool for CallByName {
    type Args = CallArgs;

    fn name(&self) -> &str {
        CALL_BY_NAME
    }

    fn description(&self) -> &str {
        "Call a tool that search_mcp_tools has shown."
    }

    fn effects(&self, _: &CallArgs) -> Vec<Effect> {
        Vec::new()
    }

    /// Only what [`unwrap_call`] did not take arrives here.
    async fn run(&self, args: CallArgs, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        Err(format!("{} is no MCP tool: their names begin with mcp_.", args.name).into())
    }
}
