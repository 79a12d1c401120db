//! A model's row of the catalogue, with what the settings change in it.

use std::collections::BTreeMap;

use codeauto_llm::{Effort, ModelFacts, Price};
use serde::Deserialize;

use super::layers::Picker;
use crate::base::Error;

/// An entry of the setting `catalog`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Row {
    /// The model whose row this starts from.
    like: Option<String>,
    context_window: Option<u64>,
    max_output_tokens: Option<u32>,
    vision: Option<bool>,
    thinking_levels: Option<Vec<String>>,
}

pub(super) fn resolve(model: &str, pick: &mut Picker<'_>) -> Result<ModelFacts, Error> {
    let mut facts = ModelFacts::of(model);
    for given in pick.given("catalog").into_iter().rev() {
        if let Some(row) = entry_for(model, given.parse()?) {
            facts = changed(facts, row).map_err(|problem| given.error(problem))?;
        }
    }
    for prices in pick.all::<BTreeMap<String, Price>>("prices")? {
        if let Some(price) = entry_for(model, prices) {
            (facts.price, facts.long_prices) = (Some(price), &[]);
        }
    }
    facts.context_window = pick.positive("contextWindow", facts.context_window)?;
    Ok(facts)
}

fn entry_for<T>(model: &str, entries: BTreeMap<String, T>) -> Option<T> {
    entries.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(model)).map(|(_, entry)| entry)
}

fn changed(mut facts: ModelFacts, row: Row) -> Result<ModelFacts, String> {
    if let Some(like) = row.like {
        facts = ModelFacts::of(&like);
        if facts.price.is_none() {
            return Err(format!("like names {like}, which is not in the built-in catalogue"));
        }
    }
    facts.context_window =
        row.context_window.filter(|size| *size > 0).unwrap_or(facts.context_window);
    facts.max_output_tokens =
        row.max_output_tokens.filter(|size| *size > 0).or(facts.max_output_tokens);
    facts.sees_images = row.vision.unwrap_or(facts.sees_images);
    if let Some(names) = row.thinking_levels {
        let level =
            |name: &String| name.parse().map_err(|_| format!("{name} is no level of thinking"));
        facts.set_levels(&names.iter().map(level).collect::<Result<Vec<Effort>, _>>()?);
    }
    Ok(facts)
}
