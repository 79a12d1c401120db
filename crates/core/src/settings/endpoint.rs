//! Chooses provider, model, URL and key, so that no key goes to a server that it was not meant for.

use codeauto_llm::{Endpoint, PRESETS, Preset, Secret, parse_base_url};

use super::layers::{Given, Picker, Source};
use crate::base::{Error, Host};

/// The model's name, and its endpoint or else what is missing for one. Only wrong values are errors.
pub(super) fn resolve(
    host: &Host,
    pick: &mut Picker<'_>,
) -> Result<(String, Result<Endpoint, String>), Error> {
    let preset = preset(host, pick)?;
    let from_variable = |key, name: &'static str| {
        Some(Given::new(key, host.variable(name)?, Source::Variable(name)))
    };

    let base = pick.given("baseUrl").first().copied().cloned();
    let base = base.or_else(|| from_variable("baseUrl", preset.base_url_variable?));
    let base = base.unwrap_or_else(|| Given::new("baseUrl", preset.base_url, Source::Default));
    let base_url = parse_base_url(&base.text()).map_err(|problem| base.error(problem))?;

    // A project, even a trusted one, cannot have the user's vendor key sent where it likes.
    let project_chose_url = matches!(base.source, Source::Project { .. });
    let key = meant_for(preset, pick, "authToken").or_else(|| {
        let vendor_key =
            preset.key_variables.iter().find_map(|name| from_variable("authToken", name));
        vendor_key.filter(|_| !project_chose_url)
    });
    let model = meant_for(preset, pick, "model")
        .or_else(|| Some(Given::new("model", preset.default_model?, Source::Default)));

    let name = model.as_ref().map(Given::text).unwrap_or_default();
    let secret = key.as_ref().map(|key| Secret::new(key.text()));
    let endpoint = Endpoint { preset, base_url, key: secret, model: name.clone() };
    pick.note("model", &name, model.as_ref().map_or(&Source::Default, |model| &model.source));
    pick.note("baseUrl", endpoint.display_url(), &base.source);
    match &key {
        Some(key) => pick.note("authToken", "set", &key.source),
        None => pick.note("authToken", "not set", &Source::Default),
    }

    let lacks_key = key.is_none() && base.source == Source::Default;
    let endpoint = match preset.key_variables.first() {
        Some(_) if lacks_key && pick.given("provider").is_empty() => Err(how_to_configure(host)),
        Some(variable) if lacks_key => Err(format!(
            "provider {} needs an API key. Set {variable}, or authToken in {}.",
            preset.name,
            host.user_settings().display()
        )),
        _ if model.is_none() => {
            Err(format!("provider {} needs a model. Name one with --model.", preset.name))
        }
        _ => Ok(endpoint),
    };
    Ok((name, endpoint))
}

pub(super) fn preset(host: &Host, pick: &mut Picker<'_>) -> Result<&'static Preset, Error> {
    let (preset, source) = match pick.given("provider").first() {
        Some(given) => {
            let names = || PRESETS.iter().map(|preset| preset.name).collect::<Vec<_>>().join(", ");
            let unknown =
                || given.error(format!("expected one of {}, not {}", names(), given.text()));
            (Preset::named(&given.text()).ok_or_else(unknown)?, given.source.clone())
        }
        None => {
            let with_key = PRESETS.iter().find_map(|preset| {
                let variable =
                    preset.key_variables.iter().find(|name| host.variable(name).is_some())?;
                Some((preset, Source::Variable(variable)))
            });
            with_key
                .filter(|_| pick.given("authToken").is_empty())
                .unwrap_or((&PRESETS[0], Source::Default))
        }
    };
    pick.note("provider", preset.name, &source);
    Ok(preset)
}

/// The strongest value of `key`, leaving out layers that describe another vendor: `--provider`
/// must not take along the key and model that a file gives for a different provider.
fn meant_for(preset: &Preset, pick: &Picker<'_>, key: &str) -> Option<Given> {
    let beside = |given: &Given, key| {
        pick.given(key).into_iter().find(|other| other.source.is_same_layer(&given.source))
    };
    let is_for_another = |given: &Given| {
        let its_provider =
            beside(given, "provider").and_then(|provider| Preset::named(&provider.text()));
        its_provider.is_some_and(|other| other.base_url != preset.base_url)
            && beside(given, "baseUrl").is_none()
    };
    pick.given(key).into_iter().find(|given| !is_for_another(given)).cloned()
}

fn how_to_configure(host: &Host) -> String {
    format!(
        "no model is configured. Do one of these:\n  \
         - set ANTHROPIC_API_KEY, OPENAI_API_KEY or DEEPSEEK_API_KEY\n  \
         - use a local model: codeauto --provider ollama --model NAME\n  \
         - put \"provider\", \"baseUrl\", \"authToken\" and \"model\" in {}\n  \
         - answer a few questions: codeauto --tui\n  \
         - look around offline: codeauto --mock",
        host.user_settings().display()
    )
}
