//! The settings in force: every layer resolved into one typed value.

mod claude;
mod endpoint;
mod facts;
mod hooks;
mod key_command;
mod keys;
mod layers;
mod models;
mod warnings;

use std::collections::BTreeMap;
use std::time::Duration;

use codeauto_llm::{Auth, Deadlines, Effort, Endpoint, ModelFacts, Secret};
use codeauto_sys::fs::resolve;
use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

pub(crate) use self::hooks::{Hook, HookConfig, HookPoint, Program};
pub use self::keys::Providers;
pub use self::layers::{FileReport, KEYS, unknown_keys};
use self::layers::{Layers, Picker, Source};
pub use self::models::{NamedModel, NamedModels};
pub(crate) use self::warnings::warn_of_unused;
use crate::base::{Error, Host, HostRule, config_file};
use crate::permissions::{Mode, Rules};

const MIN_TIMEOUT_SECONDS: u64 = 30;
pub(crate) const USUAL_MAX_STEPS: u32 = 128;

/// The `sandbox` setting.
#[derive(Debug, Clone, Copy, PartialEq, Default, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum SandboxChoice {
    /// The strongest that works here.
    #[default]
    #[strum(to_string = "auto", serialize = "true")]
    Auto,
    Bubblewrap,
    Landlock,
    Seatbelt,
    #[strum(to_string = "off", serialize = "false")]
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Ui {
    #[default]
    Repl,
    Tui,
}

/// How a model is given its tools, and calls them.
#[derive(Debug, Clone, Copy, PartialEq, Default, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum ToolCalls {
    /// Native, unless the server says that it drops tools.
    #[default]
    Auto,
    Native,
    Text,
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// As its provider knows it.
    pub model: String,
    /// As the user gave it, which may be one of `models`.
    pub model_as_named: String,
    pub models: NamedModels,
    /// For subagents.
    pub task_model: Option<String>,
    pub fallback_model: Option<String>,
    /// Where the model is, or else what is missing to reach it.
    pub(crate) endpoint: Result<Endpoint, String>,
    /// The catalogue's facts, with the settings' overrides.
    pub facts: ModelFacts,
    pub(crate) max_output_tokens: u32,
    pub(crate) max_retries: u32,
    pub max_steps: u32,
    pub(crate) deadlines: Deadlines,
    pub(crate) tool_calls: ToolCalls,
    pub(crate) effort: Effort,
    pub(crate) strip_thinking: bool,
    pub(crate) reflection: bool,
    pub(crate) checkpoints: bool,
    /// For the subjects of autodev's commits.
    pub commit_format: Option<String>,
    /// Flags for `autodev run`, without their dashes.
    pub autodev: BTreeMap<String, Value>,
    pub(crate) ui: Ui,
    pub mode: Mode,
    pub(crate) rules: Rules,
    pub(crate) sandbox: SandboxChoice,
    pub(crate) sandbox_writable: Vec<String>,
    pub(crate) sandbox_hosts: Vec<HostRule>,
    pub(crate) sandbox_variables: Vec<String>,
    /// Whether the project is.
    pub(crate) is_trusted: bool,
    pub(crate) network: bool,
    pub(crate) hooks: HookConfig,
    pub(crate) appended_prompt: String,
    /// Each key with its value and where that came from. Secrets are masked.
    pub(crate) report: Vec<(String, String)>,
    stored_keys: Vec<Secret>,
    layers: Layers,
}

impl Settings {
    /// Reads all layers. `flags` pairs keys with values; `trusted` is about the project.
    pub(crate) fn load(
        host: &Host,
        flags: &[(String, Value)],
        trusted: bool,
    ) -> Result<Self, Error> {
        Self::resolve(host, Layers::load(host, flags, trusted)?)
    }

    /// These settings with one value changed for the rest of the run.
    pub(crate) fn with(&self, host: &Host, key: &str, value: Value) -> Result<Self, Error> {
        let mut layers = self.layers.clone();
        layers.push(key, value, Source::Chat)?;
        Self::resolve(host, layers)
    }

    /// Writes one value to the user's settings file, and nothing else.
    pub fn save(host: &Host, key: &str, value: &str) -> Result<(), Error> {
        config_file::update(&host.user_settings(), |root| config_file::set(root, key, value))
    }

    /// The same for a flag of `autodev run`.
    pub fn save_for_autodev(host: &Host, flag: &str, value: &str) -> Result<(), Error> {
        config_file::update(&host.user_settings(), |root| {
            config_file::set(&root.object_value_or_set("autodev"), flag, value)
        })
    }

    /// The provider that `/model` has switched to, if it has.
    pub fn provider_of_session(&self) -> Option<String> {
        self.layers
            .strongest("provider")
            .filter(|given| given.source == Source::Chat)
            .map(|given| given.text())
    }

