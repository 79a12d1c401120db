//! What we know about vendors and their models. Supporting another one is adding a row.

use strum::{Display, EnumString, VariantNames};

use crate::{Price, WireFormat};

/// A value of the `provider` setting.
#[derive(Debug, PartialEq)]
pub struct Preset {
    pub name: &'static str,
    pub wire: WireFormat,
    pub base_url: &'static str,
    /// The variable with which the vendor's own tools are pointed elsewhere.
    pub base_url_variable: Option<&'static str>,
    /// Where this vendor's key is looked for. Empty for local servers, which need none.
    pub key_variables: &'static [&'static str],
    /// Sends the key as `Authorization: Bearer` rather than `x-api-key`.
    pub bearer: bool,
    pub default_model: Option<&'static str>,
}

const ANTHROPIC: Preset = Preset {
    name: "anthropic",
    wire: WireFormat::Messages,
    base_url: "https://api.anthropic.com",
    base_url_variable: Some("ANTHROPIC_BASE_URL"),
    key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    bearer: false,
    default_model: Some("claude-sonnet-5-6"),
};

const OPENAI: Preset = Preset {
    name: "openai-responses",
    wire: WireFormat::Responses,
    base_url: "https://api.openai.com",
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variables: &["OPENAI_API_KEY"],
    bearer: true,
    default_model: Some("gpt-6.2-sol"),
};

const CHAT_COMPATIBLE: Preset = Preset {
    wire: WireFormat::Chat,
    base_url_variable: None,
    key_variables: &[],
    default_model: None,
    ..OPENAI
};

const MESSAGES_COMPATIBLE: Preset = Preset { base_url_variable: None, ..ANTHROPIC };

/// The first is the default. With no provider chosen, the first whose key is set is taken.
pub static PRESETS: [Preset; 9] = [
    ANTHROPIC,
    OPENAI,
    // Later GPT models refuse tools on Chat Completions.
    Preset { name: "openai", wire: WireFormat::Chat, default_model: Some("gpt-5.5"), ..OPENAI },
    Preset {
        name: "deepseek",
        base_url: "https://api.deepseek.com/anthropic",
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek-v4-pro"),
        ..MESSAGES_COMPATIBLE
    },
    Preset {
        name: "glm",
        base_url: "https://api.z.ai/api/anthropic",
        key_variables: &["ZAI_API_KEY", "GLM_API_KEY"],
        bearer: true,
        default_model: Some("glm-5.3"),
        ..MESSAGES_COMPATIBLE
    },
    Preset {
        name: "minimax",
        base_url: "https://api.minimax.io/anthropic",
        key_variables: &["MINIMAX_API_KEY"],
        default_model: Some("MiniMax-M3"),
        ..MESSAGES_COMPATIBLE
    },
    Preset {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        ..CHAT_COMPATIBLE
    },
    Preset { name: "ollama", base_url: "http://localhost:11434", ..CHAT_COMPATIBLE },
    Preset {
        name: "llama.cpp",
        base_url: "http://127.0.0.1:9931",
        // The server has one model and ignores the name.
        default_model: Some("local"),
        ..CHAT_COMPATIBLE
    },
];

impl Preset {
    /// Finds a preset, whatever the letter case and punctuation: `llama-cpp` is `llama.cpp`.
    pub fn named(name: &str) -> Option<&'static Self> {
        let letters = |name: &str| name.to_lowercase().replace(['.', '-', '_'], "");
        PRESETS.iter().find(|preset| letters(preset.name) == letters(name))
    }
}

/// How much the model should think.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Display, EnumString, VariantNames)]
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
    /// On or off, with three levels, and its reasoning must always be sent back.
    ThreeLevels,
    /// With a token budget.
    Budget,
}

/// How a server and model differ from others that speak the same wire format.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Quirks {
    pub(crate) thinking: ThinkingStyle,
    /// What Chat Completions calls the output limit.
    pub(crate) output_limit_field: &'static str,
}

impl Quirks {
    pub(crate) fn of(preset: &Preset, host: &str, model: &str) -> Self {
        // OpenAI refuses the old name for its reasoning models; other servers know only the old name.
        let is_openai =
            preset.name == "openai" && (host == "api.openai.com" || model.starts_with("gpt-"));
        let output_limit_field = if is_openai { "max_completion_tokens" } else { "max_tokens" };
        Self { thinking: ModelFacts::of(model).thinking, output_limit_field }
    }
}

/// The limits and the price of a model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ModelFacts {
    pub context_window: u64,
    pub price: Option<Price>,
    pub sees_images: bool,
    pub(crate) thinking: ThinkingStyle,
}

