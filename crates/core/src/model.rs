//! The models that an agent talks to. Every request goes through [`Model::send`], so a supervisor
//! sees every token.

mod supervisor;
mod text_tools;

use std::sync::{Arc, Mutex};

use codeauto_llm::{
    Block, Delta, ErrorKind, HttpProvider, Message, Mock, ModelFacts, OnDelta, Provider,
    ProviderError, Reply, Request, Usage, retry_delay,
};
use codeauto_sys::lock;
use tracing::field::debug;
use tracing::{Span, instrument};

pub use self::supervisor::{Permit, Supervisor};
use self::text_tools::WordsOnly;
use crate::base::{Error, Event, Events, Spend};
use crate::env::Env;
use crate::settings::{Settings, ToolCalls};

/// Under a supervisor, with waits that add up to about eight minutes.
const MAX_UNEXPLAINED_RETRIES: u32 = 10;

/// The main model, and the fallback that takes over for one turn if it stays overloaded.
pub(crate) struct Models {
    main: Model,
    fallback: Option<Model>,
    /// The window that the provider named when it refused a request as too large.
    reported_window: Option<u64>,
    /// `/model` has chosen the main one, by a name that has yet to prove right.
    pub(crate) is_choice_unsaved: bool,
}

/// Our estimate of a request, in tokens.
#[derive(Clone, Copy)]
pub(crate) struct PromptSize {
    pub(crate) tools: u64,
    pub(crate) others: u64,
}

impl Models {
    pub(crate) fn new(main: Model) -> Self {
        Self { main, fallback: None, reported_window: None, is_choice_unsaved: false }
    }

    pub(crate) fn current(&self) -> &Model {
        self.fallback.as_ref().unwrap_or(&self.main)
    }

    pub(crate) fn supervisor(&self) -> Option<&Arc<dyn Supervisor>> {
        self.main.supervisor.as_ref()
    }

    /// How many tokens a request may have.
    pub(crate) fn window(&self) -> u64 {
        self.current().facts.context_window.min(self.reported_window.unwrap_or(u64::MAX))
    }

    /// Takes the window that an overflow error names, if it is smaller than we assumed.
    pub(crate) fn learn_window(&mut self, error: &ProviderError, events: &Events) {
        let assumed = self.window();
        if let Some(window) = error.stated_window().filter(|window| *window < assumed) {
            events.warn(format!(
                "The model's window is {window} tokens, not {assumed}. Set contextWindow to say so. ({error})"
            ));
            self.reported_window = Some(window);
        }
    }

    /// llama.cpp can say how large its window is, and whether it drops tools.
    pub(crate) async fn ask_llama_cpp(&mut self, env: &Env) {
        if self.main.http.as_ref().is_some_and(|http| http.is_llama_cpp()) {
            self.ask_server(env).await;
        }
    }

    /// A server that drops the tools answers as if there were none, and only its count of the
    /// prompt shows it. Returns whether the request is worth sending again, with the tools as text.
    pub(crate) async fn notice_dropped_tools(
        &mut self,
        env: &Env,
        size: PromptSize,
        reply: &Reply,
    ) -> bool {
        let has_calls = reply.blocks.iter().any(|block| block.as_tool_call().is_some());
        let Some(usage) = reply.usage.filter(|usage| !usage.estimated) else { return false };
        let without_tools =
            size.others / 2..(size.others * 3 / 2).min(size.others + size.tools / 3);
        if has_calls
            || self.current().has_tools_as_text
            || size.tools == 0
            || !without_tools.contains(&usage.prompt())
        {
            return false;
        }
        self.ask_server(env).await;
        if !self.main.has_tools_as_text {
            env.events.warn_once(
                "The server has counted too few tokens for the tools to be in the prompt. If the model cannot use them, pass --tool-calls text.",
            );
        }
        self.current().has_tools_as_text
    }

