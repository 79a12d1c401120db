//! `codeauto login` and `logout`: the keys of the model vendors.

use std::time::Duration;

use codeauto_core::internal::settings::Providers;
use codeauto_core::{AgentBuilder, Ending};
use codeauto_llm::{PRESETS, Preset};

use crate::failure::{Exit, Failure};
use crate::input::{Entry, Input};
use crate::{console, setup};

/// A local server may first have to load its model.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(180);

pub async fn login(builder: &AgentBuilder, name: Option<&str>) -> Result<Exit, Failure> {
    let host = builder.host()?;
    let (settings, _) = builder.survey()?;
    let providers = Providers::of(&settings, &host)?;
    let mut input = Input::open(&host)?;
    let preset = match name {
        Some(name) => Some(named(name)?),
        None if input.is_terminal() => setup::pick_provider(&mut input).await?,
        None => Some(providers.current),
    };
    let Some(preset) = preset else { return Ok(Exit::Interrupted) };
    let name = preset.name;
    if preset.key_variables.is_empty() {
        return Err(Failure::Usage(format!(
            "{name} takes no key. Use it with codeauto --provider {name}."
        )));
    }
    let Some(key) = read_key(preset, &mut input).await? else {
        return Err(Failure::Usage(
            "no key was given, so nothing was saved. Type it, or pipe it in.".to_owned(),
        ));
    };
    let is_current = providers.is_current(preset);
    let own_model = Some(&*settings.model)
        .filter(|it| is_current && !it.is_empty() && *it == settings.model_as_named);
    // A URL that is set for another provider must not get this key.
    let may_use = is_current || providers.obstacle().is_none();
    let model = own_model.or(preset.default_model).filter(|_| may_use);
    if let Some(model) = model {
        try_model(builder, preset, Some(&key), model).await?;
    }
    providers.save_key(preset, Some(&key))?;
    let state = if model.is_some() { "works, and is saved" } else { "is saved, untried," };
    console::say(&format!("The key for {name} {state} in {}.", host.home.display()))?;
    match model {
        Some(model) if settings.lacks_model() => providers.save_choice(preset, model)?,
        _ if !is_current => console::say(&format!(
            "To use it, pass --provider {name}, or name its model with /model."
        ))?,
        _ => {}
    }
    Ok(Exit::Done)
}

pub fn logout(builder: &AgentBuilder, name: Option<&str>) -> Result<Exit, Failure> {
    let host = builder.host()?;
    let (settings, _) = builder.survey()?;
    let providers = Providers::of(&settings, &host)?;
    let preset = name.map_or(Ok(providers.current), named)?;
    let name = preset.name;
    console::say(&match providers.save_key(preset, None)? {
        true => format!("The key for {name} is removed."),
        false => format!("No key was saved for {name}."),
    })?;
    if let Some(variable) = providers.variable_of(preset) {
        console::say(&format!("{variable} is set, and is still used."))?;
    }
    Ok(Exit::Done)
}

fn named(name: &str) -> Result<&'static Preset, Failure> {
    Preset::named(name).ok_or_else(|| {
        // It may be a key, typed in the wrong place.
        let names = Vec::from_iter(PRESETS.iter().map(|preset| preset.name)).join(", ");
        Failure::Usage(format!("that is no provider. Name one of {names}."))
    })
}

pub async fn read_key(preset: &Preset, input: &mut Input) -> Result<Option<String>, Failure> {
    if input.is_terminal() {
        console::say(&format!("Paste your key for {}. It is not shown.", preset.name))?;
    }
    let Entry::Line(key) = input.secret().await? else { return Ok(None) };
    Ok(Some(key.trim().to_owned()).filter(|key| !key.is_empty()))
}

/// Sends one small request. Without `key`, it has the one that the settings give.
pub async fn try_model(
    builder: &AgentBuilder,
    preset: &Preset,
    key: Option<&str>,
    model: &str,
) -> Result<(), Failure> {
    let builder = builder.clone().setting("provider", preset.name).setting("model", model);
    let agent = builder.setting("authToken", key).setting("maxRetries", 0).build()?;
    match tokio::time::timeout(TRIAL_TIMEOUT, agent.try_model()).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => Err(Failure::Usage(Ending::Failed(error).to_string())),
        Err(_) => Err(Failure::Usage(format!(
            "{model} has not answered in {} s.",
            TRIAL_TIMEOUT.as_secs()
        ))),
    }
}
