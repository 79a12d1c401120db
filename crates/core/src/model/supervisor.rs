//! Control over an agent, for a client that runs it unattended.

use std::path::Path;

use async_trait::async_trait;
use codeauto_llm::{ProviderError, Usage};

#[async_trait]
pub trait Supervisor: Send + Sync {
    /// Comes before every request to a model, and may hold it up.
    async fn before_request(&self);

    /// Comes after every request, before any of its calls runs.
    async fn after_request(&self);

    /// Is told the cost of every request, failed ones included.
    fn spent(&self, usage: Usage, cost: Option<f64>);

    /// Is told of an error that may pass. The agent then tries again without a limit, so
    /// [`before_request`](Self::before_request) has to do the waiting.
    fn back_off(&self, error: &ProviderError, retries: u32);

    /// Says why a tool must not write to this resolved path, if it must not.
    fn check_write(&self, path: &Path) -> Result<(), String>;
}
