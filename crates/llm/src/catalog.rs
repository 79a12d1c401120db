//! What we know about models: their limits, their prices, and how they are told to think.

mod table;

use strum::{Display, EnumString, VariantArray, VariantNames};

use self::ThinkingStyle::{Adaptive, Budget, ThreeLevels};
use self::table::MODELS;
use crate::{Price, Usage};

/// For a model whose limit we do not know. Hardly any refuses it.
pub(crate) const SAFE_OUTPUT_TOKENS: u32 = 16_384;
/// Room to think and to answer. More would only make a reply that runs away cost more.
const AMPLE_OUTPUT_TOKENS: u32 = 64_000;

/// How much the model should think.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Default, Display, EnumString, VariantArray, VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Effort {
    /// Whatever the model does when it is not told.
    #[default]
    Auto,
    #[strum(to_string = "off", serialize = "none", serialize = "false")]
    Off,
    Low,
    #[strum(to_string = "medium", serialize = "true")]
    Medium,
    High,
    XHigh,
    Max,
}

/// How a model is told to think.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ThinkingStyle {
    /// By effort level. `off` is the mode that switches thinking off, if there is one.
    Adaptive { off: Option<&'static str> },
    /// On or off, with three levels.
    ThreeLevels,
    /// With a token budget.
    Budget,
}

/// The limits and the price of a model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ModelFacts {
    pub context_window: u64,
    /// The longest reply, thinking included.
    pub max_output_tokens: Option<u32>,
    pub price: Option<Price>,
    /// What takes the place of `price` for a prompt of more than so many tokens, in rising order.
    pub long_prices: &'static [(u64, Price)],
    pub sees_images: bool,
    pub(crate) thinking: ThinkingStyle,
    /// A bit for each [`Effort`] that it takes, if that is known.
    pub(crate) levels: Option<u8>,
}

// The words in which the table is written.
const OFF: u8 = Effort::Off.bit();
const LOW: u8 = Effort::Low.bit();
const MEDIUM: u8 = Effort::Medium.bit();
const HIGH: u8 = Effort::High.bit();
const XHIGH: u8 = Effort::XHigh.bit();
const MAX: u8 = Effort::Max.bit();
const ALWAYS_THINKS: ThinkingStyle = Adaptive { off: None };
const MAY_THINK: ThinkingStyle = Adaptive { off: Some("disabled") };
const BETWEEN_TOOLS: ThinkingStyle = Adaptive { off: Some("between_tools") };

/// An output limit of 0 is not known.
const fn row(
    context_window: u64,
    output: u32,
    sees_images: bool,
    thinking: ThinkingStyle,
    levels: Option<u8>,
    prices: &'static [(u64, Price)],
) -> ModelFacts {
    let (price, long_prices) = match prices {
        [(_, price), longer @ ..] => (Some(*price), longer),
        [] => (None, prices),
    };
    let max_output_tokens = if output == 0 { None } else { Some(output) };
    ModelFacts {
        context_window,
        max_output_tokens,
        price,
        long_prices,
        sees_images,
        thinking,
        levels,
    }
}

const fn usd(input: f64, output: f64, cache_read: f64, cache_write: f64) -> Price {
    Price { input, output, cache_read: Some(cache_read), cache_write: Some(cache_write) }
}

/// For a model that is not in the table: the first row with which its name starts. These have no price.
static FAMILIES: &[(&str, ModelFacts)] = &[
    ("claude-3", row(200_000, 0, true, Budget, None, &[])),
    ("claude-opus-4", row(200_000, 32_000, true, Budget, None, &[])),
    ("claude-sonnet-4", row(200_000, 64_000, true, Budget, None, &[])),
    ("claude-", row(1_000_000, 128_000, true, ALWAYS_THINKS, None, &[])),
    ("gpt-5", row(272_000, 128_000, true, Budget, None, &[])),
    ("gpt-6", row(272_000, 128_000, true, Budget, None, &[])),
    ("gemini-", row(1_000_000, 64_000, true, Budget, None, &[])),
    ("deepseek-", row(200_000, 0, false, ThreeLevels, None, &[])),
    ("glm-5", row(200_000, 128_000, true, Budget, None, &[])),
    ("minimax-m3", row(512_000, 128_000, true, Budget, None, &[])),
    ("minimax-m2", row(204_800, 0, false, Budget, None, &[])),
    ("", UNKNOWN),
];
const UNKNOWN: ModelFacts = row(200_000, 0, true, Budget, None, &[]);

/// `model`, and the others of its maker that are in the table.
pub fn models_like(model: &str) -> Vec<String> {
    let maker = model.split(|c: char| !c.is_alphabetic()).next().unwrap_or(model).to_lowercase();
    let names = MODELS.iter().map(|(name, _)| *name);
    let others = names.filter(|name| name.starts_with(&maker) && !name.eq_ignore_ascii_case(model));
    [model].into_iter().chain(others).map(str::to_owned).collect()
}

