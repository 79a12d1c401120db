//! When to try again.

use std::time::Duration;

use reqwest::header::HeaderMap;

use crate::ProviderError;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for more than this has a quota problem, which the user should hear of.
const MAX_REQUESTED_WAIT: Duration = Duration::from_secs(600);

/// How long to wait after `error` when `retries` were already made, or `None` to give up.
pub fn retry_delay(error: &ProviderError, retries: u32, max_retries: u32) -> Option<Duration> {
    if !error.kind.is_transient() || retries >= max_retries {
        return None;
    }
    if let Some(requested) = error.retry_after {
        return (requested <= MAX_REQUESTED_WAIT).then_some(requested);
    }
    Some(backoff(retries, MAX_BACKOFF))
}

/// A wait that doubles with each retry, less some jitter.
pub fn backoff(retries: u32, max: Duration) -> Duration {
    let delay = FIRST_DELAY.saturating_mul(2u32.saturating_pow(retries)).min(max);
    delay.mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// Reads `retry-after-ms`, or `retry-after` as seconds or as a date.
pub(crate) fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let number = |name: &str| header(name)?.trim().parse::<f64>().ok();
    let until_date = || {
        let date =
            jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header("retry-after")?);
        Some(date.ok()?.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    let milliseconds = number("retry-after-ms").map(|ms| ms / 1000.0);
    Duration::try_from_secs_f64(milliseconds.or(number("retry-after")).or_else(until_date)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn the_servers_wish_is_read_in_each_form() {
        for (name, value, expected) in [
            ("retry-after", "90", Some(90_000)),
            ("retry-after-ms", "250", Some(250)),
            ("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT", Some(0)),
            ("retry-after", "-1", None),
            ("retry-after", "soon", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(requested_wait(&headers), expected.map(Duration::from_millis), "{value}");
        }
    }

    #[test]
    fn only_transient_errors_are_retried_and_not_for_ever() {
        let mut error = ProviderError::new(ErrorKind::Unavailable, "");
        assert!(retry_delay(&error, 40, 50).is_some_and(|delay| delay <= MAX_BACKOFF));
        assert_eq!(retry_delay(&error, 4, 4), None);
        error.retry_after = Some(Duration::from_secs(90));
        assert_eq!(retry_delay(&error, 0, 4), error.retry_after);
        error.kind = ErrorKind::Billing;
        assert_eq!(retry_delay(&error, 0, 4), None);
    }
}
