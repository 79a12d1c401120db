//! The line to the model. Every request goes out here, so a supervisor sees every token.

mod supervisor;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use codeauto_llm::{
    Block, Delta, HttpProvider, Message, Mock, OnDelta, Price, Provider, ProviderError, Reply,
    Request, Usage, retry_delay,
};

pub use self::supervisor::Supervisor;
use crate::base::{Error, Event, Events, Host, Spend};
use crate::settings::Settings;

#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) supervisor: Option<Arc<dyn Supervisor>>,
    /// The provider was passed in, so no setting can name another.
    is_given: bool,
    price: Option<Price>,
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
        let is_given = provider.is_some() || settings.is_mock();
        let provider = match provider {
            Some(provider) => provider,
            None if settings.is_mock() => Arc::new(Mock),
            None => Arc::new(HttpProvider::new(
                settings.endpoint.clone().map_err(Error::NoModel)?,
                settings.deadlines,
            )),
        };
        Ok(Self {
            provider,
            supervisor,
            is_given,
            price: settings.facts.price,
            max_retries: settings.max_retries,
            events: events.clone(),
        })
    }

    /// Another model at the same endpoint and under the same supervisor, with the settings for it.
    pub(crate) fn sibling(
        &self,
        host: &Host,
        settings: &Settings,
        name: &str,
    ) -> Result<(Self, Arc<Settings>), Error> {
        let settings = settings.with(host, "model", name.into())?;
        let provider = self.is_given.then(|| self.provider.clone());
        let model = Self::connect(&settings, provider, self.supervisor.clone(), &self.events)?;
        Ok((model, Arc::new(settings)))
    }

    /// One attempt. The reply always has its usage.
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
        if let Some((supervisor, usage)) = self.supervisor.as_ref().zip(usage) {
            supervisor.spent(usage, self.spend_of(usage).cost);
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
                supervisor.wait_out(&error, retries).await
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
        let mut retries = 0;
        loop {
            match self.send(&Request::new(system, &[], &messages, max_output_tokens), &|_| {}).await
            {
                Ok(reply) => {
                    return Ok((
                        Block::join_text(&reply.blocks),
                        self.spend_of(reply.usage.unwrap_or_default()),
                    ));
                }
                Err(error) => self.wait_to_retry(error, retries).await?,
            }
            retries += 1;
        }
    }

    /// The same line for work in the background, whose retries are nobody's concern.
    pub(crate) fn muted(&self) -> Self {
        Self { events: Events::new(drop), ..self.clone() }
    }

    pub(crate) fn spend_of(&self, usage: Usage) -> Spend {
        Spend { usage, cost: self.price.map(|price| price.cost(usage)) }
    }
}
