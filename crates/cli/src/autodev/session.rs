//! A run in a terminal: its progress, its questions and its exit code.

use codeauto_autodev::{self as autodev, Options, Progress, Report, Reporter};
use codeauto_core::{AgentBuilder, CancellationToken};
use tokio::sync::mpsc::unbounded_channel;

use super::view::View;
use crate::drive::drive;
use crate::failure::{Exit, Failure};
use crate::input::{Entry, Input};

/// Shows a run until it ends, and puts its questions to the user.
pub async fn work(
    agents: AgentBuilder,
    options: Options,
    input: &mut Input,
) -> Result<(Report, Exit), Failure> {
    let (sender, mut progress) = unbounded_channel();
    let reporter = Reporter::new(move |progress| drop(sender.send(progress)));
    let interrupt = CancellationToken::new();
    // Closing the terminal does not end the run. What it would show is then lost, and `watch` finds it.
    let _hang_up = codeauto_sys::signals::hang_up();
    let mut view = View::default();
    let on_progress = async |progress| follow(progress, &mut view, input, &interrupt).await;
    let report = drive(
        autodev::run(agents, options, reporter, &interrupt),
        &interrupt,
        &mut progress,
        on_progress,
    )
    .await??;
    let exit = exit_of(&report, &interrupt);
    Ok((report, exit))
}

pub(super) async fn follow(
    progress: Progress,
    view: &mut View,
    input: &mut Input,
    interrupt: &CancellationToken,
) -> Result<(), Failure> {
    match progress {
        // Piped lines were not written for questions that may never come.
        Progress::Ask(ask) if ask.is_needed || input.is_terminal() => {
            view.ask(&ask.question);
            match input.answer(|line| !line.starts_with('/')).await? {
                Entry::Line(answer) => ask.answer(answer),
                Entry::Interrupt => interrupt.cancel(),
                Entry::End => {}
            }
        }
        progress => view.show(progress),
    }
    Ok(())
}

pub fn exit_of(report: &Report, interrupt: &CancellationToken) -> Exit {
    match report.is_success() {
        true => Exit::Done,
        false if interrupt.is_cancelled() => Exit::Interrupted,
        false => Exit::Limit,
    }
}
