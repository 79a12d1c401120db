//! The released API, as `cargo doc` lists it. This file stops compiling if a part of it is removed
//! or changes its type. Add to it; never change it.

#![allow(dead_code, reason = "the compiler is the test")]

use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::ops::AddAssign;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use codeauto_core::{
    Agent, AgentBuilder, Approval, Block, CancellationToken, Choice, Delta, Effect, Ending, Error,
    ErrorKind, Event, Image, Message, OnDelta, Provider, ProviderError, Question, Reply, Request,
    Role, Spend, StopReason, Tool, ToolCall, ToolContext, ToolError, ToolOutput, ToolResult,
    ToolSpec, Turn, Usage, async_trait,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Each of the types has all of the traits.
macro_rules! implement {
    ([$($type:ty),+]: $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// The struct, or the variant of the enum, has fields of these types.
macro_rules! fields {
    ($type:ty as $shape:path { $($field:tt: $field_type:ty),* }) => {
        const _: fn($type) = |value| {
            $(if let $shape { $field: field, .. } = &value {
                let _: *const $field_type = std::ptr::from_ref(field);
            })*
        };
    };
    ($type:path { $($field:ident: $field_type:ty),* }) => {
        const _: fn($type) = |value| { $(let _: $field_type = value.$field;)* };
    };
}

implement!([Agent, AgentBuilder, Approval, Event, Question, ToolContext]: Send + Sync + Unpin);
implement!([
    Block, Choice, Delta, Effect, Ending, Error, ErrorKind, Image, Message, ProviderError, Reply,
    Request, Role, Spend, StopReason, ToolCall, ToolError, ToolOutput, ToolResult, ToolSpec, Turn,
    Usage
]: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
implement!([Approval, Event, Question]: Debug);
implement!([AgentBuilder, Request, ToolContext, ToolError, ToolOutput, ToolSpec, Turn]: Clone);
implement!([Block, Ending, Image, Message, ProviderError, Reply, Spend, ToolCall, ToolResult]:
    Clone + PartialEq);
implement!([Choice, Delta, Effect, ErrorKind, Role, StopReason, Usage]: Clone + Eq);
implement!([Delta, ErrorKind, Request, Role, Spend, StopReason, Usage]: Copy);
implement!([Ending, Spend, StopReason, ToolOutput, Turn, Usage]: Default);
implement!([Ending, Spend]: Display);
implement!([Error, ProviderError, ToolError]: std::error::Error);
implement!([Block, Image, Spend, ToolCall, ToolResult, Usage]: Serialize + DeserializeOwned);
implement!([Role]: Serialize);
implement!([Usage]: AddAssign);
implement!([ToolError, ToolOutput]: From<String> + for<'a> From<&'a str>);
implement!([ToolError]: From<std::io::Error> + From<Error>);
implement!([Arc<dyn Provider>, Arc<OwnProvider>]: Provider);
implement!([CancellationToken]: Into<tokio_util::sync::CancellationToken>);

fields!(Approval {
    call: ToolCall, reasons: Vec<String>, preview: Option<String>, rules: Vec<String>
});
fields!(Image { media_type: String, base64: String });
fields!(Message { role: Role, blocks: Vec<Block>, origin: Option<String> });
fields!(ProviderError { kind: ErrorKind, message: String, retry_after: Option<Duration> });
fields!(Question { text: String });
fields!(Reply { blocks: Vec<Block>, stop: StopReason, usage: Option<Usage> });
fields!(Request { system: &str, tools: &[ToolSpec], messages: &[Message], max_output_tokens: u32 });
fields!(Spend { usage: Usage, cost: Option<f64> });
fields!(ToolCall { id: String, name: String, input: Value });
fields!(ToolResult { call_id: String, text: String, images: Vec<Image>, is_error: bool });
fields!(ToolSpec { name: String, description: String, schema: Value });
fields!(Turn { ending: Ending, answer: String, steps: u32, spend: Spend });
fields!(Usage { input: u64, cache_read: u64, cache_write: u64, output: u64, estimated: bool });

fields!(Block as Block::Text { text: String, echo: Value });
fields!(Block as Block::Thinking { text: String, echo: Value });
fields!(Effect as Effect::Run { script: String, directory: PathBuf });
fields!(Event as Event::Retry { error: ProviderError, attempt: u32, delay: Duration });
fields!(Event as Event::Reply { message: Message, model: String, usage: Usage });
fields!(Event as Event::ToolStarted { call: ToolCall });
fields!(Event as Event::ToolOutput { call: ToolCall, tail: String });
fields!(Event as Event::ToolFinished { call: ToolCall, result: ToolResult, denied: bool });

fn variants(error: Error, text: &'static str) {
    let _: fn(ToolCall) -> Block = Block::ToolCall;
    let _: fn(ToolResult) -> Block = Block::ToolResult;
    let _: fn(Image) -> Block = Block::Image;
    let _ = [Choice::AllowOnce, Choice::AllowTurn, Choice::AllowAlways];
    let _ = [Choice::DenyOnce, Choice::DenyAlways, Choice::DenyWithFeedback(String::new())];
    let _ = [Delta::Text(text), Delta::Thinking(text)];
    let _ = [Effect::Read(PathBuf::new()), Effect::Write(PathBuf::new()), Effect::Other];
    let _ = [Ending::Answered, Ending::StepLimit, Ending::OutputLimit, Ending::Interrupted];
    let _: fn(ProviderError) -> Ending = Ending::Failed;
    let _: fn(String) -> Ending = Ending::Blocked;
    let _ = matches!(error, Error::Settings { .. } | Error::NoModel { .. } | Error::Session { .. });
    let _ = [ErrorKind::Auth, ErrorKind::Billing, ErrorKind::RateLimit, ErrorKind::Unavailable];
    let _ = [ErrorKind::Network, ErrorKind::Overflow, ErrorKind::ThinkingRejected];
    let _ = [ErrorKind::ImageRejected, ErrorKind::NotFound, ErrorKind::Rejected];
    let _: [fn(String) -> Event; 4] = [Event::Text, Event::Thinking, Event::Notice, Event::Warning];
    let _: fn(Approval) -> Event = Event::Approval;
    let _: fn(Question) -> Event = Event::Question;
    let _ = [Role::User, Role::Assistant];
    let _ = [StopReason::Finished, StopReason::CutOff, StopReason::Paused, StopReason::Refused];
}

/// The arguments have no more than the released bounds, so a stricter bound does not compile.
fn methods<Text: Into<String> + Copy>(text: Text, path: impl Into<PathBuf>, message: &Message) {
    let _: fn(&Agent) -> &str = Agent::session_id;
    let _: fn(&Agent) -> Spend = Agent::spend;
    let _: fn(Approval, Choice) = Approval::answer;
    let _: fn(Question, String) = Question::answer;
    let _: fn(&ToolContext) -> &Path = ToolContext::workspace;
    let _: fn(&ToolContext, &str) -> Result<PathBuf, ToolError> = ToolContext::resolve;
    let _: fn(ErrorKind) -> bool = ErrorKind::is_transient;
    let _: fn(Vec<Block>) -> Reply = Reply::new;
    let _: [fn(&Usage) -> u64; 2] = [Usage::prompt, Usage::total];
    let _: fn(&Message) -> String = Message::text;
    let _: Option<&ToolCall> = message.tool_calls().next();
    let _: Option<&ToolResult> = message.tool_results().next();
    let _: [Block; 2] = [Block::text(text), Block::thinking(text, Value::Null)];
    let _: Block = Block::tool_call(text, text, Value::Null);
    let _: Effect = Effect::run(text, path);
    let _: ProviderError = ProviderError::new(ErrorKind::Auth, text);
}

fn building(
    workspace: impl Into<PathBuf>,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
    value: impl Into<Value>,
    provider: impl Provider + 'static,
    tool: impl Tool,
    on_event: impl Fn(Event) + Send + Sync + 'static,
    text: &str,
) -> Result<Agent, Error> {
    let builder: AgentBuilder = Agent::builder(workspace, variables);
    builder
        .setting(text, value)
        .provider(provider)
        .tool(tool)
        .on_event(on_event)
        .resume(text)
        .build()
}

fn futures(agent: &mut Agent, prompt: &str, cancel: &CancellationToken) {
    fn yields<T>(_: impl Future<Output = T> + Send) {}
    yields::<Turn>(agent.run(prompt, cancel));
    yields::<Spend>(agent.finish_reflecting(Duration::ZERO));
    yields::<()>(agent.close());
}

struct OwnProvider;

#[async_trait]
impl Provider for OwnProvider {
    fn origin(&self) -> &str {
        "own"
    }

    async fn reply(&self, _: &Request<'_>, _: &OnDelta<'_>) -> Result<Reply, ProviderError> {
        Ok(Reply::new(Vec::new()))
    }
}

fn deltas<'a>(on_delta: &'a (dyn Fn(Delta<'_>) + Send + Sync + 'a)) -> &'a OnDelta<'a> {
    on_delta
}

/// Only the required items of the trait, for any arguments within the released bounds.
struct OwnTool<Args>(Args);

impl<Args: DeserializeOwned + JsonSchema + Send + Sync + 'static> Tool for OwnTool<Args> {
    type Args = Args;

    fn name(&self) -> &str {
        "own"
    }

    fn description(&self) -> &str {
        ""
    }

    async fn run(&self, _: Args, _: &ToolContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::default())
    }
}

fn provided_methods<T: Tool>(tool: &T, args: T::Args, context: &ToolContext) -> impl Send {
    let _: Value = tool.schema();
    let _: Vec<Effect> = tool.effects(&args);
    let _: Result<Option<String>, ToolError> = tool.preview(&args, context);
    tool.run(args, context)
}