    async fn ask_server(&mut self, env: &Env) {
        let Some(http) = &self.main.http else { return };
        let facts = http.server_facts().await;
        self.reported_window = self.reported_window.or(facts.context_window);
        if facts.drops_tools && env.settings.tool_calls == ToolCalls::Auto {
            self.main.has_tools_as_text = true;
            env.events.warn_once(
                "The server drops tools, because this model's template has none. So a few are described in the prompt, which works less well.",
            );
        }
    }

    /// Switches to `fallbackModel` if the retries are used up. Returns whether it did.
    pub(crate) fn fall_back(&mut self, env: &Env, error: &ProviderError, retries: u32) -> bool {
        let is_due = error.kind == ErrorKind::Unavailable && retries >= env.settings.max_retries;
        let Some(name) = &env.settings.fallback_model else { return false };
        if !is_due || *name == self.current().name {
            return false;
        }
        match self.main.sibling(env, name) {
            Ok(fallback) => {
                let main = &self.main.name;
                env.events
                    .warn(format!("{main} stays overloaded, so {name} takes over this turn."));
                self.fallback = Some(fallback);
            }
            Err(error) => env.events.warn_once(format!("{name} cannot take over: {error}")),
        }
        self.fallback.is_some()
    }

    pub(crate) fn end_fallback(&mut self) {
        self.fallback = None;
    }
}

#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) name: String,
    pub(crate) facts: ModelFacts,
    pub(crate) is_mock: bool,
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) supervisor: Option<Arc<dyn Supervisor>>,
    /// The same as `provider`, if that comes from the settings. Any other is shared with a sibling.
    pub(crate) http: Option<Arc<HttpProvider>>,
    /// See [`text_tools`].
    pub(crate) has_tools_as_text: bool,
    pub(crate) max_output_tokens: u32,
    max_retries: u32,
    events: Events,
}

impl Model {
    /// Without a `provider`, it is the one that the settings describe.
    pub(crate) fn connect(
        settings: &Settings,
        provider: Option<Arc<dyn Provider>>,
        supervisor: Option<Arc<dyn Supervisor>>,
        events: &Events,
    ) -> Result<Self, Error> {
        let mut http = None;
        let provider = match provider {
            Some(provider) => provider,
            None if settings.is_mock() => Arc::new(Mock),
            None => {
                let endpoint = settings.endpoint.clone().map_err(Error::NoModel)?;
                http.insert(Arc::new(HttpProvider::new(endpoint, settings.deadlines))).clone()
            }
        };
        Ok(Self {
            name: settings.model.clone(),
            facts: settings.facts,
            is_mock: settings.is_mock(),
            provider,
            supervisor,
            http,
            has_tools_as_text: settings.tool_calls == ToolCalls::Text,
            max_output_tokens: settings.max_output_tokens,
            max_retries: settings.max_retries,
            events: events.clone(),
        })
    }

    /// Another model under the same supervisor. Unless the setting `models` names it, it is at the
    /// endpoint that the other settings describe.
    pub(crate) fn sibling(&self, env: &Env, name: &str) -> Result<Self, Error> {
        let settings = env.settings.with(&env.host, "model", name.into())?;
        let provider = self.http.is_none().then(|| self.provider.clone());
        Self::connect(&settings, provider, self.supervisor.clone(), &self.events)
    }

    pub(crate) async fn prepare_connection(&self) {
        if let Some(http) = &self.http {
            http.prepare().await;
        }
    }

