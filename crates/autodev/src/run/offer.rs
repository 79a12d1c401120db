//! What a coder hands in beside its files.

use std::collections::BTreeSet;

use codeauto_core::internal::text::both_ends;

const MAX_SHORT_NOTE_CHARS: usize = 400;

/// What there is to know of an attempt beside its tree.
#[derive(Clone, Default)]
pub(super) struct Offer {
    /// What its coder said of it.
    pub(super) note: String,
    /// The files that its coder has made and that no commit could hold.
    pub(super) left_out: Vec<String>,
    /// The files that its coder has written by name.
    pub(super) written: BTreeSet<String>,
    /// Those that its coder has run, each with whether it passed.
    pub(super) commands: Vec<(String, bool)>,
}

impl Offer {
    /// What was left undone stands at the end of a note, so that stays.
    pub(super) fn short_note(&self) -> String {
        both_ends(&self.note, MAX_SHORT_NOTE_CHARS)
    }
}
