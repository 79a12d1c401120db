//! One item's way up the ladder: whose attempt is next.

use crate::coder::Model;
use crate::meter::Meter;

/// The rungs that have attempts left, the lowest first, each with that number.
pub(super) struct Climb(Vec<(Model, u32)>);

impl Climb {
    pub(super) fn new(ladder: &[(Model, u32)]) -> Self {
        Self(ladder.to_vec())
    }

    /// The lowest rung that can work now, or the lowest of all if each is at its usage limit.
    pub(super) fn next(&self, meter: &Meter) -> Option<Model> {
        let mut models = self.0.iter().map(|(model, _)| model);
        let lowest = models.clone().next();
        models.find(|model| !meter.for_model(&model.name).is_at_limit()).or(lowest).cloned()
    }

    /// The names of the rungs that could take over from `model`.
    pub(super) fn others(&self, model: &Model) -> Vec<String> {
        let names = self.0.iter().map(|(other, _)| other.name.clone());
        names.filter(|name| *name != model.name).collect()
    }

    /// Counts an attempt that has failed. The rungs below it, which were passed over at their limits,
    /// would not do better.
    pub(super) fn fail(&mut self, model: &Model) {
        let index = self.0.iter().position(|(other, _)| other.name == model.name);
        self.0.drain(..index.unwrap_or_default());
        if let Some((_, attempts)) = self.0.first_mut() {
            *attempts = attempts.saturating_sub(1);
        }
        self.0.retain(|(_, attempts)| *attempts > 0);
    }
}
