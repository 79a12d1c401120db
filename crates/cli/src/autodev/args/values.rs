//! Reads the values of flags. Each error says what was expected.

use codeauto_autodev::{Evidence, Grouping};

pub(super) fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)
        .ok_or("expected an amount such as 2.50")
}

pub(super) fn parse_evidence(text: &str) -> Result<Evidence, &'static str> {
    text.parse().map_err(|_| "expected checked, proven or confirmed")
}

pub(super) fn parse_grouping(text: &str) -> Result<Grouping, &'static str> {
    text.parse()
        .ok()
        .filter(|grouping| *grouping != Grouping::Flat)
        .ok_or("expected headings or boxes")
}
