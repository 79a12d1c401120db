//! The vendors that the setting `provider` can name. Supporting another one is adding a row.

use crate::WireFormat;

/// Looks up a variable of the environment.
pub type Variables<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

/// Makes a base URL. The error names the variable that is missing.
type Locate = fn(&Variables<'_>) -> Result<String, &'static str>;

/// A value of the `provider` setting.
#[derive(Debug)]
pub struct Preset {
    pub name: &'static str,
    pub wire: WireFormat,
    pub base_url: &'static str,
    /// The variable with which the vendor's own tools are pointed elsewhere.
    pub base_url_variable: Option<&'static str>,
    /// For a vendor whose URL has the user's region or project in it.
    pub locate: Option<Locate>,
    /// Where this vendor's key is looked for. Empty for local servers, which need none.
    pub key_variables: &'static [&'static str],
    /// What prints a key, if the user has given none.
    pub key_command: Option<&'static str>,
    /// The header for the key. `None` sends it as `Authorization: Bearer`.
    pub key_header: Option<&'static str>,
    /// With a `baseUrl` and no `provider`, its key variable is enough to choose it.
    pub is_guessed_for_any_url: bool,
    pub default_model: Option<&'static str>,
}

const CHAT: Preset = Preset {
    name: "",
    wire: WireFormat::Chat,
    base_url: "",
    base_url_variable: None,
    locate: None,
    key_variables: &[],
    key_command: None,
    key_header: None,
    is_guessed_for_any_url: false,
    default_model: None,
};

const MESSAGES: Preset = Preset {
    wire: WireFormat::Messages,
    key_header: Some("x-api-key"),
    is_guessed_for_any_url: true,
    ..CHAT
};

const OPENAI: Preset = Preset {
    name: "openai-responses",
    wire: WireFormat::Responses,
    base_url: "https://api.openai.com",
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variables: &["OPENAI_API_KEY"],
    is_guessed_for_any_url: true,
    default_model: Some("gpt-6.2-sol"),
    ..CHAT
};

/// The first is the default. With no provider chosen, the first whose key is set is taken.
pub static PRESETS: &[Preset] = &[
    Preset {
        name: "anthropic",
        base_url: "https://api.anthropic.com",
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        default_model: Some("claude-sonnet-5-6"),
        ..MESSAGES
    },
    OPENAI,
    // Later GPT models refuse tools on Chat Completions.
    Preset { name: "openai", wire: WireFormat::Chat, default_model: Some("gpt-5.5"), ..OPENAI },
    Preset {
        name: "deepseek",
        base_url: "https://api.deepseek.com/anthropic",
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek-v4-pro"),
        ..MESSAGES
    },
    Preset {
        name: "glm",
        base_url: "https://api.z.ai/api/anthropic",
        key_variables: &["ZAI_API_KEY", "GLM_API_KEY"],
        key_header: None,
        default_model: Some("glm-5.3"),
        ..MESSAGES
    },
    Preset {
        name: "minimax",
        base_url: "https://api.minimax.io/anthropic",
        key_variables: &["MINIMAX_API_KEY"],
        default_model: Some("MiniMax-M3"),
        ..MESSAGES
    },
    Preset {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        is_guessed_for_any_url: true,
        ..CHAT
    },
    Preset {
        name: "gemini",
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables: &["GEMINI_API_KEY"],
        default_model: Some("gemini-3.8-flash"),
        ..CHAT
    },
    Preset {
        name: "kimi",
        base_url: "https://api.moonshot.ai/v1",
        key_variables: &["MOONSHOT_API_KEY"],
        default_model: Some("kimi-k3"),
        ..CHAT
    },
    Preset {
        name: "qwen",
        base_url: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        key_variables: &["DASHSCOPE_API_KEY"],
        default_model: Some("qwen3.8-max"),
        ..CHAT
    },
    Preset {
        name: "azure",
        wire: WireFormat::Responses,
        base_url: "https://openai.azure.com",
        base_url_variable: Some("AZURE_OPENAI_ENDPOINT"),
        locate: Some(|_| Err("AZURE_OPENAI_ENDPOINT")),
        key_variables: &["AZURE_OPENAI_API_KEY"],
        key_header: Some("api-key"),
        ..CHAT
    },
    Preset {
        name: "bedrock",
        wire: WireFormat::Messages,
        base_url: "https://bedrock-mantle.api.aws",
        locate: Some(locate_bedrock),
        key_variables: &["AWS_BEARER_TOKEN_BEDROCK"],
        default_model: Some("anthropic.claude-sonnet-5"),
        ..CHAT
    },
    Preset {
        name: "vertex",
        wire: WireFormat::Messages,
        base_url: "https://aiplatform.googleapis.com",
        locate: Some(locate_vertex),
        key_command: Some("gcloud auth print-access-token"),
        default_model: Some("claude-sonnet-5"),
        ..CHAT
    },
    Preset { name: "ollama", base_url: "http://localhost:11434", ..CHAT },
    Preset { name: "lmstudio", base_url: "http://localhost:1234", ..CHAT },
    Preset {
        name: "llama.cpp",
        base_url: "http://127.0.0.1:9931",
        // The server has one model and ignores the name.
        default_model: Some("local"),
        ..CHAT
    },
];

impl Preset {
    /// Finds a preset, whatever the letter case and punctuation: `llama-cpp` is `llama.cpp`.
    pub fn named(name: &str) -> Option<&'static Self> {
        let letters = |name: &str| name.to_lowercase().replace(['.', '-', '_', ' '], "");
        PRESETS.iter().find(|preset| letters(preset.name) == letters(name))
    }
}

fn locate_bedrock(variable: &Variables<'_>) -> Result<String, &'static str> {
    let region = variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION")).ok_or("AWS_REGION")?;
    Ok(format!("https://bedrock-mantle.{region}.api.aws/anthropic"))
}

fn locate_vertex(variable: &Variables<'_>) -> Result<String, &'static str> {
    let project = variable("ANTHROPIC_VERTEX_PROJECT_ID").or(variable("GOOGLE_CLOUD_PROJECT"));
    let project = project.ok_or("ANTHROPIC_VERTEX_PROJECT_ID")?;
    let region = variable("CLOUD_ML_REGION").unwrap_or("global");
    let host = match region {
        "global" => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{region}.rep.googleapis.com"),
        _ => format!("{region}-aiplatform.googleapis.com"),
    };
    Ok(format!("https://{host}/v1/projects/{project}/locations/{region}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ModelFacts;

    #[test]
    fn every_hosted_default_model_has_a_price_and_room_to_think() {
        let hosted = PRESETS.iter().filter(|preset| preset.base_url.starts_with("https"));
        for model in hosted.filter_map(|preset| preset.default_model) {
            let facts = ModelFacts::of(model);
            assert!(facts.price.is_some() && facts.usual_output_tokens() >= 25_000, "{model}");
        }
    }

    #[test]
    fn vertex_has_a_host_for_each_kind_of_region() {
        for (region, host) in [
            ("global", "aiplatform.googleapis.com"),
            ("eu", "aiplatform.eu.rep.googleapis.com"),
            ("us-east5", "us-east5-aiplatform.googleapis.com"),
        ] {
            let url =
                locate_vertex(&|name| Some(if name == "CLOUD_ML_REGION" { region } else { "p" }));
            assert_eq!(url.unwrap(), format!("https://{host}/v1/projects/p/locations/{region}"));
        }
    }
}
