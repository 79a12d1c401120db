//! The models that an agent talks to. Every request goes through [`Model::send`], so a supervisor
//! sees every token.

mod supervisor;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use codeauto_llm::{
    Block, Delta, ErrorKind, HttpProvider, Message, Mock, ModelFacts, OnDelta, Provider,
    ProviderError, Reply, Request, Usage, retry_delay,
};
use tracing::field::debug;
use tracing::{Span, instrument};

pub use self::supervisor::Supervisor;
use crate::base::{Error, Event, Events, Spend};
use crate::env::Env;
use crate::settings::Settings;

/// The main model, and the fallback that takes over for one turn if it stays overloaded.
pub(crate) struct Models {
    main: Model,
    fallback: Option<Model>,
    /// The window that the provider named when it refused a request as too large.
    reported_window: Option<u64>,
}

impl Models {
    pub(crate) fn new(main: Model) -> Self {
        Self { main, fallback: None, reported_window: None }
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
                "The model's window is {window} tokens, not {assumed}. Set contextWindow to say so."
            ));
            self.reported_window = Some(window);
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
    /// The provider does not come from the settings, so a sibling has to share it.
    has_fixed_provider: bool,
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
        let has_fixed_provider = provider.is_some() || settings.is_mock();
        let provider = match provider {
            Some(provider) => provider,
            None if settings.is_mock() => Arc::new(Mock),
            None => {
                let endpoint = settings.endpoint.clone().map_err(Error::NoModel)?;
                Arc::new(HttpProvider::new(endpoint, settings.deadlines))
            }
        };
        Ok(Self {
            name: settings.model.clone(),
            facts: settings.facts,
            is_mock: settings.is_mock(),
            provider,
            supervisor,
            has_fixed_provider,
            max_retries: settings.max_retries,
            events: events.clone(),
        })
    }

    /// Another model under the same supervisor. Unless the setting `models` names it, it is at the
    /// endpoint that the other settings describe.
    pub(crate) fn sibling(&self, env: &Env, name: &str) -> Result<Self, Error> {
        let settings = env.settings.with(&env.host, "model", name.into())?;
        let provider = self.has_fixed_provider.then(|| self.provider.clone());
        Self::connect(&settings, provider, self.supervisor.clone(), &self.events)
    }

    /// One attempt. The reply always has its usage.
    #[instrument(name = "request", skip_all, fields(
        model = self.name, messages = request.messages.len(), input_tokens, output_tokens, error
    ))]
    pub(crate) async fn send(
        &self,
        request: &Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Reply, ProviderError> {
        if let Some(supervisor) = &self.supervisor {
            supervisor.before_request().await;
        }
        let has_begun = AtomicBool::new(false);
        let on_delta = |delta: Delta<'_>| {
            has_begun.store(true, Ordering::Relaxed);
            on_delta(delta);
        };
        let mut reply = self.provider.reply(request, &on_delta).await;
        let usage = match &mut reply {
            Ok(reply) => {
                Some(*reply.usage.get_or_insert_with(|| Usage::estimate(request, &reply.blocks)))
            }
            // A stream that broke off is billed all the same.
            Err(_) => has_begun.load(Ordering::Relaxed).then(|| Usage::estimate(request, &[])),
        };
        if let Err(error) = &reply {
            // Only the kind, because a server's message may quote the request.
            Span::current().record("error", debug(error.kind));
        }
        if let Some(usage) = usage {
            Span::current()
                .record("input_tokens", usage.prompt())
                .record("output_tokens", usage.output);
            if let Some(supervisor) = &self.supervisor {
                supervisor.spent(usage, self.spend_of(usage).cost);
            }
        }
        if let Some(supervisor) = &self.supervisor {
            supervisor.after_request().await;
        }
        reply
    }

    /// Gives the error back if there is to be no other try.
    pub(crate) async fn wait_to_retry(
        &self,
        error: ProviderError,
        retries: u32,
    ) -> Result<(), ProviderError> {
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
                Ok(reply) => {
                    let spend = self.spend_of(reply.usage.unwrap_or_default());
                    return Ok((Block::join_text(&reply.blocks), spend));
                }
                Err(error) => self.wait_to_retry(error, retries).await?,
            }
            retries += 1;
        }
    }

    /// The same model, for work in the background: its retries are not shown to the user.
    pub(crate) fn muted(&self) -> Self {
        Self { events: Events::new(drop), ..self.clone() }
    }

    pub(crate) fn spend_of(&self, usage: Usage) -> Spend {
        Spend { usage, cost: self.facts.price.map(|price| price.cost(usage)) }
    }
}
