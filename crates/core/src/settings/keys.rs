//! The setting `keys`, which has a key for each vendor, and the change from one provider to another.
//!
//! `authToken`, `keyCommand` and `baseUrl` are about whichever provider is chosen. So no other may be chosen
//! while one of them would go along to it.

use std::collections::BTreeMap;

use codeauto_llm::{Preset, Secret};

use super::layers::{Given, Layers, Picker, Source};
use super::{Settings, endpoint};
use crate::base::{Error, Host, config_file};

/// Two presets may be ways to one vendor.
fn is_same_vendor(one: &Preset, other: &Preset) -> bool {
    one.base_url == other.base_url
}

fn names_vendor(name: &str, preset: &Preset) -> bool {
    Preset::named(name).is_some_and(|other| is_same_vendor(preset, other))
}

/// Each with the name of its provider, the strongest first.
fn stored(pick: &Picker<'_>) -> Result<Vec<(String, Given)>, Error> {
    let mut keys = Vec::new();
    for given in pick.given("keys") {
        // The parser's message would quote a key.
        let entries: BTreeMap<String, String> =
            given.parse().map_err(|_| given.error(r#"expected {"PROVIDER": "KEY"}"#))?;
        for (name, key) in entries {
            keys.push((name, Given::new("authToken", &key, given.source.clone())));
        }
    }
    Ok(keys)
}

pub(super) fn stored_for(preset: &Preset, pick: &Picker<'_>) -> Result<Option<Given>, Error> {
    Ok(stored(pick)?.into_iter().find(|(name, _)| names_vendor(name, preset)).map(|(_, key)| key))
}

pub(super) fn all_stored(layers: &Layers) -> Result<Vec<Secret>, Error> {
    Ok(stored(&Picker::new(layers))?.iter().map(|(_, key)| Secret::new(key.text())).collect())
}

/// The provider that the settings choose, apart from any entry of `models`.
pub struct Providers<'a> {
    host: &'a Host,
    layers: &'a Layers,
    pub current: &'static Preset,
}

impl<'a> Providers<'a> {
    pub fn of(settings: &'a Settings, host: &'a Host) -> Result<Self, Error> {
        let layers = &settings.layers;
        Ok(Self { host, layers, current: endpoint::preset(host, &mut Picker::new(layers))? })
    }

    pub fn is_current(&self, preset: &Preset) -> bool {
        is_same_vendor(self.current, preset)
    }

    /// Whether the user has said where the provider is, so that it may serve any vendor's models.
    pub fn has_own_url(&self) -> bool {
        let variable = self.current.base_url_variable.and_then(|name| self.host.variable(name));
        self.layers.strongest("baseUrl").is_some() || variable.is_some()
    }

    /// The setting that would go along to another provider, with its source.
    pub fn obstacle(&self) -> Option<String> {
        let pick = Picker::new(self.layers);
        for key in ["baseUrl", "keyCommand", "authToken"] {
            for given in pick.given(key) {
                if key != "authToken" || !matches!(given.source, Source::User { .. }) {
                    return Some(format!("{key} ({})", given.source));
                }
            }
        }
        None
    }

    /// The variable that has the vendor's key.
    pub fn variable_of(&self, preset: &Preset) -> Option<&'static str> {
        preset.key_variables.iter().copied().find(|name| self.host.variable(name).is_some())
    }

    pub fn has_key(&self, preset: &Preset) -> Result<bool, Error> {
        let is_stored = stored_for(preset, &Picker::new(self.layers))?.is_some();
        let is_given = self.is_current(preset) && self.layers.strongest("authToken").is_some();
        Ok(is_stored || is_given || self.variable_of(preset).is_some())
    }

    /// Saves the vendor's key in the user's file, or with `None` removes it. Returns whether it had one.
    pub fn save_key(&self, preset: &Preset, key: Option<&str>) -> Result<bool, Error> {
        let mut had_one = false;
        config_file::update(&self.host.user_settings(), |root| {
            if self.is_current(preset) {
                had_one =
                    config_file::remove_where(root, |name| name.eq_ignore_ascii_case("authToken"));
            }
            let keys = root.object_value_or_set("keys");
            had_one |= config_file::remove_where(&keys, |name| names_vendor(name, preset));
            if let Some(key) = key {
                config_file::set(&keys, preset.name, key);
            }
        })?;
        Ok(had_one)
    }

    /// Saves the choice. The user's `authToken` stays with the provider that it was for.
    pub fn save_choice(&self, preset: &Preset, model: &str) -> Result<(), Error> {
        if let Some(token) = self.layers.strongest("authToken").filter(|_| !self.is_current(preset))
        {
            self.save_key(self.current, Some(&token.text()))?;
        }
        config_file::update(&self.host.user_settings(), |root| {
            config_file::set(root, "provider", preset.name);
            config_file::set(root, "model", model);
        })
    }

    /// The settings with another provider for the rest of the run. There is no [`obstacle`](Self::obstacle).
    pub(crate) fn switched(&self, preset: &Preset, model: &str) -> Result<Settings, Error> {
        let mut layers = self.layers.clone();
        if let Some(token) = layers.strongest("authToken").map(Given::text) {
            layers.remove("authToken");
            layers.push("keys", serde_json::json!({self.current.name: token}), Source::Chat)?;
        }
        layers.push("provider", preset.name.into(), Source::Chat)?;
        layers.push("model", model.into(), Source::Chat)?;
        Settings::resolve(self.host, layers)
    }
}
