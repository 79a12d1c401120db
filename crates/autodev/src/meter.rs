//! Counts what a run uses, and halts it: at a budget, on request, or on Ctrl+C.

pub(crate) mod allowance;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use codeauto_core::{CancellationToken, Spend, Usage};
use codeauto_sys::lock;

use self::allowance::{Claim, Planned};
use crate::error::{Error, Result};
use crate::reporter::{Progress, Reporter};
use crate::state::{Budget, ProviderWait, State, Status, Store, Used};

const HEARTBEAT: Duration = Duration::from_millis(200);
const CLAIM_INTERVAL: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// A model that has to wait longer than this is at its limit.
const SHORT_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Meter {
    /// The same for all workers.
    run: Arc<Inner>,
    own: Arc<Mutex<Spend>>,
    /// The name of the model that it counts for.
    model: String,
    /// The models that could take over from that one.
    others: Vec<String>,
}

#[derive(PartialEq)]
pub(crate) enum Wait {
    Over,
    /// The model is at its limit, and one that could take over is not.
    LeftToAnother,
}

struct Inner {
    budget: Budget,
    /// `seconds` is what was used before `started`.
    used: Mutex<Used>,
    started: Instant,
    by_model: Mutex<BTreeMap<String, Spend>>,
    /// Of the requests that are under way.
    claims: Mutex<Vec<Weak<Claim>>>,
    /// When each model may be asked again. This goes by the wall clock, which runs on while a
    /// laptop sleeps.
    quiet_until: Mutex<BTreeMap<String, SystemTime>>,
    store: Store,
    /// The folder that holds them.
    workspaces: PathBuf,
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
        workspaces: &Path,
    ) -> Self {
        let run = Arc::new(Inner {
            budget: state.config.budget,
            used: Mutex::new(state.progress.used),
            started: Instant::now(),
            by_model: Mutex::new(state.progress.spend_by_model.clone()),
            claims: Mutex::default(),
            quiet_until: Mutex::default(),
            store: store.clone(),
            workspaces: workspaces.to_owned(),
            saving: Mutex::new(()),
            reporter: reporter.clone(),
            halted: interrupt.child_token(),
            why_halted: OnceLock::new(),
        });
        Self { run, own: Arc::default(), model: String::new(), others: Vec::new() }
    }

    /// A meter under the same limits, which also counts by itself.
    pub(crate) fn for_worker(&self) -> Self {
        Self { own: Arc::default(), ..self.clone() }
    }

    pub(crate) fn for_model(&self, model: &str) -> Self {
        Self { model: model.to_owned(), ..self.clone() }
    }

    /// A meter that does not wait out a limit while one of these models is free.
    pub(crate) fn with_others(self, others: Vec<String>) -> Self {
        Self { others, ..self }
    }

    pub(crate) fn spend_by_model(&self) -> BTreeMap<String, Spend> {
        lock(&self.run.by_model).clone()
    }

    /// Our own limit on money becomes one on tokens once a cost is not known.
    pub(crate) fn budget(&self) -> Budget {
        let budget = self.run.budget;
        if budget.is_usual && self.used().spend.cost.is_none() {
            budget.usual(false)
        } else {
            budget
        }
    }

    /// Counts this worker's spending from nothing again.
    pub(crate) fn begin_item(&self) {
        *lock(&self.own) = Spend::default();
    }

    pub(crate) fn spent_on_item(&self) -> Spend {
        *lock(&self.own)
    }

    pub(crate) fn used(&self) -> Used {
        let used = *lock(&self.run.used);
        Used { seconds: used.seconds + self.run.started.elapsed().as_secs_f64(), ..used }
    }

    pub(crate) fn add(&self, usage: Usage, cost: Option<f64>) {
        lock(&self.run.used).spend.add(usage, cost);
        lock(&self.own).add(usage, cost);
        lock(&self.run.by_model).entry(self.model.clone()).or_default().add(usage, cost);
        self.run.reporter.send(Progress::Spend(self.used().spend));
        self.save();
    }

    fn save(&self) {
        // One thread writes at a time, so that an older figure cannot replace a newer one.
        let _saving = lock(&self.run.saving);
        if let Err(error) = self.run.store.save_used(self.used()) {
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
        let Budget { tokens, usd, seconds, .. } = self.budget();
        let used = self.used();
        let is_spent = [
            ("tokens", tokens.is_some_and(|tokens| used.spend.usage.total() >= tokens)),
            ("usd", usd.is_some_and(|usd| used.spend.cost.is_none_or(|cost| cost >= usd))),
            ("time", seconds.is_some_and(|seconds| used.seconds >= seconds)),
        ];
        if let Some((name, _)) = is_spent.iter().find(|(_, is_spent)| *is_spent) {
            self.halt_at_budget(name);
        }
        self.heed_requests();
        if self.run.halted.is_cancelled() { Err(Error::Halted) } else { Ok(()) }
    }

    /// Keeps a part of the budget for a request, for as long as the claim lives, and returns the
    /// request's output limit. It waits for other requests that hold the room, and halts the run if
    /// there is none.
    pub(crate) async fn reserve(&self, planned: &Planned) -> Result<(u32, Arc<Claim>)> {
        loop {
            {
                let mut claims = lock(&self.run.claims);
                claims.retain(|claim| claim.strong_count() > 0);
                let mut claimed = Claim::default();
                for claim in claims.iter().filter_map(Weak::upgrade) {
                    claimed.tokens += claim.tokens;
                    claimed.usd += claim.usd;
                }
                let budget = self.budget();
                let spent = self.used().spend;
                let limit =
                    planned.output_limit(budget, spent, Claim::default()).map_err(|name| {
                        self.halt_at_budget(name);
                        Error::Halted
                    })?;
                if planned.output_limit(budget, spent, claimed) == Ok(limit) {
                    let claim = Arc::new(planned.claim(limit));
                    claims.push(Arc::downgrade(&claim));
                    return Ok((limit, claim));
                }
            }
            self.unless_halted(tokio::time::sleep(CLAIM_INTERVAL)).await?;
        }
    }

    fn halt_at_budget(&self, name: &str) {
        self.halt(
            Status::Stopped,
            format!("the budget is used up. Resume with a higher --budget-{name}"),
        );
    }

    fn heed_requests(&self) {
        if let Some(status) = self.run.store.requested() {
            self.halt(status, "as you asked");
        }
    }

    /// Runs `work` while saving the time used and listening to other terminals. That is a task of its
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

    /// Why the run has to pause, if the disk has no room. A command that fails for that reason must not
    /// count against its item.
    pub(crate) fn full_disk(&self) -> Option<String> {
        let folder = &self.run.workspaces;
        codeauto_sys::fs::is_nearly_full(folder).then(|| {
            format!(
                "the disk that holds {} is nearly full. Make room, as with codeauto autodev gc --remove, and resume",
                folder.display()
            )
        })
    }

    pub(crate) fn check_disk(&self) -> Result<()> {
        let Some(reason) = self.full_disk() else { return Ok(()) };
        self.halt(Status::Paused, reason);
        Err(Error::Halted)
    }

    fn beat(&self) {
        // Whatever is at work finds out from the halt.
        self.check_disk().ok();
        // The time may have been up before this command, which may only carry out a decision.
        let before = lock(&self.run.used).seconds;
        if self
            .run
            .budget
            .seconds
            .is_some_and(|limit| (before..=self.used().seconds).contains(&limit) && limit > before)
        {
            self.halt_at_budget("time");
        }
        self.save();
        self.heed_requests();
    }

    /// Keeps every worker from asking this model for the time that its provider has `asked` for, or
    /// else for one that grows with the `retries`.
    pub(crate) fn back_off(&self, cause: &str, asked: Option<Duration>, retries: u32) {
        let backoff = codeauto_llm::backoff(retries, MAX_BACKOFF);
        // A server that says "now" again and again is not to be hammered.
        let delay =
            asked.map_or(backoff, |asked| if retries < 10 { asked } else { asked.max(backoff) });
        let now = jiff::Zoned::now();
        let wake = now.saturating_add(delay);
        self.run.reporter.warn(format!(
            "{cause}. Waiting {:.0} s, until {}.",
            delay.as_secs_f64().ceil(),
            wake.strftime(if wake.date() == now.date() { "%T" } else { "%F %T" })
        ));
        let wait = ProviderWait { until: wake.timestamp(), cause: cause.to_owned() };
        if let Err(error) = crate::disk::write_json(&self.run.store.wait_file(), &wait) {
            self.run.reporter.warn(format!("status cannot show this wait: {error}"));
        }
        let wake = SystemTime::from(wake.timestamp());
        let mut quiet_until = lock(&self.run.quiet_until);
        let until = quiet_until.entry(self.model.clone()).or_insert(wake);
        *until = wake.max(*until);
    }

    /// Waits until the model may be asked, or the run is halted, as it is when its time is used up.
    pub(crate) async fn wait_for_provider(&self) -> Wait {
        while let time = self.time_to_wait(&self.model)
            && !time.is_zero()
            && self.check().is_ok()
        {
            let is_free = |other: &String| self.time_to_wait(other) <= SHORT_WAIT;
            if time > SHORT_WAIT && self.others.iter().any(is_free) {
                return Wait::LeftToAnother;
            }
            tokio::time::sleep(time.min(HEARTBEAT)).await;
        }
        Wait::Over
    }

    pub(crate) fn is_at_limit(&self) -> bool {
        self.time_to_wait(&self.model) > SHORT_WAIT
    }

    fn time_to_wait(&self, model: &str) -> Duration {
        let until = lock(&self.run.quiet_until).get(model).copied();
        until.and_then(|until| until.duration_since(SystemTime::now()).ok()).unwrap_or_default()
    }
}
