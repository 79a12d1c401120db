//! The one way in which a run's state changes: an event is applied, saved, logged and announced.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use codeauto_core::Spend;
use codeauto_sys::lock;

use super::event::RunEvent;
use super::log;
use super::outcome::Used;
use super::progress::Phase;
use super::run::State;
use super::store::Store;
use crate::error::Result;

/// Is told each event, with the state after it. It must not record any itself.
type Listener = Box<dyn FnMut(&RunEvent, &State) + Send>;
/// Says what the run has used so far, and what each model has.
type Counter = Box<dyn Fn() -> (Used, BTreeMap<String, Spend>) + Send>;

/// Clones record to the same run, from any thread.
#[derive(Clone)]
pub(crate) struct Journal {
    shared: Arc<Mutex<Shared>>,
    worker: Option<usize>,
}

struct Shared {
    state: Arc<State>,
    /// What the store holds. `None` after a write that failed, which may have left a torn line.
    saved: Option<Arc<State>>,
    store: Store,
    log: log::Writer,
    /// `None` while no work is done.
    live: Option<(Counter, Listener)>,
}

impl Journal {
    pub(crate) fn open(state: State, store: &Store) -> Result<Self> {
        let log = log::Writer::open(store.log_file())?;
        let shared =
            Shared { state: Arc::new(state), saved: None, store: store.clone(), log, live: None };
        Ok(Self { shared: Arc::new(Mutex::new(shared)), worker: None })
    }

    /// From now on, each event also saves what `counter` says, and is told to `listener`.
    pub(crate) fn attach(
        &self,
        counter: impl Fn() -> (Used, BTreeMap<String, Spend>) + Send + 'static,
        listener: impl FnMut(&RunEvent, &State) + Send + 'static,
    ) {
        lock(&self.shared).live = Some((Box::new(counter), Box::new(listener)));
    }

    pub(crate) fn for_worker(&self, number: usize) -> Self {
        Self { shared: Arc::clone(&self.shared), worker: Some(number) }
    }

    pub(crate) fn is_workers(&self) -> bool {
        self.worker.is_some()
    }

    /// The state as it is now. Later events do not change the value that this returns.
    pub(crate) fn state(&self) -> Arc<State> {
        Arc::clone(&lock(&self.shared).state)
    }

    pub(crate) fn enter(&self, phase: Phase) -> Result<()> {
        self.record(RunEvent::Entered { phase })
    }

    /// The event takes effect, and is announced, even if it cannot be saved.
    pub(crate) fn record(&self, event: RunEvent) -> Result<()> {
        let shared = &mut *lock(&self.shared);
        let logged = shared.log.append(&event, &shared.state, self.worker);
        let state = Arc::make_mut(&mut shared.state);
        state.apply(&event, self.worker);
        if let Some((counter, _)) = &shared.live {
            let (used, spend_by_model) = counter();
            state.progress.used = used;
            state.progress.spend_by_model = spend_by_model;
        }
        let saved = match shared.saved.take() {
            Some(earlier) => shared.store.save_change(&earlier, state, &event),
            None => shared.store.save(state),
        };
        if saved.is_ok() {
            shared.saved = Some(Arc::clone(&shared.state));
        }
        if let Some((_, listener)) = &mut shared.live {
            listener(&event, &shared.state);
        }
        saved.and(logged)
    }
}
