//! Counts what a run uses, and halts it: at a budget, on request, or on Ctrl+C.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use codeauto_core::{CancellationToken, ProviderError, Spend, Usage};
use codeauto_sys::lock;

use super::reporter::{Progress, Reporter};
use super::store::Store;
use super::{Budget, State, Status, Used};
use crate::error::{Error, Result};

const HEARTBEAT: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(crate) struct Meter {
    /// The same for all workers.
    run: Arc<Inner>,
    own: Arc<Mutex<Spend>>,
}

struct Inner {
    budget: Budget,
    branch: String,
    /// `seconds` is what was used before `started`.
    used: Mutex<Used>,
    started: Instant,
    /// When the provider may be asked again.
    quiet_until: Mutex<Instant>,
    store: Store,
    saving: Mutex<()>,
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
        let run = Arc::new(Inner {
            budget: state.config.budget,
            branch: state.location.branch.clone(),
            used: Mutex::new(state.progress.used),
            started: Instant::now(),
            quiet_until: Mutex::new(Instant::now()),
            store: store.clone(),
            saving: Mutex::new(()),
            reporter: reporter.clone(),
            halted: interrupt.child_token(),
            why_halted: OnceLock::new(),
        });
        Self { run, own: Arc::default() }
    }

    /// A meter under the same limits, which also counts by itself.
    pub(crate) fn for_worker(&self) -> Self {
        Self { run: self.run.clone(), own: Arc::default() }
    }

    /// What this worker has spent, and the run's time.
    pub(crate) fn used_here(&self) -> Used {
        Used { spend: *lock(&self.own), ..self.used() }
    }

    pub(crate) fn used(&self) -> Used {
        let used = *lock(&self.run.used);
        Used { seconds: used.seconds + self.run.started.elapsed().as_secs_f64(), ..used }
    }

    pub(crate) fn add(&self, usage: Usage, cost: Option<f64>) {
        lock(&self.run.used).spend.add(usage, cost);
        lock(&self.own).add(usage, cost);
        self.run.reporter.send(Progress::Spend(self.used().spend));
        self.save();
    }

    fn save(&self) {
        // One thread writes at a time, so that an older figure cannot replace a newer one.
        let _saving = lock(&self.run.saving);
        if let Err(error) = self.run.store.save_used(&self.run.branch, self.used()) {
            self.halt(Status::Stopped, format!("the budget cannot be kept: {error}"));
        }
    }

    /// The first reason is the one that counts.
    pub(crate) fn halt(&self, status: Status, reason: impl Into<String>) {
        self.run.why_halted.get_or_init(|| (status, reason.into()));
        self.run.halted.cancel();
    }

    pub(crate) fn halted(&self) -> &CancellationToken {
        &self.run.halted
    }

    /// Ctrl+C is the one halt that gives no reason.
    pub(crate) fn why_halted(&self) -> (Status, String) {
        self.run.why_halted.get().cloned().unwrap_or((Status::Paused, "interrupted".to_owned()))
    }

    pub(crate) async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.run.halted.run_until_cancelled(work).await.ok_or(Error::Halted)
    }

    /// Halts the run if it may make no other request.
    pub(crate) fn check(&self) -> Result<()> {
        let (Budget { tokens, usd, seconds }, used) = (self.run.budget, self.used());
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
        if self.run.halted.is_cancelled() { Err(Error::Halted) } else { Ok(()) }
    }

    fn heed_requests(&self) {
        if let Some(status) = self.run.store.requested() {
            self.halt(status, "as you asked");
        }
    }

    /// Runs `work` while showing signs of life and listening to other terminals. That is a task of its
    /// own, so that it goes on while `work` waits for git.
    pub(crate) async fn with_heartbeat<T>(&self, work: impl Future<Output = T>) -> T {
        self.beat();
        let meter = self.clone();
        let heartbeat = tokio::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                meter.beat();
            }
        });
        let done = work.await;
        heartbeat.abort();
        // It ends with the error that says "aborted", and writes nothing after that.
        drop(heartbeat.await);
        done
    }

    fn beat(&self) {
        self.save();
        self.heed_requests();
    }

    /// Waits for a provider to recover, for as long as the time budget allows.
    pub(crate) async fn wait_out(&self, error: &ProviderError, retries: u32) {
        let backoff = codeauto_llm::backoff(retries, MAX_BACKOFF);
        // A server that says "now" again and again is not to be hammered.
        let delay = error
            .retry_after
            .map_or(backoff, |asked| if retries < 10 { asked } else { asked.max(backoff) });
        let wake = jiff::Zoned::now().saturating_add(delay);
        self.run.reporter.warn(format!(
            "{error}. Waiting {:.0} s, until {}.",
            delay.as_secs_f64().ceil(),
            wake.strftime("%T")
        ));
        let time_left = self.run.budget.seconds.and_then(|seconds| {
            Duration::try_from_secs_f64((seconds - self.used().seconds).max(0.0)).ok()
        });
        if let Some(end) = Instant::now().checked_add(delay.min(time_left.unwrap_or(delay))) {
            let mut quiet_until = lock(&self.run.quiet_until);
            *quiet_until = end.max(*quiet_until);
        }
        self.keep_quiet().await;
    }

    /// One worker's rate limit is every worker's.
    pub(crate) async fn keep_quiet(&self) {
        let time_left = || lock(&self.run.quiet_until).checked_duration_since(Instant::now());
        while let Some(time) = time_left() {
            tokio::time::sleep(time).await;
        }
    }
}