    /// One attempt. The reply always has its usage, and its cost if that is known.
    #[instrument(name = "request", skip_all, fields(
        model = self.name, messages = request.messages.len(), input_tokens, output_tokens, error
    ))]
    pub(crate) async fn send(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        let (mut request, mut reservation) = (*request, None);
        if let Some(supervisor) = &self.supervisor {
            let permit = supervisor.before_request(&request, &self.facts).await;
            (request.max_output_tokens, reservation) =
                (permit.max_output_tokens, Some(permit.reservation));
        }
        let streamed = Mutex::new(None::<String>);
        let on_delta = |delta: Delta<'_>| {
            let (Delta::Text(text) | Delta::Thinking(text)) = delta else { return };
            lock(&streamed).get_or_insert_default().push_str(text);
            on_delta(delta);
        };
        let mut reply = match self.has_tools_as_text && !request.tools.is_empty() {
            true => self.reply_with_tools_as_text(&request, &on_delta).await,
            false => self.provider.reply(&request, &on_delta).await,
        };
        let spend = match &mut reply {
            Ok(reply) => {
                let usage =
                    *reply.usage.get_or_insert_with(|| Usage::estimate(&request, &reply.blocks));
                reply.cost = reply.cost.or(self.facts.cost(usage));
                Some((usage, reply.cost))
            }
            // A stream that broke off is billed all the same.
            Err(error) => {
                let estimate = |text| Usage::estimate(&request, &[Block::text(text)]);
                let usage =
                    error.usage.as_deref().copied().or(lock(&streamed).take().map(estimate));
                usage.map(|usage| (usage, self.facts.cost(usage)))
            }
        };
        if let Err(error) = &reply {
            // Only the kind, because a server's message may quote the request.
            Span::current().record("error", debug(error.kind));
        }
        if let Some((usage, cost)) = spend {
            Span::current()
                .record("input_tokens", usage.prompt())
                .record("output_tokens", usage.output);
            if let Some(supervisor) = &self.supervisor {
                supervisor.spent(usage, cost);
            }
        }
        drop(reservation);
        reply
    }

    async fn reply_with_tools_as_text(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        let (system, messages) = text_tools::as_text(request);
        let mut request = *request;
        (request.system, request.tools, request.messages) = (&system, &[], &messages);
        let words = Mutex::new(WordsOnly::default());
        let on_delta = |delta: Delta<'_>| match delta {
            Delta::Text(text) => on_delta(Delta::Text(lock(&words).push(text))),
            delta => on_delta(delta),
        };
        let mut reply = self.provider.reply(&request, &on_delta).await?;
        reply.blocks = text_tools::read_calls(reply.blocks);
        Ok(reply)
    }

    /// Gives the error back if there is to be no other try.
    pub(crate) async fn wait_to_retry(
        &self,
        error: ProviderError,
        retries: u32,
    ) -> Result<(), ProviderError> {
        if error.is_unexplained && retries >= MAX_UNEXPLAINED_RETRIES.max(self.max_retries) {
            return Err(error);
        }
        match (&self.supervisor, retry_delay(&error, retries, self.max_retries)) {
            (Some(supervisor), _) if error.kind.is_transient() => {
                supervisor.back_off(&error, retries)
            }
            (_, Some(delay)) => {
                self.events.emit(Event::Retry { error, attempt: retries + 1, delay });
                tokio::time::sleep(delay).await;
            }
            (_, None) => return Err(error),
        }
        Ok(())
    }

    /// A question outside the conversation. The model has no tools for it.
    pub(crate) async fn ask_aside(
        &self,
        system: &str,
        question: String,
        max_output_tokens: u32,
    ) -> Result<(String, Spend), ProviderError> {
        let messages = [Message::user(vec![Block::text(question)])];
        let request = Request::new(system, &[], &messages, max_output_tokens);
        let mut retries = 0;
        loop {
            match self.send(&request, &|_| {}).await {
                Ok(reply) => return Ok((Block::join_text(&reply.blocks), spend_of(&reply))),
                Err(error) => self.wait_to_retry(error, retries).await?,
            }
            retries += 1;
        }
    }

    /// The same model, for work in the background: its retries are not shown to the user.
    pub(crate) fn muted(&self) -> Self {
        Self { events: Events::new(drop), ..self.clone() }
    }
}

/// Of a reply from [`Model::send`].
pub(crate) fn spend_of(reply: &Reply) -> Spend {
    Spend { usage: reply.usage.unwrap_or_default(), cost: reply.cost }
}
