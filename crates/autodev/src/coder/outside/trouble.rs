//! Why a program has failed, from its error. These are the program's own messages, never its model's.

use std::sync::LazyLock;
use std::time::Duration;

use codeauto_core::internal::text::one_line;
use codeauto_llm::ErrorKind;
use jiff::Zoned;
use jiff::civil::{DateTime, Time};
use regex::Regex;

use crate::options::parse_duration;

const MAX_CHARS: usize = 600;

/// The programs' own words, beside the vendors' that [`ErrorKind`] knows. They are in lower case, and
/// the first row that matches decides.
const SIGNS: &[(TroubleKind, &[&str])] = &[
    (
        TroubleKind::Lasting,
        &[
            "check your plan",
            "out of credits",
            "usage credits",
            "extra usage",
            "spend cap",
            "chatgpt plan, upgrade",
        ],
    ),
    (TroubleKind::Passing(None), &["usage limit", "hit your", "rate_limit", "quota"]),
    (
        TroubleKind::Login,
        &[
            "not logged in",
            "unauthorized",
            "authenticat",
            "ineligibletier",
            "sign in again",
            "auth method",
            "api key",
            "api-key",
            "log in again",
        ],
    ),
    (TroubleKind::Lasting, &["modelnotfound", "404 not found"]),
    (
        TroubleKind::Passing(None),
        &[
            "at capacity",
            "high demand",
            "unavailable",
            "bad gateway",
            "server error",
            "connect",
            "fetch failed",
            "timed out",
        ],
    ),
];

#[derive(Debug)]
pub(super) struct Trouble {
    pub(super) kind: TroubleKind,
    pub(super) text: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum TroubleKind {
    /// A usage limit or an outage, with how long it lasts if that is stated.
    Passing(Option<Duration>),
    Login,
    /// Only the user can mend it, as with an empty account or an unknown model.
    Lasting,
    /// It has only exited with a failure.
    Exit,
    /// It says that its turn has failed, in words that we do not know.
    Unknown,
    /// Another turn may do better.
    Other,
}

impl TroubleKind {
    pub(super) fn stated_wait(self) -> Option<Duration> {
        if let Self::Passing(wait) = self { wait } else { None }
    }
}

impl Trouble {
    /// `status` is that of the HTTP request which failed.
    pub(super) fn new(status: Option<u64>, text: &str) -> Self {
        let kind = match (status, kind_in(text)) {
            (Some(402 | 404), _) | (_, Some(TroubleKind::Lasting)) => TroubleKind::Lasting,
            (Some(401), _) => TroubleKind::Login,
            (Some(408 | 429 | 500..), _) | (_, Some(TroubleKind::Passing(_))) => {
                TroubleKind::Passing(wait_in(text, &Zoned::now()))
            }
            (Some(403), _) | (_, Some(_)) => TroubleKind::Login,
            (_, None) => TroubleKind::Unknown,
        };
        Self { kind, text: one_line(text, MAX_CHARS) }
    }

    pub(super) fn other(text: String) -> Self {
        Self { kind: TroubleKind::Other, text }
    }

    /// A failure after the program has stated a `wait` is that usage limit.
    pub(super) fn with_wait(self, wait: Option<Duration>) -> Self {
        Self { kind: wait.map_or(self.kind, |wait| TroubleKind::Passing(Some(wait))), ..self }
    }
}

fn kind_in(text: &str) -> Option<TroubleKind> {
    let lower = text.to_lowercase();
    let row = SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| lower.contains(sign)));
    let own = row.map(|(kind, _)| *kind);
    let named = ErrorKind::named_in(text);
    let is_about_money =
        named == Some(ErrorKind::Billing) || row.is_some_and(|row| *row == SIGNS[0]);
    match named {
        // A subscription's cap ends by itself, unlike an account's.
        _ if is_about_money && (lower.contains("reset") || lower.contains("try again at")) => {
            Some(TroubleKind::Passing(None))
        }
        _ if is_about_money => Some(TroubleKind::Lasting),
        Some(ErrorKind::NotFound) => Some(TroubleKind::Lasting),
        Some(kind) if kind.is_transient() => Some(TroubleKind::Passing(None)),
        Some(ErrorKind::Auth) => own.or(Some(TroubleKind::Login)),
        _ => own,
    }
}