const UNKNOWN: ModelFacts = ModelFacts {
    context_window: 200_000,
    price: None,
    sees_images: true,
    thinking: ThinkingStyle::Budget,
};
const LARGE: ModelFacts = ModelFacts { context_window: 1_000_000, ..UNKNOWN };
const ALWAYS_THINKS: ModelFacts = LARGE.thinking(ThinkingStyle::Adaptive { off: None });
const MAY_THINK: ModelFacts = LARGE.thinking(ThinkingStyle::Adaptive { off: Some("disabled") });
const THINKS_BETWEEN_TOOLS: ModelFacts =
    LARGE.thinking(ThinkingStyle::Adaptive { off: Some("between_tools") });
const DEEPSEEK: ModelFacts = LARGE.thinking(ThinkingStyle::ThreeLevels);

/// The first row that matches wins. `*` stands for the rest of the name; such rows have no price.
static MODELS: &[(&str, ModelFacts)] = &[
    ("claude-fable-5-2", ALWAYS_THINKS.priced(8.0, 40.0, None)),
    ("claude-fable-5-1", ALWAYS_THINKS.priced(10.0, 50.0, Some(0.25))),
    ("claude-opus-5-6", ALWAYS_THINKS.priced(4.0, 20.0, None)),
    ("claude-opus-5-5", ALWAYS_THINKS.priced(4.0, 20.0, Some(0.2))),
    ("claude-opus-5", MAY_THINK.priced(5.0, 25.0, None)),
    ("claude-sonnet-5-6", ALWAYS_THINKS.priced(2.0, 10.0, None)),
    ("claude-sonnet-5-5", THINKS_BETWEEN_TOOLS.priced(2.0, 10.0, None)),
    ("claude-sonnet-5", MAY_THINK.priced(2.0, 10.0, None)),
    // The price of prompts over 100,000 tokens, so that a budget errs on the safe side.
    ("claude-haiku-5-5", MAY_THINK.priced(0.5, 2.5, None)),
    ("claude-haiku-4-5", UNKNOWN.priced(1.0, 5.0, None)),
    ("claude-opus-4-5*", UNKNOWN),
    ("claude-sonnet-4-5*", UNKNOWN),
    ("claude-opus-4*", ModelFacts { context_window: 200_000, ..MAY_THINK }),
    ("claude-sonnet-4*", ModelFacts { context_window: 200_000, ..MAY_THINK }),
    ("claude-3*", UNKNOWN),
    ("claude-*", ALWAYS_THINKS),
    // Peak prices; off-peak is half.
    ("deepseek-flash", DEEPSEEK.priced(0.3, 1.2, Some(0.006))),
    ("deepseek-v4-pro", DEEPSEEK.priced(1.32, 3.96, Some(0.044)).text_only()),
    ("deepseek-*", UNKNOWN.thinking(ThinkingStyle::ThreeLevels).text_only()),
    ("glm-5.2*", LARGE),
    ("glm-5.3*", LARGE),
    ("minimax-m3*", ModelFacts { context_window: 512_000, ..UNKNOWN }),
    ("minimax-m2*", ModelFacts { context_window: 204_800, ..UNKNOWN.text_only() }),
];

/// `model`, and the models of its vendor that we have a price for.
pub fn models_like(model: &str) -> Vec<String> {
    let vendor = model.split('-').next().unwrap_or(model).to_lowercase();
    let others = MODELS.iter().filter(|(name, facts)| {
        facts.price.is_some() && name.starts_with(&vendor) && *name != model
    });
    [model].into_iter().chain(others.map(|(name, _)| *name)).map(str::to_owned).collect()
}

impl ModelFacts {
    /// The facts for `model`, or cautious defaults for one that we do not know.
    pub fn of(model: &str) -> Self {
        let model = model.to_lowercase();
        let undated = match model.rsplit_once('-') {
            Some((name, date)) if date.len() == 8 && date.parse::<u32>().is_ok() => name,
            _ => &model,
        };
        let matches = |pattern: &str| match pattern.strip_suffix('*') {
            Some(prefix) => undated.starts_with(prefix),
            None => undated == pattern,
        };
        MODELS.iter().find(|(pattern, _)| matches(pattern)).map_or(UNKNOWN, |(_, facts)| *facts)
    }

    const fn thinking(self, thinking: ThinkingStyle) -> Self {
        Self { thinking, ..self }
    }

    const fn priced(self, input: f64, output: f64, cache_read: Option<f64>) -> Self {
        Self { price: Some(Price { input, output, cache_read, cache_write: None }), ..self }
    }

    const fn text_only(self) -> Self {
        Self { sees_images: false, ..self }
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
}
