//! `fallbackModel` stands in for a model that stays overloaded, until the turn ends.

use std::mem::replace;

use codeauto_llm::{ErrorKind, ProviderError};

use super::Agent;

impl Agent {
    /// Returns whether the fallback has taken over.
    pub(super) fn fall_back(&mut self, error: &ProviderError, retries: u32) -> bool {
        let is_due = error.kind == ErrorKind::Unavailable && retries >= self.settings.max_retries;
        let fallback = self.settings.fallback_model.as_ref();
        let Some(name) = fallback.filter(|name| is_due && **name != self.settings.model) else {
            return false;
        };
        match self.model.sibling(&self.host, &self.settings, name) {
            Ok((model, settings)) => {
                let main = &self.settings.model;
                self.events
                    .warn(format!("{main} stays overloaded, so {name} takes over this turn."));
                self.resting =
                    Some((replace(&mut self.settings, settings), replace(&mut self.model, model)));
            }
            Err(error) => self.events.warn_once(format!("{name} cannot take over: {error}")),
        }
        self.resting.is_some()
    }

    pub(super) fn return_to_main_model(&mut self) {
        if let Some(main) = self.resting.take() {
            (self.settings, self.model) = main;
        }
    }
}
