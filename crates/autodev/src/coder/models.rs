//! Which model does which job of a run, from the names that the user has given.

use codeauto_core::AgentBuilder;
use codeauto_core::internal::settings::{NamedModel, Settings};

use super::Program;
use crate::error::{Result, refuse};
use crate::state::RunConfig;

/// As a coder's name, this is the built-in agent with the model of the settings.
const BUILT_IN: &str = "codeauto";

#[derive(Clone)]
pub(crate) struct Model {
    /// What the user calls it. Its spending and its usage limit are kept under this name.
    pub(crate) name: String,
    pub(crate) kind: ModelKind,
}

#[derive(Clone, PartialEq)]
pub(crate) enum ModelKind {
    /// With the value for the setting `model`, if that is to change.
    BuiltIn(Option<String>),
    Outside(Program),
}

#[derive(Clone)]
pub(crate) struct Models {
    /// Each rung with its number of attempts. There is at least one.
    pub(crate) ladder: Vec<(Model, u32)>,
    /// The last rung. It drafts a plan, and judges whether the goal is met.
    pub(crate) main: Model,
    /// `None` with `--no-review`.
    pub(crate) reviewer: Option<Model>,
    /// It writes acceptance tests.
    pub(crate) author: Model,
}

impl Models {
    pub(crate) fn of(config: &RunConfig, settings: &Settings) -> Result<Self> {
        let chosen = settings.models.get(&settings.model_as_named);
        let coder = match (&config.coder, chosen.filter(|entry| entry.coder().is_some())) {
            (Some(name), _) => Model::coder(name, settings)?,
            (None, Some(entry)) => Model::of_entry(entry)?,
            (None, None) => Model { name: BUILT_IN.to_owned(), kind: ModelKind::BuiltIn(None) },
        };
        let mut ladder = Vec::new();
        for rung in config.ladder_in_force().rungs() {
            ladder.push((Model::named(&rung.name, &coder, settings)?, rung.attempts));
        }
        if ladder.is_empty() {
            ladder.push((coder.clone(), 1));
        }
        let main = ladder.last().map_or(&coder, |(model, _)| model).clone();
        let named_or_main = |name: &str| match name {
            "" => Ok(main.clone()),
            name => Model::named(name, &coder, settings),
        };
        let reviewer = named_or_main(config.review.as_deref().unwrap_or_default())?;
        Ok(Self {
            reviewer: (!config.skips_review).then_some(reviewer),
            author: named_or_main(config.acceptance.as_deref().unwrap_or_default())?,
            ladder,
            main,
        })
    }

    /// Each once.
    pub(crate) fn all(&self) -> Vec<&Model> {
        let mut all: Vec<&Model> = Vec::new();
        let rungs = self.ladder.iter().map(|(model, _)| model);
        for model in rungs.chain(&self.reviewer).chain([&self.author]) {
            if all.iter().all(|other| other.kind != model.kind) {
                all.push(model);
            }
        }
        all
    }
}

impl Model {
    /// An entry of the setting `models` comes first, then a coder's name. Any other is a model of
    /// the run's `coder`.
    fn named(name: &str, coder: &Self, settings: &Settings) -> Result<Self> {
        if let Some(model) = Self::find(name, settings)? {
            return Ok(model);
        }
        let kind = match &coder.kind {
            ModelKind::BuiltIn(_) => ModelKind::BuiltIn(Some(name.to_owned())),
            ModelKind::Outside(program) => ModelKind::Outside(program.with_model(name)?),
        };
        Ok(Self { name: name.to_owned(), kind })
    }

    fn coder(name: &str, settings: &Settings) -> Result<Self> {
        Self::find(name, settings)?.map_or_else(|| unknown_coder(name), Ok)
    }

    fn find(name: &str, settings: &Settings) -> Result<Option<Self>> {
        let kind = match (settings.models.get(name), Program::named(name)?) {
            (Some(entry), _) => return Self::of_entry(entry).map(Some),
            (None, Some(program)) => ModelKind::Outside(program),
            (None, None) if name.eq_ignore_ascii_case(BUILT_IN) => ModelKind::BuiltIn(None),
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { name: name.to_owned(), kind }))
    }

    fn of_entry(entry: &NamedModel) -> Result<Self> {
        let name = entry.name.clone();
        let Some(coder) = entry.coder() else {
            return Ok(Self { kind: ModelKind::BuiltIn(Some(name.clone())), name });
        };
        let Some(mut program) = Program::named(&coder)? else { return unknown_coder(&coder) };
        if let Some(model) = entry.model() {
            program = program.with_model(&model)?;
        }
        Ok(Self { name, kind: ModelKind::Outside(program) })
    }

    /// `builder` with this model, if it is one of the built-in agent's.
    pub(crate) fn apply(&self, builder: AgentBuilder) -> AgentBuilder {
        match &self.kind {
            ModelKind::BuiltIn(Some(model)) => builder.setting("model", model.as_str()),
            _ => builder,
        }
    }
}

fn unknown_coder<T>(name: &str) -> Result<T> {
    refuse(format!(
        "there is no coder called {name}. Use claude, codex, gemini, opencode, acp:COMMAND or cmd:COMMAND."
    ))
}
