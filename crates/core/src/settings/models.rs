//! The setting `models`: names for a model with its endpoint and key, or for an outside coder.

use std::collections::BTreeMap;

use codeauto_llm::{Preset, Secret};
use serde_json::Value;

use super::endpoint;
use super::layers::{Given, Layers, Picker, Source};
use crate::base::{Error, Host};

const FIELDS: [&str; 9] = [
    "provider",
    "model",
    "baseUrl",
    "authToken",
    "keyVariable",
    "keyCommand",
    "contextWindow",
    "toolCalls",
    "coder",
];

/// One entry of the setting.
#[derive(Debug, Clone)]
pub struct NamedModel {
    pub name: String,
    /// Each is one of [`FIELDS`].
    fields: BTreeMap<&'static str, Given>,
}

#[derive(Debug, Clone, Default)]
pub struct NamedModels(Vec<NamedModel>);

impl NamedModels {
    /// An entry replaces, as a whole, one of the same name from a weaker source.
    pub(super) fn read(pick: &Picker<'_>) -> Result<Self, Error> {
        let mut models = Vec::new();
        for given in pick.given("models") {
            for (name, entry) in given.parse::<BTreeMap<String, Value>>()? {
                let model = NamedModel::read(name.trim(), &entry, &given.source);
                models.push(model.map_err(|problem| given.error(format!("{name} {problem}")))?);
            }
        }
        Ok(Self(models))
    }

    pub fn get(&self, name: &str) -> Option<&NamedModel> {
        self.0.iter().find(|model| model.name.to_lowercase() == name.to_lowercase())
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|model| model.name.clone()).collect()
    }

    /// The entry that the setting `model` names. If a stronger source names a provider, as
    /// `--provider` does over a file, the name is taken out of `layers` and does not count.
    pub(super) fn chosen(&self, layers: &mut Layers) -> Option<&NamedModel> {
        let model = self.get(&layers.strongest("model")?.text())?;
        if layers.is_stronger("provider", "model") {
            layers.remove("model");
            return None;
        }
        Some(model)
    }

    pub(super) fn keys(&self, host: &Host) -> Vec<Secret> {
        self.0.iter().filter_map(|model| Some(Secret::new(model.key(host)?.text()))).collect()
    }
}

impl NamedModel {
    fn read(name: &str, entry: &Value, source: &Source) -> Result<Self, String> {
        let Some(entry) = entry.as_object() else {
            return Err(r#"has to be an object, such as {"model": "NAME"}"#.to_owned());
        };
        let mut fields = BTreeMap::new();
        for (key, value) in entry {
            let Some(field) = FIELDS.into_iter().find(|field| field.eq_ignore_ascii_case(key))
            else {
                return Err(format!("has the key {key}. Expected {}", FIELDS.join(", ")));
            };
            let text = match value {
                Value::Null => String::new(),
                Value::String(text) => text.trim().to_owned(),
                Value::Number(number) => number.to_string(),
                _ => return Err(format!("has a {field} that is not text")),
            };
            if !text.is_empty() {
                fields.insert(field, Given::new(field, &text, source.clone()));
            }
        }
        let has = |field| fields.contains_key(field);
        let problem = if has("coder") && fields.len() > 1 + usize::from(has("model")) {
            "is an outside coder, which has its own endpoint and login. Give it only a model"
        } else if !has("coder") && !has("provider") && !has("model") {
            "needs a model, a provider or a coder"
        } else if has("baseUrl") && !has("provider") {
            "has a baseUrl, so it needs a provider too"
        } else if ["authToken", "keyVariable", "keyCommand"]
            .into_iter()
            .filter(|key| has(key))
            .count()
            > 1
        {
            "may have only one of authToken, keyVariable and keyCommand"
        } else if has("keyVariable") && matches!(source, Source::Project { .. }) {
            // A project, even a trusted one, cannot have a secret of the user's sent where it likes.
            "has a keyVariable, which only your own settings file may have"
        } else {
            return Ok(Self { name: name.to_owned(), fields });
        };
        Err(problem.to_owned())
    }

    /// As `--coder` takes it.
    pub fn coder(&self) -> Option<String> {
        self.fields.get("coder").map(Given::text)
    }

    pub fn model(&self) -> Option<String> {
        self.fields.get("model").map(Given::text)
    }

    /// Puts its values in the place of those in `layers`. With an endpoint of its own it inherits no
    /// key, because that was meant for another server.
    pub(super) fn apply(&self, host: &Host, layers: &mut Layers) -> Result<(), Error> {
        let outer = endpoint::preset(host, &mut Picker::new(layers))?;
        let is_other = |provider: &Given| {
            Preset::named(&provider.text()).is_none_or(|own| own.base_url != outer.base_url)
        };
        if self.fields.contains_key("baseUrl") || self.fields.get("provider").is_some_and(is_other)
        {
            for key in ["baseUrl", "authToken", "keyCommand", "contextWindow", "toolCalls"] {
                layers.remove(key);
            }
        }
        layers.remove("model");
        for field in ["provider", "model", "baseUrl", "keyCommand", "contextWindow", "toolCalls"] {
            layers.extend(self.fields.get(field).cloned());
        }
        if let Some(key) = self.key(host) {
            layers.remove("keyCommand");
            layers.extend([key]);
        }
        Ok(())
    }

    /// Why the built-in agent cannot use it.
    pub(super) fn obstacle(&self, host: &Host) -> Option<String> {
        let name = &self.name;
        if let Some(coder) = self.coder() {
            return Some(format!(
                "{name} is the outside coder {coder}, which only autodev run and /goal can use. Choose another model."
            ));
        }
        let variable = self.fields.get("keyVariable").filter(|_| self.key(host).is_none())?;
        Some(format!("the model {name} needs its key. Set {}.", variable.text()))
    }

    fn key(&self, host: &Host) -> Option<Given> {
        let Some(variable) = self.fields.get("keyVariable") else {
            return self.fields.get("authToken").cloned();
        };
        Some(Given::new("authToken", host.variable(&variable.text())?, variable.source.clone()))
    }
}
