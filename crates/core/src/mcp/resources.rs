//! The tools for servers' resources and prompts.

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::model::{GetPromptRequestParams, ReadResourceRequestParams};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connect::Connection;
use super::pages;
use super::server::{Server, State};
use super::tools::{items, output_of};
use crate::base::text::one_line;
use crate::permissions::Effect;
use crate::tools::{Tool, ToolContext, ToolError, ToolOutput, Toolbox};

pub(super) fn add_tools(toolbox: &mut Toolbox, servers: &[Arc<Server>]) {
    let servers = Named(servers.to_vec());
    toolbox.add(List { servers: servers.clone(), prompts: false });
    toolbox.add(ReadResource(servers.clone()));
    toolbox.add(List { servers: servers.clone(), prompts: true });
    toolbox.add(GetPrompt(servers));
}

#[derive(Clone)]
struct Named(Vec<Arc<Server>>);

impl Named {
    fn get(&self, name: &str) -> Result<&Arc<Server>, String> {
        let names = || self.0.iter().map(|server| server.name()).collect::<Vec<_>>().join(", ");
        let server = self.0.iter().find(|server| server.name() == name);
        server
            .ok_or_else(|| format!("There is no server \"{name}\". The servers are: {}.", names()))
    }
}

struct List {
    servers: Named,
    /// Otherwise resources.
    prompts: bool,
}

#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    /// Default: all.
    server: Option<String>,
}

impl Tool for List {
    type Args = ListArgs;

    fn name(&self) -> &str {
        if self.prompts { "list_mcp_prompts" } else { "list_mcp_resources" }
    }

    fn description(&self) -> &str {
        if self.prompts {
            "List the prompts of MCP servers. Required arguments have a *."
        } else {
            "List the resources of MCP servers."
        }
    }

    fn effects(&self, _: &ListArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: ListArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let is_up = |server: &&Arc<Server>| matches!(server.state(), State::Up(_));
        let servers = match args.server.filter(|name| !name.is_empty()) {
            Some(name) => vec![self.servers.get(&name)?],
            None => self.servers.0.iter().filter(is_up).collect(),
        };
        let mut lines = Vec::new();
        for server in servers {
            let listing = server.request(&context.env.shell, |connection| async move {
                let service = &connection.service;
                let offers = service.peer_info().map(|server| server.capabilities.clone());
                let offers = offers.unwrap_or_default();
                Ok(match self.prompts {
                    true if offers.prompts.is_some() => {
                        let page = |cursor| async {
                            service
                                .list_prompts(cursor)
                                .await
                                .map(|page| (page.prompts, page.next_cursor))
                        };
                        json!(pages::all(page).await?)
                    }
                    false if offers.resources.is_some() => {
                        let page = |cursor| async {
                            service
                                .list_resources(cursor)
                                .await
                                .map(|page| (page.resources, page.next_cursor))
                        };
                        json!(pages::all(page).await?)
                    }
                    _ => Value::Null,
                })
            });
            match listing.await {
                Ok(listing) => {
                    for item in items(&listing) {
                        lines.push(format!("{}: {}", server.name(), describe(item)));
                    }
                }
                Err(error) => lines.push(error),
            }
        }
        Ok(if lines.is_empty() { "(none)".into() } else { lines.join("\n").into() })
    }
}

fn describe(item: &Value) -> String {
    let argument = |argument: &Value| {
        let mark = if argument["required"] == true { "*" } else { "" };
        format!("{}{mark}", argument["name"].as_str().unwrap_or_default())
    };
    let arguments = item["arguments"].as_array().map(|arguments| {
        format!("({})", arguments.iter().map(argument).collect::<Vec<_>>().join(", "))
    });
    let parts = [
        item["uri"].as_str(),
        item["name"].as_str(),
        arguments.as_deref(),
        item["description"].as_str(),
    ];
    one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "), 600)
}

struct ReadResource(Named);

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    server: String,
    uri: String,
}

impl Tool for ReadResource {
    type Args = ReadArgs;

    fn name(&self) -> &str {
        "read_mcp_resource"
    }

    fn description(&self) -> &str {
        "Read a resource of an MCP server."
    }

    /// The model could put any address in `uri`, so a file is judged as any other read is.
    fn effects(&self, args: &ReadArgs) -> Vec<Effect> {
        let url = reqwest::Url::parse(&args.uri).ok().filter(|url| url.scheme() == "file");
        let path = url.and_then(|url| url.to_file_path().ok());
        Vec::from_iter(path.filter(|path| path.exists()).map(Effect::Read))
    }

    async fn run(&self, args: ReadArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let request = ReadResourceRequestParams::new(args.uri);
        let read =
            async |connection: Arc<Connection>| connection.service.read_resource(request).await;
        let result = self.0.get(&args.server)?.request(&context.env.shell, read).await?;
        Ok(output_of(items(&json!(result)["contents"]), context))
    }
}

struct GetPrompt(Named);

#[derive(Deserialize, JsonSchema)]
struct PromptArgs {
    server: String,
    name: String,
    #[serde(default)]
    arguments: BTreeMap<String, Value>,
}

impl Tool for GetPrompt {
    type Args = PromptArgs;

    fn name(&self) -> &str {
        "get_mcp_prompt"
    }

    fn description(&self) -> &str {
        "Get a prompt of an MCP server."
    }

    fn effects(&self, _: &PromptArgs) -> Vec<Effect> {
        Vec::new()
    }

    async fn run(&self, args: PromptArgs, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let as_text = |(name, value): (String, Value)| {
            (name, if value.is_string() { value } else { value.to_string().into() })
        };
        let request = GetPromptRequestParams::new(args.name)
            .with_arguments(args.arguments.into_iter().map(as_text).collect());
        let get = async |connection: Arc<Connection>| connection.service.get_prompt(request).await;
        let result = json!(self.0.get(&args.server)?.request(&context.env.shell, get).await?);
        Ok(output_of(items(&result["messages"]).map(|message| &message["content"]), context))
    }
}