/// Reads "try again at 7:58 PM", "at Sep 8th, 2027 2:00 PM" and "reset after 19h14m47s". A time of
/// day is local, and today's. `None` if there is no time, or it has passed.
fn wait_in(text: &str, now: &Zoned) -> Option<Duration> {
    static AT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i)\bat (?:([a-z]{3}) (\d\d?)[a-z]{2}, (\d{4}) )?(\d\d?:\d\d) ?([ap]m)").ok()
    });
    static AFTER: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"(?i)(?:resets?|again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?[dhms][a-z]*,? ?)+)",
        )
        .ok()
    });
    if let Some(span) = AFTER.as_ref()?.captures(text) {
        return parse_duration(span[1].trim_end_matches([' ', ','])).ok();
    }
    let at = AT.as_ref()?.captures(text)?;
    let time = format!("{} {}", &at[4], &at[5]);
    let then = match at.get(1) {
        Some(month) => {
            let date = format!("{} {} {} {time}", month.as_str(), &at[2], &at[3]);
            DateTime::strptime("%b %d %Y %I:%M %p", date).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", time).ok()?),
    };
    now.duration_until(&then.to_zoned(now.time_zone().clone()).ok()?).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stated_time_is_read_in_the_local_zone() {
        let now: Zoned = "2027-09-07T14:00:00+09:00[+09:00]".parse().unwrap();
        for (text, seconds) in [
            ("You’ve hit your usage limit. Upgrade, or try again at 3:37 PM.", Some(5820)),
            ("try again at Sep 8th, 2027 2:00 PM.", Some(86_400)),
            ("try again at Sep 8th, 2027 12:05 AM", Some(36_300)),
            ("Your quota will reset after 19h14m47s.", Some(69_287)),
            ("Try again in 2 days 1 hour 5 minutes.", Some(176_700)),
            ("Please retry in 2.5s, thanks", Some(2)),
            // The minute is rounded down, so this is no time tomorrow.
            ("try again at 1:59 PM.", None),
            ("try again at 99:99 PM, or later", None),
        ] {
            assert_eq!(wait_in(text, &now).map(|wait| wait.as_secs()), seconds, "{text}");
        }
    }

    #[test]
    fn an_error_is_known_by_its_status_or_its_text() {
        use TroubleKind::*;
        for (status, text, kind) in [
            (Some(429), "slow down", Passing(None)),
            (Some(529), "", Passing(None)),
            (Some(429), "insufficient_quota", Lasting),
            (Some(400), "Credit balance is too low", Lasting),
            (Some(403), "Usage limit of this API key reached", Passing(None)),
            (Some(401), "", Login),
            (None, "Not logged in · Please run /login", Login),
            (None, "unexpected status 401 Unauthorized", Login),
            (Some(400), "prompt is too long", Unknown),
            (None, "Overloaded", Passing(None)),
            (None, "Too Many Requests for this API key", Passing(None)),
            (None, "permission_error: usage limit reached", Passing(None)),
            (None, "You've hit your spend limit. It resets at midnight.", Passing(None)),
            (Some(429), "余额不足", Lasting),
            (None, "Model not found: x", Lasting),
            (None, "request 11130 failed", Unknown),
            (None, "Your access token could not be refreshed. Please sign in again.", Login),
            (None, "Failed to authenticate: OAuth session expired", Login),
            (None, "IneligibleTierError: UNSUPPORTED_CLIENT", Login),
            (None, "Selected model is at capacity.", Passing(None)),
            (None, "API Error: Connection dropped (ECONNRESET).", Passing(None)),
            (None, "Quota exceeded. Check your plan and billing details.", Lasting),
            (None, "You hit your spend cap", Lasting),
            (None, "You're out of extra usage", Lasting),
            (None, "You're out of extra usage · resets 3am", Passing(None)),
        ] {
            assert_eq!(Trouble::new(status, text).kind, kind, "{text}");
        }
    }

    #[test]
    fn fuzz_stated_times() {
        let samples = ["again at Sep 8th, 2027 2:00 PM", "reset after 19h14m47.5s 한"];
        codeauto_testkit::fuzz(&samples, |text| {
            assert!(Trouble::new(Some(429), text).kind != TroubleKind::Unknown);
        });
    }
}