/// A model's name without what hosts add to it, as in `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
pub(crate) fn plain_name(model: &str) -> String {
    let model = model.to_lowercase();
    let name = model.rsplit('/').next().unwrap_or_default();
    let name = name.rsplit("anthropic.").next().unwrap_or_default();
    let name = name.split(['@', '[']).next().unwrap_or_default();
    let name = name.trim_end_matches(":0").trim_end_matches("-v1");
    let is_date = |date: &str| {
        date.replace('-', "").len() == 6 && date.replace('-', "").parse::<u32>().is_ok()
    };
    let dated = name.split_once("-20").filter(|(_, date)| is_date(date));
    dated.map_or(name, |(name, _)| name).to_owned()
}

impl Effort {
    const fn bit(self) -> u8 {
        1 << self as u8
    }
}

impl ModelFacts {
    /// The facts for `model`, or cautious ones for a model that we do not know.
    pub fn of(model: &str) -> Self {
        let name = plain_name(model);
        // OpenRouter writes `claude-sonnet-4.6`.
        let is_same = |ours: &str| ours == name || ours == name.replace('.', "-");
        let listed = MODELS.iter().find(|(ours, _)| ours.len() == name.len() && is_same(ours));
        let row = listed.or_else(|| FAMILIES.iter().find(|(start, _)| name.starts_with(start)));
        row.map_or(UNKNOWN, |(_, facts)| *facts)
    }

    /// How long a reply may be, unless the user says otherwise.
    pub fn usual_output_tokens(&self) -> u32 {
        self.max_output_tokens.map_or(SAFE_OUTPUT_TOKENS, |limit| limit.min(AMPLE_OUTPUT_TOKENS))
    }

    /// The price of a request with a prompt of this size.
    pub fn price_for(&self, prompt_tokens: u64) -> Option<Price> {
        let long = self.long_prices.iter().rfind(|(beyond, _)| prompt_tokens > *beyond);
        long.map(|(_, price)| *price).or(self.price)
    }

    /// Of one request, in US dollars.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        Some(self.price_for(usage.prompt())?.cost(usage))
    }

    pub fn set_levels(&mut self, levels: &[Effort]) {
        self.levels = Some(levels.iter().fold(0, |bits, level| bits | level.bit()));
    }

    /// The level nearest to `wanted` that the model takes, the higher of two that are as near.
    pub(crate) fn nearest_level(&self, wanted: Effort) -> Effort {
        let Some(bits) = self.levels.filter(|_| wanted != Effort::Auto) else { return wanted };
        let levels = <Effort as VariantArray>::VARIANTS.iter().rev();
        let taken = levels.filter(|level| bits & level.bit() != 0);
        taken
            .min_by_key(|level| (**level as u8).abs_diff(wanted as u8))
            .copied()
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_price_is_never_borrowed_from_a_similar_name() {
        let input_price = |model| ModelFacts::of(model).price.map(|price| price.input);
        assert_eq!(input_price("Claude-Haiku-4-5-20251001"), Some(1.0));
        assert_eq!(input_price("claude-opus-5"), Some(5.0));
        assert_eq!(input_price("claude-opus-5-9"), None);
    }

    #[test]
    fn a_model_is_known_under_each_hosts_name() {
        for name in [
            "anthropic/claude-haiku-4.5",
            "anthropic.claude-haiku-4-5",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "claude-haiku-4-5@20251001",
            "claude-haiku-4-5[1m]",
        ] {
            assert_eq!(ModelFacts::of(name), ModelFacts::of("claude-haiku-4-5"), "{name}");
        }
        assert_eq!(ModelFacts::of("openai/gpt-5.5-2026-04-23"), ModelFacts::of("gpt-5.5"));
    }

    #[test]
    fn a_long_prompt_has_its_own_price() {
        let price = |tokens| ModelFacts::of("claude-haiku-5-5").price_for(tokens).unwrap().output;
        assert_eq!([price(100_000), price(100_001)], [0.5, 2.5]);
    }

    #[test]
    fn a_level_that_a_model_lacks_becomes_the_nearest() {
        for (model, wanted, expected) in [
            ("glm-5.3", Effort::Off, Effort::Low),
            ("glm-5.3", Effort::Medium, Effort::High),
            ("gpt-6.2-sol", Effort::Off, Effort::Low),
            ("gpt-5.5", Effort::Max, Effort::XHigh),
            ("gpt-4o", Effort::High, Effort::Auto),
            ("unknown", Effort::Off, Effort::Off),
        ] {
            assert_eq!(ModelFacts::of(model).nearest_level(wanted), expected, "{model}");
        }
    }
}
