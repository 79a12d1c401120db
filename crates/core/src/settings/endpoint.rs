//! Chooses provider, model, URL and key, so that no key goes to a server that it was not meant for.

use std::sync::Arc;

use codeauto_llm::{Auth, Endpoint, ModelFacts, PRESETS, Preset, Secret, parse_base_url};

use super::key_command::KeyCommand;
use super::keys;
use super::layers::{Given, Picker, Source};
use crate::base::{Error, Host};

/// The model's name, and its endpoint or else what is missing for one. Only wrong values are errors.
pub(super) fn resolve(
    host: &Host,
    pick: &mut Picker<'_>,
) -> Result<(String, Result<Endpoint, String>), Error> {
    let preset = preset(host, pick)?;
    let located = preset
        .locate
        .map_or(Ok(preset.base_url.to_owned()), |locate| locate(&|name| host.variable(name)));
    let base = pick.given("baseUrl").first().copied().cloned();
    let base = base.or_else(|| from_variable(host, "baseUrl", preset.base_url_variable?));
    let base = base.unwrap_or_else(|| {
        Given::new("baseUrl", located.as_deref().unwrap_or(preset.base_url), Source::Default)
    });
    let base_url = parse_base_url(&base.text()).map_err(|problem| base.error(problem))?;

    let model = meant_for(preset, pick, "model")
        .or_else(|| Some(Given::new("model", preset.default_model?, Source::Default)));
    let name = model.as_ref().map(Given::text).unwrap_or_default();
    pick.note("model", &name, model.as_ref().map_or(&Source::Default, |model| &model.source));
    let facts = ModelFacts::of(&name);
    let mut endpoint = Endpoint { preset, base_url, auth: Auth::None, model: name.clone(), facts };
    pick.note("baseUrl", endpoint.display_url(), &base.source);
    endpoint.auth = auth(host, preset, &base, pick)?;

    let is_default_url = base.source == Source::Default;
    let lacks_key = matches!(endpoint.auth, Auth::None) && is_default_url;
    let endpoint = match (preset.key_variables.first(), located) {
        (Some(_), _) if lacks_key && pick.given("provider").is_empty() => {
            Err(how_to_configure(host))
        }
        (_, Err(variable)) if is_default_url => {
            Err(format!("provider {} has no URL. Set {variable}, or baseUrl.", preset.name))
        }
        (Some(variable), _) if lacks_key => Err(format!(
            "provider {} needs an API key. Set {variable}, or run codeauto login {}, which saves it in {}.",
            preset.name,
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

fn auth(host: &Host, preset: &Preset, base: &Given, pick: &mut Picker<'_>) -> Result<Auth, Error> {
    // A project, even a trusted one, cannot have the user's vendor key sent where it likes.
    let may_use_vendors = !matches!(base.source, Source::Project { .. });
    let from_variables =
        preset.key_variables.iter().find_map(|name| from_variable(host, "authToken", name));
    let vendors_key = keys::stored_for(preset, pick)?.or(from_variables);
    let vendors_command =
        preset.key_command.map(|script| Given::new("keyCommand", script, Source::Default));
    let (key, command) =
        match (meant_for(preset, pick, "authToken"), meant_for(preset, pick, "keyCommand")) {
            (None, None) if may_use_vendors => (vendors_key, vendors_command),
            (Some(key), _) if pick.is_stronger("authToken", "keyCommand") => (Some(key), None),
            given => given,
        };
    Ok(match (key, command) {
        (_, Some(command)) => {
            pick.note("authToken", "from keyCommand", &command.source);
            Auth::Renewed(Arc::new(KeyCommand::new(command.text(), host)))
        }
        (Some(key), None) => {
            pick.note("authToken", "set", &key.source);
            let is_token = key.source == Source::Variable("ANTHROPIC_AUTH_TOKEN");
            if is_token {
                Auth::Token(Secret::new(key.text()))
            } else {
                Auth::Key(Secret::new(key.text()))
            }
        }
        (None, None) => {
            pick.note("authToken", "not set", &Source::Default);
            Auth::None
        }
    })
}

fn from_variable(host: &Host, key: &'static str, name: &'static str) -> Option<Given> {
    Some(Given::new(key, host.variable(name)?, Source::Variable(name)))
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
            let has_url =
                !pick.given("baseUrl").is_empty() || host.variable("ANTHROPIC_BASE_URL").is_some();
            let mut presets =
                PRESETS.iter().filter(|preset| preset.is_guessed_for_any_url || !has_url);
            let with_key = presets.find_map(|preset| {
                let variable =
                    preset.key_variables.iter().find(|name| host.variable(name).is_some())?;
                Some((preset, Source::Variable(variable)))
            });
            with_key
                .filter(|_| {
                    pick.given("authToken").is_empty() && pick.given("keyCommand").is_empty()
                })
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
         - answer a few questions: run codeauto in a terminal\n  \
         - look around offline: codeauto --mock",
        host.user_settings().display()
    )
}
