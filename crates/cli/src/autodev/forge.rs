//! The commands that call GitHub or GitLab.

use std::sync::Mutex;

use codeauto_autodev::{self as autodev, Error, Options, Reporter};
use codeauto_core::CancellationToken;
use codeauto_core::internal::host::Host;
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;

use super::args;
use super::output::{print, printing};
use super::session::work;
use super::view::View;
use crate::args::AgentFlags;
use crate::console;
use crate::drive::drive;
use crate::failure::{Exit, Failure};
use crate::input::Input;

/// `run --pr` and `run --label`.
pub(super) async fn run(
    run: &args::Run,
    flags: &AgentFlags,
    in_tui: bool,
) -> Result<Exit, Failure> {
    if in_tui {
        return Err(Failure::Usage(
            "--pr and --label do not go with --tui. Leave that out.".to_owned(),
        ));
    }
    let host = flags.host()?;
    let Some(label) = &run.label else {
        return work_and_publish(run, options_of(run, &host)?, flags).await;
    };
    if run.pr {
        autodev::check_publishing(&host)?;
    }
    let numbers = match &run.issue {
        Some(issue) => vec![issue.clone()],
        None => autodev::labelled_issues(&host, label)?.iter().map(u64::to_string).collect(),
    };
    if numbers.is_empty() {
        return print(false, &Value::Null, &format!("No open issue has the label {label}."));
    }
    let mut exit = Exit::Done;
    for number in numbers {
        let options =
            match autodev::take_issue(&host, &number, Some(label), run.options(), &printing()) {
                Err(Error::Refused(reason)) => {
                    console::warn(&format!("Issue {number} is passed over: {reason}"));
                    continue;
                }
                taken => taken?,
            };
        match work_and_publish(run, options, flags).await {
            Ok(Exit::Done) => {}
            Ok(Exit::Interrupted) => return Ok(Exit::Interrupted),
            Ok(other) => exit = other,
            // One issue's trouble must not cost the others their night.
            Err(failure) => {
                console::error(&format!("issue {number}: {failure}"));
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}

/// Asks the forge for all that the run needs of it, before any token is spent.
pub(super) fn options_of(run: &args::Run, host: &Host) -> Result<Options, Failure> {
    if run.label.is_some() {
        return Err(Failure::Usage(
            "check tries one plan. Name one of the issues with --issue.".to_owned(),
        ));
    }
    if run.pr {
        autodev::check_publishing(host)?;
    }
    Ok(match &run.issue {
        Some(issue) => autodev::take_issue(host, issue, None, run.options(), &printing())?,
        None => run.options(),
    })
}

async fn work_and_publish(
    run: &args::Run,
    options: Options,
    flags: &AgentFlags,
) -> Result<Exit, Failure> {
    let options = Options { model: flags.model_name(), ..options };
    let (report, exit) = work(flags.builder()?, options, &mut Input::open(&flags.host()?)?).await?;
    // The terminal may be gone by now, which must not keep the request from being opened.
    let printed = print(run.common.json, &json!(report), &report.to_string());
    if run.pr && report.has_landed_any() && exit != Exit::Interrupted {
        let sentence = autodev::publish(&flags.builder()?, Some(report.branch()), &printing())?;
        if run.common.json {
            console::warn(&sentence);
        } else {
            print(false, &Value::Null, &sentence)?;
        }
    }
    printed.and(Ok(exit))
}

pub(super) async fn follow_request(
    run: &args::WhichRun,
    flags: &AgentFlags,
) -> Result<Exit, Failure> {
    let interrupt = CancellationToken::new();
    let _hang_up = codeauto_sys::signals::hang_up();
    let view = Mutex::new(View::default());
    let reporter = Reporter::new(move |progress| codeauto_sys::lock(&view).show(progress));
    let following = autodev::follow(flags.builder()?, run.branch.clone(), reporter, &interrupt);
    let ending =
        drive(following, &interrupt, &mut unbounded_channel().1, async |()| Ok(())).await?;
    if interrupt.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    let ending = ending?;
    print(false, &Value::Null, &ending.sentence)?;
    Ok(if ending.is_green { Exit::Done } else { Exit::Limit })
}
