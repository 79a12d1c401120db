//! Counts what a program reports of its spending, and each token once.

use std::collections::HashSet;

use codeauto_core::Usage;

use crate::meter::Meter;

/// Some programs report each request, some a total for the conversation, and Claude Code both.
pub(super) struct Ledger {
    meter: Meter,
    requests: HashSet<String>,
    conversation: Counted,
    turn: Counted,
}

#[derive(Clone, Copy, Default)]
struct Counted {
    usage: Usage,
    cost: f64,
}

impl Ledger {
    pub(super) fn new(meter: Meter) -> Self {
        let (requests, conversation, turn) = Default::default();
        Self { meter, requests, conversation, turn }
    }

    pub(super) fn begin_conversation(&mut self) {
        self.conversation = self.turn;
    }

    pub(super) fn begin_turn(&mut self) {
        self.requests.clear();
        self.turn = Counted::default();
    }

    /// A request with an `id` may be reported more than once.
    pub(super) fn add_request(&mut self, id: Option<String>, usage: Usage, cost: Option<f64>) {
        if id.is_none_or(|id| self.requests.insert(id)) {
            self.add(usage, cost);
        }
    }

    /// Counts what a total has beyond what is counted. One that is less than the conversation has had
    /// can only be about this turn.
    pub(super) fn settle(&mut self, total: Usage, cost: Option<f64>) {
        let is_whole = total.total() >= self.conversation.usage.total();
        let counted = if is_whole { self.conversation } else { self.turn };
        let mut more = total;
        more.input = total.input.saturating_sub(counted.usage.input);
        more.cache_read = total.cache_read.saturating_sub(counted.usage.cache_read);
        more.cache_write = total.cache_write.saturating_sub(counted.usage.cache_write);
        more.output = total.output.saturating_sub(counted.usage.output);
        self.add(more, cost.map(|cost| cost - counted.cost));
    }

    pub(super) fn settle_cost(&mut self, total: f64) {
        self.settle(self.conversation.usage, Some(total));
    }

    /// For a program that need not report its cost: silence does not mean that it was free.
    pub(super) fn expect_cost(&mut self) {
        if self.conversation.cost == 0.0 {
            self.add(Usage::default(), None);
        }
    }

    fn add(&mut self, usage: Usage, cost: Option<f64>) {
        for counted in [&mut self.conversation, &mut self.turn] {
            counted.usage += usage;
            counted.cost += cost.unwrap_or_default();
        }
        self.meter.add(usage, cost);
    }
}
