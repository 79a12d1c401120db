//! Counts what a run uses, and halts it: at a budget, on request, or on Ctrl+C.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use codeauto_core::{CancellationToken, ProviderError, Usage};
use codeauto_sys::lock;

use crate::error::{Error, Result};
use crate::progress::{Progress, Reporter};
use crate::state::{Budget, State, Status, Used};
use crate::store::Store;

const HEARTBEAT: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Meter(Arc<Inner>);

struct Inner {
    budget: Budget,
    branch: String,
    /// `seconds` is what was used before `started`.
    used: Mutex<Used>,
    started: Instant,
    store: Store,
    reporter: Reporter,
    halted: CancellationToken,
    why_halted: OnceLock<(Status, String)>,
}

impl Meter {
    pub(crate) fn new(
        state: &State,
        store: &Store,
        reporter: &Reporter,
        interrupt: &CancellationToken,
    ) -> Self {
        Self(Arc::new(Inner {
            budget: state.budget,
            branch: state.branch.clone(),
            used: Mutex::new(state.used),
            started: Instant::now(),
            store: store.clone(),
            reporter: reporter.clone(),
            halted: interrupt.child_token(),
            why_halted: OnceLock::new(),
        }))
    }

    pub(crate) fn used(&self) -> Used {
        let used = *lock(&self.0.used);
        Used { seconds: used.seconds + self.0.started.elapsed().as_secs_f64(), ..used }
    }

    pub(crate) fn add(&self, usage: Usage, cost: Option<f64>) {
        lock(&self.0.used).spend.add(usage, cost);
        self.0.reporter.send(Progress::Spend(self.used().spend));
        self.save();
    }

    fn save(&self) {
        if let Err(error) = self.0.store.save_used(&self.0.branch, self.used()) {
            self.halt(Status::Stopped, format!("the budget cannot be kept: {error}"));
        }
    }

    /// The first reason is the one that counts.
    pub(crate) fn halt(&self, status: Status, reason: impl Into<String>) {
        self.0.why_halted.get_or_init(|| (status, reason.into()));
        self.0.halted.cancel();
    }

    pub(crate) fn halted(&self) -> &CancellationToken {
        &self.0.halted
    }

    /// `None` after Ctrl+C.
    pub(crate) fn why_halted(&self) -> Option<(Status, String)> {
        self.0.why_halted.get().cloned()
    }

    pub(crate) async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.0.halted.run_until_cancelled(work).await.ok_or(Error::Halted)
    }

    /// Halts the run if it may make no other request.
    pub(crate) fn check(&self) -> Result<()> {
        let (Budget { tokens, usd, seconds }, used) = (self.0.budget, self.used());
        let is_spent = [
            ("tokens", tokens.is_some_and(|tokens| used.spend.usage.total() >= tokens)),
            ("usd", usd.is_some_and(|usd| used.spend.cost.is_none_or(|cost| cost >= usd))),
            ("time", seconds.is_some_and(|seconds| used.seconds >= seconds)),
        ];
        if let Some((name, _)) = is_spent.iter().find(|(_, is_spent)| *is_spent) {
            self.halt(
                Status::Stopped,
                format!("the budget is used up. Resume with a higher --budget-{name}"),
            );
        }
        self.heed_requests();
        if self.0.halted.is_cancelled() { Err(Error::Halted) } else { Ok(()) }
    }

    fn heed_requests(&self) {
        if let Some(status) = self.0.store.requested() {
            self.halt(status, "as you asked");
        }
    }

    /// Runs `work` while showing signs of life and listening to other terminals.
    pub(crate) async fn beside<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            self.save();
            self.heed_requests();
            if let Ok(done) = tokio::time::timeout(HEARTBEAT, &mut work).await {
                return done;
            }
        }
    }

    /// Waits for a provider to recover, for as long as the time budget allows.
    pub(crate) async fn wait_out(&self, error: &ProviderError, retries: u32) {
        let backoff = codeauto_llm::backoff(retries, LONGEST_BACKOFF);
        // A server that says "now" again and again is not to be hammered.
        let delay = error
            .retry_after
            .map_or(backoff, |asked| if retries < 10 { asked } else { asked.max(backoff) });
        let wake = jiff::Zoned::now().saturating_add(delay);
        self.0.reporter.warn(format!(
            "{error}. Waiting {:.0} s, until {}.",
            delay.as_secs_f64().ceil(),
            wake.strftime("%T")
        ));
        let time_left = self.0.budget.seconds.and_then(|seconds| {
            Duration::try_from_secs_f64((seconds - self.used().seconds).max(0.0)).ok()
        });
        tokio::time::sleep(delay.min(time_left.unwrap_or(delay))).await;
    }
}
