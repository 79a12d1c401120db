//! Control over an agent, for a client that runs it unattended.

use std::path::Path;

use async_trait::async_trait;
use codeauto_llm::{ModelFacts, ProviderError, Request, Usage};

/// Leave to send one request.
pub struct Permit {
    /// This may be less than the request asks for.
    pub max_output_tokens: u32,
    /// It is dropped when the request has ended and is paid for, or is cancelled.
    pub reservation: Box<dyn Send>,
}

#[async_trait]
pub trait Supervisor: Send + Sync {
    /// Comes before every request to a model, and may hold it up.
    async fn before_request(&self, request: &Request<'_>, facts: &ModelFacts) -> Permit;

    /// Is told the cost of every request, failed ones included.
    fn spent(&self, usage: Usage, cost: Option<f64>);

    /// Is told of an error that may pass. The agent then tries again, without a limit unless the error
    /// is unexplained, so [`before_request`](Self::before_request) has to do the waiting.
    fn back_off(&self, error: &ProviderError, retries: u32);

    /// Says why a tool must not write to this resolved path, if it must not.
    fn check_write(&self, path: &Path) -> Result<(), String>;
}
