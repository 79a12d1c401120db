//! The commands that go on after their call. They end when the agent does.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use codeauto_sys::lock;
use tokio::sync::Notify;

use super::task::Task;
use crate::base::Events;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A program that has printed nothing for this long is taken to wait for input.
const QUIET_TIME: Duration = Duration::from_millis(700);
/// One that has only echoed what was typed is probably still at work on it.
const QUIET_TIME_AFTER_ECHO: Duration = Duration::from_secs(10);
const MAX_LAST_OUTPUT_BYTES: usize = 4_000;

#[derive(Clone, Default)]
pub struct Tasks(Arc<Shared>);

#[derive(Default)]
struct Shared {
    all: Mutex<Vec<Task>>,
    sent_to_background: Notify,
    user_has_spoken: Notify,
}

/// What ends a wait, besides the end of the task.
pub(crate) enum Until<'a> {
    End,
    Text(&'a str),
    Quiet { typed: &'a str },
}

impl Tasks {
    /// The user is told when it ends, unless a call is about to show that.
    pub(crate) fn add(&self, task: Task, events: &Events) {
        let id = task.id.clone();
        lock(&self.0.all).push(task);
        let shared = Arc::downgrade(&self.0);
        let events = events.clone();
        tokio::spawn(async move {
            let look = |see: fn(&mut Task) -> Option<String>| {
                Self(shared.upgrade()?).with(&id, see).ok()?
            };
            while look(|task| task.is_running().then(String::new)).is_some() {
                tokio::time::sleep(POLL_INTERVAL * 4).await;
            }
            tokio::time::sleep(POLL_INTERVAL * 2).await;
            if let Some(summary) = look(|task| task.has_ended_unseen().then(|| task.summary())) {
                events.notify(format!("Background task {summary}"));
            }
        });
    }

    /// `id` may be the start of one. Where several fit, it means the only one of them that runs.
    pub(crate) fn with<T>(&self, id: &str, act: impl FnOnce(&mut Task) -> T) -> Result<T, String> {
        let mut all = lock(&self.0.all);
        let mut meant = Vec::from_iter(all.iter_mut().filter(|task| task.id.starts_with(id)));
        if meant.len() > 1 {
            meant.retain_mut(|task| task.is_running());
        }
        match &mut meant[..] {
            [task] => Ok(act(task)),
            _ => Err(format!("No task has the id \"{id}\".")),
        }
    }

    /// Answers a line that lists the tasks or ends one. It needs no agent, so it works during a turn.
    pub fn answer(&self, line: &str) -> Option<Result<String, String>> {
        let line = line.to_lowercase();
        let stop = |task: &mut Task| {
            task.cancel();
            task.summary()
        };
        match Vec::from_iter(line.split_whitespace())[..] {
            ["/tasks"] | ["/tasks", "list"] => Some(Ok(self.listing())),
            ["/tasks", "stop" | "kill" | "cancel", ref id @ ..] => {
                Some(self.with(&id.concat(), stop))
            }
            _ => None,
        }
    }

    pub(crate) fn listing(&self) -> String {
        let lines = Vec::from_iter(lock(&self.0.all).iter_mut().map(Task::summary));
        if lines.is_empty() { "(no background tasks)".to_owned() } else { lines.join("\n") }
    }

    pub fn count_running(&self) -> usize {
        lock(&self.0.all).iter_mut().map(Task::is_running).filter(|runs| *runs).count()
    }

    /// Lets the turn go on without the command that it is waiting for.
    pub fn send_to_background(&self) {
        self.0.sent_to_background.notify_waiters();
    }

    /// The model is to hear the user's words without first waiting for a task.
    pub fn end_waits(&self) {
        self.0.user_has_spoken.notify_waiters();
    }

    pub(crate) async fn sent_to_background(&self) {
        self.0.sent_to_background.notified().await;
    }

    /// `id` is that of a task that exists.
    pub(crate) async fn wait(&self, id: &str, until: Until<'_>, limit: Duration) {
        let polling = async {
            let mut length = 0;
            let mut last_output = Instant::now();
            let mut is_over = |task: &mut Task| {
                if std::mem::replace(&mut length, task.output.length()) != length {
                    last_output = Instant::now();
                }
                let is_met = match until {
                    Until::End => false,
                    Until::Text(text) => task.unshown_output().contains(text),
                    Until::Quiet { typed } => {
                        let is_echo = !typed.is_empty() && task.unshown_output().trim() == typed;
                        let quiet_time = if is_echo { QUIET_TIME_AFTER_ECHO } else { QUIET_TIME };
                        length > 0 && last_output.elapsed() > quiet_time
                    }
                };
                is_met || !task.is_running()
            };
            while self.with(id, &mut is_over) == Ok(false) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            _ = tokio::time::timeout(limit, polling) => {}
            () = self.sent_to_background() => {}
            () = self.0.user_has_spoken.notified() => {}
        }
    }

    /// A note for the model on each task that has ended since it last heard of it.
    pub(crate) fn take_endings(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for task in lock(&self.0.all).iter_mut() {
            if !task.is_reported && !task.is_running() {
                task.is_reported = true;
                let output = task.output.text();
                let last = &output[output
                    .ceil_char_boundary(output.len().saturating_sub(MAX_LAST_OUTPUT_BYTES))..];
                notes.push(format!(
                    "Background task {}\nIts last output is data:\n{last}",
                    task.summary()
                ));
            }
        }
        notes
    }

    pub(crate) fn end_all(&self) {
        lock(&self.0.all).clear();
    }
}

impl std::fmt::Debug for Tasks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.listing())
    }
}
