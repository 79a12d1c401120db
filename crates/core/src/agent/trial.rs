//! `doctor`'s request: one small question that calls for a tool.

use codeauto_llm::{Block, Message, ProviderError, Request, ToolSpec};
use serde_json::json;

use super::Agent;
use super::written_call::is_written_call;

/// Enough for a model that thinks first.
const MAX_OUTPUT_TOKENS: u32 = 1_024;

/// What a model has made of a tool.
pub enum ToolSupport {
    Calls,
    /// The server says that it leaves tools out of the prompt.
    Dropped,
    /// The model wrote a call, which the server passed on as text.
    Unparsed,
    /// It answered in words.
    NotCalled,
}

pub(super) async fn run(agent: &Agent) -> Result<ToolSupport, ProviderError> {
    let schema =
        json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let tools = [ToolSpec::new("read_file", "Read a file.", schema)];
    let messages = [Message::user(vec![Block::text("Call read_file for notes.txt.")])];
    let model = agent.models.current();
    let limit = model.max_output_tokens.min(MAX_OUTPUT_TOKENS);
    let reply =
        model.send(&Request::new("Use your tools.", &tools, &messages, limit), &|_| {}).await?;
    if reply.blocks.iter().any(|block| block.as_tool_call().is_some()) {
        return Ok(ToolSupport::Calls);
    }
    if let Some(http) = model.http.as_ref().filter(|_| !model.has_tools_as_text)
        && http.server_facts().await.drops_tools
    {
        return Ok(ToolSupport::Dropped);
    }
    let is_written = is_written_call(&Block::join_text(&reply.blocks), &tools);
    Ok(if is_written { ToolSupport::Unparsed } else { ToolSupport::NotCalled })
}
