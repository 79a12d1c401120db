//! Hooks: the user's own commands, which hear of what the agent does and may have a say in it.
//!
//! [`config`] reads the `hooks` setting, [`answer`] reads what a hook says, and [`tools`] and
//! [`session`] are the points at which the agent asks.

mod answer;
mod session;
mod tools;

use std::io;
use std::process::Output;

use codeauto_sys::process::exchange;
use futures_util::future::join_all;
use serde_json::{Value, json};

use self::answer::Answer;
pub(crate) use self::answer::Leave;
pub(crate) use self::session::HookState;
use crate::agent::Agent;
use crate::base::Event;
use crate::base::text::one_line;
use crate::permissions::Mode;
use crate::settings::{Hook, HookPoint};

impl Agent {
    /// Runs the hooks of `point` that match one of `names`, all at once. `fields` makes a hook's
    /// input from the name that it matched.
    async fn ask_hooks(
        &self,
        point: HookPoint,
        names: &[&str],
        fields: impl Fn(&str) -> Value,
    ) -> Answer {
        let running = self.settings.hooks.matching(point, names).map(|(hook, name)| {
            let input = self.hook_input(point, fields(name));
            async move { (hook, self.run_hook(hook, &input).await) }
        });
        let mut all = Answer::default();
        for (hook, output) in join_all(running).await {
            let problem = output
                .map_err(|error| error.to_string())
                .and_then(|output| all.add(point, &output))
                .err();
            if let Some(problem) = problem {
                let (command, problem) = (one_line(&hook.command, 80), one_line(&problem, 400));
                self.events.warn(format!("The {point} hook `{command}` failed: {problem}"));
            }
        }
        all.messages.drain(..).for_each(|message| self.events.emit(Event::Notice(message)));
        all
    }

    fn hook_input(&self, point: HookPoint, fields: Value) -> String {
        let mode = match self.settings.mode {
            Mode::AcceptEdits => "acceptEdits".to_owned(),
            Mode::Bypass => "bypassPermissions".to_owned(),
            mode => mode.to_string(),
        };
        let mut input = json!({
            "session_id": self.session.id, "transcript_path": self.session.path().to_string_lossy(),
            "cwd": self.host.workspace.to_string_lossy(), "permission_mode": mode,
            "hook_event_name": point.to_string(),
        });
        if let (Some(input), Value::Object(fields)) = (input.as_object_mut(), fields) {
            input.extend(fields);
        }
        format!("{input}\n")
    }

    /// A hook is the user's own program, so it runs outside the sandbox.
    async fn run_hook(&self, hook: &Hook, input: &str) -> io::Result<Output> {
        let workspace = &self.host.workspace;
        let mut command = self.shell().without_sandbox().command(&hook.command, workspace)?;
        command.env("CLAUDE_PROJECT_DIR", workspace).env("CODEAUTO_PROJECT_DIR", workspace);
        exchange(command, input.as_bytes(), hook.timeout).await
    }
}
