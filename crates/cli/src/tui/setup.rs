//! The first run: provider, key and model.

use codeauto_core::AgentBuilder;
use codeauto_core::internal::settings::Settings;
use codeauto_llm::{PRESETS, Preset, models_like};

use super::dialog::Picker;
use super::screen::{Closed, Screen};
use crate::failure::Failure;
use crate::render::style;

/// Saves the user's choices. Returns false if they made none.
pub(super) async fn choose_model(
    screen: &mut Screen,
    builder: &AgentBuilder,
) -> Result<bool, Failure> {
    let host = builder.host()?;
    let home = host.home.display();
    let welcome = format!(
        "Welcome. No model is set up yet. Your answers are saved in {home}, for you alone to read."
    );
    screen.app.show_remark(&welcome, style::FAINT);
    let answers = match ask(screen).await {
        Ok(Some(answers)) => answers,
        Ok(None) | Err(Closed::ByUser | Closed::BySignal) => return Ok(false),
        Err(Closed::Broken(error)) => return Err(error.into()),
    };
    for (key, value) in answers {
        Settings::save(&host, key, &value)?;
    }
    Ok(true)
}

async fn ask(screen: &mut Screen) -> Result<Option<Vec<(&'static str, String)>>, Closed> {
    let names = PRESETS.iter().map(|preset| preset.name.to_owned()).collect();
    let provider = screen.pick("Provider", names, false).await?;
    let Some(preset) = provider.as_deref().and_then(Preset::named) else { return Ok(None) };
    let mut answers = vec![("provider", preset.name.to_owned())];
    if !preset.key_variables.is_empty() {
        let mut picker = Picker::new("API key", Vec::new(), true);
        picker.is_secret = true;
        let Some(key) = screen.ask(picker).await? else { return Ok(None) };
        answers.push(("authToken", key));
    }
    let models = preset.default_model.map(models_like).unwrap_or_default();
    let model = screen.pick("Model; or type any name", models, true).await?;
    Ok(model.map(|model| [answers, vec![("model", model)]].concat()))
}
