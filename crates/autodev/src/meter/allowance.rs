//! How long a reply may be, so that no request can take a run over its budget.

use codeauto_core::{Spend, Usage};
use codeauto_llm::{ModelFacts, Price};

use crate::state::Budget;

/// With less room than this a reply would only be cut off.
const MIN_OUTPUT_TOKENS: u64 = 1_024;

/// The most that some requests can use.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Claim {
    pub(super) tokens: u64,
    pub(super) usd: f64,
}

/// A request that is about to be sent.
pub(crate) struct Planned {
    input_tokens: u64,
    max_output_tokens: u32,
    price: Option<Price>,
}

impl Planned {
    /// A quarter is added to the `estimate` of the prompt, which may be too low.
    pub(crate) fn new(estimate: Usage, max_output_tokens: u32, facts: &ModelFacts) -> Self {
        let input_tokens = estimate.prompt() + estimate.prompt() / 4;
        Self { input_tokens, max_output_tokens, price: facts.price_for(input_tokens) }
    }

    /// The output limit with which it fits beside what is `spent` and `claimed`. The error names the
    /// budget in which it does not.
    pub(super) fn output_limit(
        &self,
        budget: Budget,
        spent: Spend,
        claimed: Claim,
    ) -> Result<u32, &'static str> {
        let wanted = u64::from(self.max_output_tokens);
        let input = self.claim(0);
        let mut limit = wanted;
        if let Some(tokens) = budget.tokens {
            limit = limit
                .min(tokens.saturating_sub(spent.usage.total() + claimed.tokens + input.tokens));
            if limit < wanted.min(MIN_OUTPUT_TOKENS) {
                return Err("tokens");
            }
        }
        if let Some(usd) = budget.usd {
            let left = usd - spent.cost.unwrap_or(usd) - claimed.usd - input.usd;
            let rate = self.price.map_or(0.0, |price| price.output / 1e6);
            if left < rate * wanted.min(MIN_OUTPUT_TOKENS) as f64 {
                return Err("usd");
            } else if rate > 0.0 {
                limit = limit.min((left / rate) as u64);
            }
        }
        Ok(u32::try_from(limit).unwrap_or(self.max_output_tokens))
    }

    /// At worst none of the prompt is in the cache, and all is written to it.
    pub(super) fn claim(&self, output_tokens: u32) -> Claim {
        let cost = |is_cached| {
            let mut usage = Usage::default();
            *(if is_cached { &mut usage.cache_write } else { &mut usage.input }) =
                self.input_tokens;
            usage.output = output_tokens.into();
            self.price.map_or(0.0, |price| price.cost(usage))
        };
        Claim {
            tokens: self.input_tokens + u64::from(output_tokens),
            usd: cost(true).max(cost(false)),
        }
    }
}
