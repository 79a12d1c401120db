//! What the user has already: a key, a local server, or another coding agent.

use std::fmt::{self, Display, Formatter};
use std::process::Command;
use std::time::Duration;

use codeauto_core::AgentBuilder;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::settings::Providers;
use codeauto_core::internal::text::count;
use codeauto_llm::{PRESETS, Preset};
use codeauto_sys::process::{exchange, find_program};
use futures_util::future::{join, join_all};

use crate::failure::Failure;

const PATIENCE: Duration = Duration::from_secs(3);
/// Each with the arguments that make it exit 0 if it is logged in.
const CODERS: [(&str, [&str; 2]); 2] =
    [("claude", ["auth", "status"]), ("codex", ["login", "status"])];

#[derive(Clone)]
pub(super) enum Found {
    Provider { preset: &'static Preset, why: String, models: Vec<String> },
    Coder(&'static str),
}

impl Display for Found {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Provider { preset, why, .. } => write!(f, "{}, {why}", preset.name),
            Self::Coder(name) => write!(f, "{name}, which is logged in, as the coder of autodev"),
        }
    }
}

pub(super) async fn look_around(
    builder: &AgentBuilder,
    host: &Host,
    providers: &Providers<'_>,
) -> Result<Vec<Found>, Failure> {
    let mut found = Vec::new();
    if providers.obstacle().is_some() {
        return Ok(found);
    }
    for preset in PRESETS {
        if providers.has_key(preset)? {
            let why = match providers.variable_of(preset) {
                Some(name) => format!("with the key in {name}"),
                None => "with the key that is saved".to_owned(),
            };
            found.push(Found::Provider { preset, why, models: Vec::new() });
        }
    }
    let local = PRESETS.iter().filter(|preset| preset.base_url.starts_with("http://"));
    let servers = join_all(local.map(|preset| running(builder, preset)));
    let coders = join_all(CODERS.map(|(name, arguments)| logged_in(host, name, arguments)));
    let (servers, coders) = join(servers, coders).await;
    found.extend(servers.into_iter().chain(coders).flatten());
    Ok(found)
}

async fn running(builder: &AgentBuilder, preset: &'static Preset) -> Option<Found> {
    let agent =
        builder.clone().setting("provider", preset.name).setting("model", "any").build().ok()?;
    let models = tokio::time::timeout(PATIENCE, agent.list_models()).await.ok()?.ok()?;
    let why = format!("which runs here with {}", count(models.len(), "model"));
    Some(Found::Provider { preset, why, models })
}

async fn logged_in(host: &Host, name: &'static str, arguments: [&str; 2]) -> Option<Found> {
    let mut command = Command::new(find_program(name, host.variable("PATH")?.as_ref())?);
    // In the project it would read settings that the user has not trusted.
    command.args(arguments).env_clear().envs(&host.variables).current_dir(host.user_home.as_ref()?);
    exchange(command, b"", PATIENCE).await.ok()?.status.success().then_some(Found::Coder(name))
}