    /// The files that these settings come from, the weakest first.
    pub fn files(&self) -> &[FileReport] {
        &self.layers.files
    }

    pub fn has_hooks(&self) -> bool {
        !self.hooks.is_empty()
    }

    pub fn describe_hooks(&self) -> Vec<String> {
        self.hooks.describe()
    }

    /// Those of all the models that the settings describe.
    pub(crate) fn keys(&self, host: &Host) -> Vec<Secret> {
        let in_use = match &self.endpoint {
            Ok(Endpoint { auth: Auth::Key(key) | Auth::Token(key), .. }) => Some(key.clone()),
            _ => None,
        };
        in_use.into_iter().chain(self.models.keys(host)).chain(self.stored_keys.clone()).collect()
    }

    /// Whether the user has deny rules or hooks, which hold only for our own tools.
    pub fn guards_tools(&self) -> bool {
        !self.rules.deny.is_empty() || !self.rules.ask.is_empty() || self.has_hooks()
    }

    /// Whether a key, a URL or a model's name is missing, and no entry of `models` is chosen.
    pub fn lacks_model(&self) -> bool {
        self.endpoint.is_err() && !self.is_mock() && self.models.get(&self.model_as_named).is_none()
    }

    pub fn is_mock(&self) -> bool {
        self.model.eq_ignore_ascii_case("mock")
    }

    fn resolve(host: &Host, layers: Layers) -> Result<Self, Error> {
        let (models, mut in_force) = (NamedModels::read(&Picker::new(&layers))?, layers.clone());
        let named = models.chosen(&mut in_force);
        if let Some(named) = named {
            named.apply(host, &mut in_force)?;
        }
        let mut pick = Picker::new(&in_force);
        let (model, mut endpoint) = endpoint::resolve(host, &mut pick)?;
        if let Some(obstacle) = named.and_then(|named| named.obstacle(host)) {
            endpoint = Err(obstacle);
        }
        let facts = facts::resolve(&model, &mut pick)?;
        let endpoint = endpoint.map(|endpoint| Endpoint { facts, ..endpoint });
        let model_timeout = pick.positive("modelTimeoutSeconds", 600u32)?;
        let deadlines = Deadlines {
            no_content: Duration::from_secs(u64::from(model_timeout).max(MIN_TIMEOUT_SECONDS)),
            silence: Duration::from_secs(pick.positive("streamIdleSeconds", 300u32)?.into()),
        };
        let mut rules = pick.merged("permissions", Rules::extend)?;
        let folders = pick.all::<Vec<String>>("additionalDirectories")?.concat();
        rules.folders =
            folders.iter().filter_map(|folder| resolve(&host.absolute(folder)).ok()).collect();
        let sandbox_writable = [pick.list::<String>("sandboxWritable")?, folders].concat();
        let listed = pick.list::<String>("sandboxReadable")?;
        rules.readable =
            listed.iter().chain(&sandbox_writable).map(|path| host.absolute(path)).collect();
        Ok(Self {
            max_output_tokens: pick.positive("maxOutputTokens", facts.usual_output_tokens())?,
            max_retries: pick.number("maxRetries", 0, 4)?,
            max_steps: pick.positive("maxSteps", USUAL_MAX_STEPS)?,
            tool_calls: pick.choice("toolCalls")?,
            effort: pick.choice("thinking")?,
            strip_thinking: pick.switch("stripThinking", false)?,
            reflection: pick.switch("reflection", true)?,
            checkpoints: pick.switch("checkpoints", true)?,
            ui: pick.choice("ui")?,
            mode: pick.choice("permissionMode")?,
            rules,
            sandbox: pick.choice("sandbox")?,
            sandbox_writable,
            sandbox_hosts: pick.list("sandboxHosts")?,
            sandbox_variables: pick.list("sandboxVariables")?,
            is_trusted: layers.is_trusted,
            network: pick.switch("network", true)?,
            hooks: HookConfig::read(&pick)?,
            appended_prompt: pick.all::<String>("appendSystemPrompt")?.join("\n\n"),
            commit_format: pick.text("commitFormat"),
            autodev: (pick.all::<BTreeMap<String, Value>>("autodev")?.into_iter().flatten())
                .map(|(key, value)| (layers::flag_name(&key), value))
                .collect(),
            task_model: pick.text("taskModel"),
            fallback_model: pick.text("fallbackModel"),
            report: pick.into_report(),
            model_as_named: named.map_or(&model, |named| &named.name).clone(),
            stored_keys: keys::all_stored(&layers)?,
            model,
            models,
            endpoint,
            facts,
            deadlines,
            layers,
        })
    }
}
