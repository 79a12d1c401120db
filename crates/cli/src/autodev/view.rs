//! A run's progress on stderr: a bar on a terminal, and a line for each phase elsewhere.

use std::time::Duration;

use codeauto_autodev::{Progress, RunView, Tone};
use codeauto_core::Spend;
use codeauto_core::internal::text::one_line;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console;
use crate::render::{Span, describe_call, note_style};

#[derive(Default)]
pub(super) struct View {
    /// There is none from a question until the next phase, because it would be drawn over the answer.
    bar: Option<ProgressBar>,
    run: RunView,
    spend: Spend,
    activity: String,
    /// Each tool call gets a line, and not only a place in the bar.
    lists_calls: bool,
}

impl View {
    pub(super) fn listing_calls() -> Self {
        Self { lists_calls: true, ..Self::default() }
    }

    pub(super) fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Note(note, tone) => self.note(&note, tone),
            Progress::Warning(warning) => self.aside(|| console::warn(&warning)),
            Progress::View(run) => self.move_to(*run),
            Progress::Spend(spend) => self.spend = spend,
            Progress::Calling(call) => {
                self.activity = format!("{} {}", call.name, describe_call(&call));
                if self.lists_calls {
                    self.note(&format!("  {}", one_line(&self.activity, 200)), Tone::Plain);
                }
            }
            // An install or a first build takes minutes, and this shows that it moves.
            Progress::Output(tail) => {
                self.activity = tail.trim_end().lines().last().unwrap_or_default().to_owned();
            }
            Progress::Ask(_) => return,
        }
        if let Some(bar) = &self.bar {
            bar.set_prefix(format!("{} · {}", self.run.live_phase, self.spend));
            bar.set_message(console::harmless(&one_line(
                &format!("{} {}", self.run.live_item, self.activity),
                200,
            )));
        }
    }

    pub(super) fn ask(&mut self, question: &str) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        self.note(question, Tone::Plain);
    }

    fn note(&self, note: &str, tone: Tone) {
        self.aside(|| console::remark(&[Span::new(format!("{note}\n"), note_style(tone))]));
    }

    fn move_to(&mut self, run: RunView) {
        let bar = self.bar.get_or_insert_with(|| {
            let look = ProgressStyle::with_template(
                "{spinner:.cyan} {bar:16.green/dim} {pos}/{len} {prefix} {wide_msg:.dim}",
            );
            let bar = ProgressBar::new(0)
                .with_style(look.unwrap_or_else(|_| ProgressStyle::default_bar()))
                .with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        bar.set_length(run.total as u64);
        bar.set_position(run.done as u64);
        let gist = |run: &RunView| (run.done, run.live_phase.clone(), run.live_item.clone());
        if bar.is_hidden() && gist(&run) != gist(&self.run) {
            let RunView { done, total, live_phase, live_item, spend, .. } = &run;
            self.note(
                format!("[{done}/{total}] {live_phase} ({spend}) {live_item}").trim_end(),
                Tone::Plain,
            );
        }
        self.spend = run.spend;
        self.activity.clear();
        self.run = run;
    }

    fn aside(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}
