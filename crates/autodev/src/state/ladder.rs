//! `--ladder`: the models that try an item, in turn.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_ATTEMPTS: u32 = 20;

/// Without rungs, the run's coder has one attempt at each item.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ladder(Vec<Rung>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rung {
    pub(crate) name: String,
    pub(crate) attempts: u32,
}

impl Ladder {
    /// One attempt by one model.
    pub(crate) fn of(name: &str) -> Self {
        Self(vec![Rung { name: name.to_owned(), attempts: 1 }])
    }

    pub(crate) fn rungs(&self) -> &[Rung] {
        &self.0
    }
}

/// Reads `cheap:2,strong`. A name may have colons of its own, as `qwen3:8b` does.
impl FromStr for Ladder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut rungs = Vec::new();
        for rung in text.split([',', '，']) {
            let numbered = rung.rsplit_once([':', '：']);
            let numbered =
                numbered.and_then(|(name, count)| Some((name, count.trim().parse().ok()?)));
            let (name, attempts): (_, i128) = numbered.unwrap_or((rung, 1));
            if name.trim().is_empty() || name.ends_with(':') {
                return Err(
                    "expected models with commas between them, such as cheap:2,strong".into()
                );
            }
            let Ok(attempts @ 1..=MAX_ATTEMPTS) = u32::try_from(attempts) else {
                return Err(format!(
                    "a rung has 1 to {MAX_ATTEMPTS} attempts. If that number is a part of the name, write {}:1",
                    rung.trim()
                ));
            };
            rungs.push(Rung { name: name.trim().to_owned(), attempts });
        }
        Ok(Self(rungs))
    }
}

impl Display for Ladder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rungs = self.0.iter().map(|rung| format!("{} × {}", rung.name, rung.attempts));
        f.write_str(&Vec::from_iter(rungs).join(", then "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        Ok(text.parse::<Ladder>()?.to_string())
    }

    #[test]
    fn only_a_number_after_the_last_colon_counts_attempts() {
        assert_eq!(read("cheap:2,strong").unwrap(), "cheap × 2, then strong × 1");
        assert_eq!(read("qwen3:8b, qwen3:32b: 3").unwrap(), "qwen3:8b × 1, then qwen3:32b × 3");
        assert_eq!(read("便宜：2，cmd:./mine").unwrap(), "便宜 × 2, then cmd:./mine × 1");
        assert_eq!(read("claude-v1:0:1").unwrap(), "claude-v1:0 × 1");
        for wrong in ["", "a,,b", ":2", "a:", "a:0", "a:-1", "a:21", "a:99999999999"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }
}
