//! The first start: finds out which model to use, tries it, and saves the choice.

mod found;

use codeauto_core::AgentBuilder;
use codeauto_core::internal::settings::{Providers, Settings};
use codeauto_llm::{PRESETS, Preset, models_like};

use self::found::Found;
use crate::failure::Failure;
use crate::input::{Entry, Input};
use crate::{console, login};

const MAX_LISTED_MODELS: usize = 12;
const OTHER_PROVIDER: &str = "a provider that I name";

/// Does nothing if there is a model, or no terminal to ask at.
pub async fn ensure_model(builder: &AgentBuilder) -> Result<(), Failure> {
    let host = builder.host()?;
    let (settings, _) = builder.survey()?;
    let mut input = Input::open(&host)?;
    if !settings.lacks_model() || !input.is_terminal() {
        return Ok(());
    }
    console::say("Welcome. No model is set up yet. Ctrl+C leaves.")?;
    let providers = Providers::of(&settings, &host)?;
    let mut found = found::look_around(builder, &host, &providers).await?;
    loop {
        let choice = match choose(&found, &providers, &mut input).await? {
            Some(Choice::Found(index)) => found[index].clone(),
            Some(Choice::Named(preset)) => {
                Found::Provider { preset, why: String::new(), models: Vec::new() }
            }
            None => return Ok(()),
        };
        match choice {
            Found::Coder(name) => {
                Settings::save_for_autodev(&host, "coder", name)?;
                console::say(&format!(
                    "codeauto autodev run will use {name}. The chat needs a model too."
                ))?;
                found.retain(|it| !matches!(it, Found::Coder(_)));
            }
            Found::Provider { preset, models, .. } => {
                match try_out(builder, &providers, preset, models, &mut input).await {
                    Ok(Some(model)) => {
                        let home = host.home.display();
                        return Ok(console::say(&format!(
                            "{model} answers. That is saved in {home}.\n"
                        ))?);
                    }
                    Ok(None) => return Ok(()),
                    Err(problem @ (Failure::Usage(_) | Failure::Setup(_))) => {
                        console::error(&format!("{problem}\nNothing was saved."));
                    }
                    Err(other) => return Err(other),
                }
            }
        }
    }
}

enum Choice {
    Found(usize),
    Named(&'static Preset),
}

async fn choose(
    found: &[Found],
    providers: &Providers<'_>,
    input: &mut Input,
) -> Result<Option<Choice>, Failure> {
    if providers.obstacle().is_some() {
        return Ok(Some(Choice::Named(providers.current)));
    }
    if !found.is_empty() {
        let mut rows = Vec::from_iter(found.iter().map(Found::to_string));
        rows.push(OTHER_PROVIDER.to_owned());
        let Some(answer) = pick("What should codeauto use?", &rows, input).await? else {
            return Ok(None);
        };
        if let Some(index) = rows[..found.len()].iter().position(|row| *row == answer) {
            return Ok(Some(Choice::Found(index)));
        }
        if let Some(preset) = Preset::named(&answer) {
            return Ok(Some(Choice::Named(preset)));
        }
    }
    Ok(pick_provider(input).await?.map(Choice::Named))
}

pub async fn pick_provider(input: &mut Input) -> Result<Option<&'static Preset>, Failure> {
    let names = Vec::from_iter(PRESETS.iter().map(|preset| preset.name.to_owned()));
    while let Some(answer) = pick("Which provider?", &names, input).await? {
        match Preset::named(&answer) {
            Some(preset) => return Ok(Some(preset)),
            None => console::error(&format!("there is no provider called {answer}.")),
        }
    }
    Ok(None)
}

/// Returns the model, which is saved with its key once it has answered. `None` if the user leaves.
async fn try_out(
    builder: &AgentBuilder,
    providers: &Providers<'_>,
    preset: &'static Preset,
    mut models: Vec<String>,
    input: &mut Input,
) -> Result<Option<String>, Failure> {
    let mut key = None;
    if !preset.key_variables.is_empty() && !providers.has_key(preset)? {
        key = login::read_key(preset, input).await?;
        if key.is_none() {
            return Ok(None);
        }
    }
    if models.is_empty() {
        models = preset.default_model.map(models_like).unwrap_or_default();
    }
    models.truncate(MAX_LISTED_MODELS);
    let Some(model) = pick("Which model?", &models, input).await? else { return Ok(None) };
    login::try_model(builder, preset, key.as_deref(), &model).await?;
    if key.is_some() {
        providers.save_key(preset, key.as_deref())?;
    }
    providers.save_choice(preset, &model)?;
    Ok(Some(model))
}

/// The row that the user gives by its number, or the first for an empty line, or else what they have typed.
async fn pick(
    question: &str,
    rows: &[String],
    input: &mut Input,
) -> Result<Option<String>, Failure> {
    let mut text = question.to_owned();
    if !rows.is_empty() {
        text.push_str(" Give a number or a name. Enter takes the first.");
    }
    for (index, row) in rows.iter().enumerate() {
        text.push_str(&format!("\n{:3}. {row}", index + 1));
    }
    loop {
        console::say(&text)?;
        let Entry::Line(answer) = input.answer(|_| true).await? else { return Ok(None) };
        let number = if answer.is_empty() { Ok(1) } else { answer.parse::<usize>() };
        match number.map(|number| rows.get(number.wrapping_sub(1))) {
            Ok(Some(row)) => return Ok(Some(row.clone())),
            Ok(None) => {}
            Err(_) => return Ok(Some(answer)),
        }
    }
}
