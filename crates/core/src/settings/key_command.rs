//! The setting `keyCommand`: a command that prints a key which expires.

use std::fmt;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use codeauto_llm::{ErrorKind, ProviderError, Secret, TokenSource};
use codeauto_sys::process::{exchange, shell};
use tokio::sync::Mutex;

use crate::base::Host;
use crate::base::text::one_line;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Well below the hour that such keys usually last.
const MAX_AGE: Duration = Duration::from_secs(300);

pub(super) struct KeyCommand {
    script: String,
    host: Host,
    last: Mutex<Option<(Secret, SystemTime)>>,
}

impl KeyCommand {
    pub(super) fn new(script: String, host: &Host) -> Self {
        Self { script, host: host.clone(), last: Mutex::default() }
    }

    /// It is the user's own program, so it runs outside the sandbox, and not where a model has written.
    async fn run(&self) -> Result<Secret, String> {
        let mut command = shell(&self.script);
        let folder = self.host.user_home.as_ref().unwrap_or(&self.host.project);
        command.env_clear().envs(&self.host.variables).current_dir(folder);
        let output = exchange(command, b"", TIMEOUT).await.map_err(|error| error.to_string())?;
        let key = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() {
            let cause = one_line(&String::from_utf8_lossy(&output.stderr), 400);
            return Err(format!("{}. {cause}", output.status));
        }
        match Vec::from_iter(key.split_whitespace())[..] {
            [key] => Ok(Secret::new(key)),
            _ => Err("it has to print the key, and nothing else".to_owned()),
        }
    }
}

#[async_trait]
impl TokenSource for KeyCommand {
    async fn token(&self, refused: Option<&Secret>) -> Result<Secret, ProviderError> {
        let mut last = self.last.lock().await;
        if let Some((key, made)) = &*last
            && Some(key) != refused
            && made.elapsed().is_ok_and(|age| age < MAX_AGE)
        {
            return Ok(key.clone());
        }
        let key = self.run().await.map_err(|problem| {
            ProviderError::new(ErrorKind::Auth, format!("keyCommand gave no key: {problem}"))
        })?;
        *last = Some((key.clone(), SystemTime::now()));
        Ok(key)
    }
}

impl fmt::Debug for KeyCommand {
    /// Leaves out the command and the environment, which may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeyCommand")
    }
}
