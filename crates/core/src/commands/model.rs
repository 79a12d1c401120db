//! `/model`. The choice holds for every project, so none is saved that later starts could not use.

use codeauto_llm::{PRESETS, Preset, models_like};

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::{nearest_word, one_line};
use crate::env::Env;
use crate::settings::{Providers, Settings};

/// The model in use, and below it what else there is.
pub(super) async fn list(agent: &Agent) -> String {
    let settings = &agent.env.settings;
    let offered = agent.list_models().await;
    let mut text = settings.model.clone();
    for (heading, names) in
        [("In your settings", Ok(settings.models.names())), ("The endpoint offers", offered)]
    {
        match names {
            Ok(names) if names.is_empty() => {}
            Ok(names) => text.push_str(&format!("\n{heading}:\n  {}", names.join("\n  "))),
            Err(error) => {
                let error = one_line(&error.to_string(), 200);
                text.push_str(&format!("\nThe endpoint does not list its models: {error}"))
            }
        }
    }
    text
}

pub(super) async fn choose(agent: &mut Agent, name: &str) -> Result<String, Error> {
    let Env { host, settings, .. } = &agent.env.clone();
    let providers = Providers::of(settings, host)?;
    let is_in = |names: &[String]| names.iter().any(|other| other.eq_ignore_ascii_case(name));
    let makes_it =
        |preset: &Preset| preset.default_model.is_some_and(|model| is_in(&models_like(model)));
    let mut is_known = is_in(&settings.models.names()) || makes_it(providers.current);
    let mut offered = Vec::new();
    if !is_known {
        offered = agent.list_models().await.unwrap_or_default();
        is_known = is_in(&offered);
    }
    // A gateway of the user's may serve any vendor's model, and need not list it.
    let maker = PRESETS.iter().find(|preset| makes_it(preset) && !preset.key_variables.is_empty());
    if let Some(maker) = maker.filter(|_| !is_known && !providers.has_own_url()) {
        return switch_provider(agent, &providers, maker, name);
    }
    agent.set("model", name)?;
    if !is_known {
        agent.models.is_choice_unsaved = true;
        let nearest = nearest_word(name, offered.iter().map(String::as_str));
        let hint = nearest.map(|nearest| format!(" Did you mean {nearest}?")).unwrap_or_default();
        return Ok(format!(
            "The model is now {name}. That name is unknown to this provider, so it is saved only once it has answered.{hint}\n/model {} goes back.",
            settings.model_as_named
        ));
    }
    Settings::save(host, "model", name)?;
    Ok(format!("The model is now {name}, saved in {}.", host.user_settings().display()))
}

fn switch_provider(
    agent: &mut Agent,
    providers: &Providers<'_>,
    maker: &Preset,
    name: &str,
) -> Result<String, Error> {
    let vendor = maker.name;
    let cure = match providers.obstacle() {
        Some(setting) => Some(format!(
            "It cannot be chosen while {setting} is set. Give it an entry in the setting models."
        )),
        None if providers.has_key(maker)? => None,
        None => Some(format!("Run codeauto login {vendor} first.")),
    };
    if let Some(cure) = cure {
        let current = providers.current.name;
        return Err(Error::Command(format!(
            "{name} is a model of {vendor}, and the provider is {current}. {cure}"
        )));
    }
    agent.adopt(providers.switched(maker, name)?, true)?;
    providers.save_choice(maker, name)?;
    let file = agent.env.host.user_settings();
    Ok(format!("The provider is now {vendor} and the model {name}, saved in {}.", file.display()))
}

pub(super) fn save_proven_model(agent: &mut Agent) {
    let Env { host, settings, events, .. } = &agent.env;
    if std::mem::take(&mut agent.models.is_choice_unsaved)
        && let Err(error) = Settings::save(host, "model", &settings.model_as_named)
    {
        events.warn(format!("The choice of the model cannot be saved: {error}"));
    }
}
