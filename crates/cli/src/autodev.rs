//! `codeauto autodev` and `/goal`: two ways to the same controller.

mod args;
mod chat;
mod defaults;
mod draft;
mod forge;
mod goal;
mod output;
mod review;
mod session;
mod view;

use std::sync::Mutex;
use std::time::Duration;

use codeauto_autodev::{self as autodev, Decision, Mode, Options, Report, Reporter};
use codeauto_core::CancellationToken;
use codeauto_core::internal::host::Host;
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;

pub use self::args::{Command, EXAMPLES};
pub use self::chat::{Request, agents_like, control, goal, share_report};
pub use self::defaults::with_settings;
pub use self::goal::GoalCommand;
use self::output::{NO_RUN, print, printing, status};
use self::session::follow;
pub use self::session::{exit_of, work};
use self::view::View;
use crate::args::AgentFlags;
use crate::console;
use crate::drive::drive;
use crate::failure::{Exit, Failure};
use crate::input::Input;

const PAGE_INTERVAL: Duration = Duration::from_secs(2);

pub async fn run(command: &Command, flags: &AgentFlags, in_tui: bool) -> Result<Exit, Failure> {
    let host = flags.host()?;
    let (options, as_json) = match command {
        Command::Run(run) if run.pr || run.label.is_some() => {
            return forge::run(run, flags, in_tui).await;
        }
        Command::Run(run) => (forge::options_of(run, &host)?, run.common.json),
        Command::Pr { watch: true, run, .. } => return forge::follow_request(run, flags).await,
        Command::Pr { dry_run: true, run, .. } => {
            return print(true, &json!(autodev::propose(&flags.builder()?, run.branch())?), "");
        }
        Command::Pr { run, .. } => {
            return print(
                false,
                &Value::Null,
                &autodev::publish(&flags.builder()?, run.branch(), &printing())?,
            );
        }
        Command::Integrate(integrate) => (integrate.options(), integrate.common.json),
        Command::Check(run) => return check(run, flags).await,
        Command::Audit(arguments) => return audit(arguments, flags).await,
        Command::Report(arguments) => return report(arguments, &host).await,
        Command::Watch(run) => return watch(&host, run.branch()).await,
        Command::Show(named) => {
            return print(
                false,
                &Value::Null,
                &autodev::show(&host, named.run.branch(), &named.item)?,
            );
        }
        Command::Review(run) => {
            match review::ask(&host, run.branch(), &mut Input::open(&host)?).await? {
                decisions if decisions.is_empty() => {
                    return print(false, &Value::Null, "Nothing was decided.");
                }
                decisions => (run.deciding(decisions), false),
            }
        }
        Command::Accept(item) => (item.options(Decision::Accept), false),
        Command::Drop(item) => (item.options(Decision::Drop), false),
        Command::Revert(item) => (item.options(Decision::Revert), false),
        Command::Retry { item, hint, allow_test_changes } => (
            item.options(Decision::Retry {
                hint: hint.clone(),
                allows_test_changes: *allow_test_changes,
            }),
            false,
        ),
        Command::Answer { item, text, allow_test_changes } => (
            item.options(Decision::Answer {
                text: text.clone(),
                allows_test_changes: *allow_test_changes,
            }),
            false,
        ),
        Command::Resume { common, run } => (
            Options { mode: Mode::Resume, branch: run.branch.clone(), ..common.options() },
            common.json,
        ),
        Command::Add { text, next, run } => {
            return print(false, &Value::Null, &autodev::add(&host, run.branch(), text, *next)?);
        }
        Command::Gc { remove } => {
            return print(false, &Value::Null, autodev::gc(&host, *remove, console::say)?);
        }
        Command::Plan { goal, out, prd, items, json, verify: _ } => {
            let mut prd = prd.clone();
            if let Some(goal) = goal {
                let out = prd.insert(out.clone().unwrap_or("PRD.md".to_owned()));
                if !draft::write(flags.builder()?, goal, &host.workspace.join(&out)).await? {
                    return Ok(Exit::Failed);
                }
                console::warn(&format!(
                    "A model wrote {out}. Read it before you run it: its commands and leave to change tests count as yours."
                ));
            }
            let (text, value) = autodev::plan(&host, prd.as_deref(), *items)?;
            return print(*json, &value, &text);
        }
        Command::Status { json: true, run } => {
            return print_report(autodev::report(&host, run.branch())?, true, Report::summary);
        }
        Command::Status { run, .. } => {
            return print(false, &Value::Null, &status(&host, run.branch())?);
        }
        Command::Pause { after_item, run } => {
            return print(false, &Value::Null, &autodev::pause(&host, run.branch(), *after_item)?);
        }
        Command::Clear(run) => {
            return print(false, &Value::Null, &autodev::clear(&host, run.branch(), &printing())?);
        }
    };
    let options = Options { model: flags.model_name(), ..options };
    if in_tui {
        return crate::tui::run(flags.builder()?, Some(options), None).await;
    }
    let (report, exit) = work(flags.builder()?, options, &mut Input::open(&host)?).await?;
    print(as_json, &json!(report), &report.to_string()).and(Ok(exit))
}

async fn report(arguments: &args::Report, host: &Host) -> Result<Exit, Failure> {
    let branch = arguments.branch.as_deref();
    let Some(file) = &arguments.html else {
        let text = if arguments.markdown { Report::markdown } else { Report::to_string };
        return print_report(autodev::report(host, branch)?, arguments.json, text);
    };
    loop {
        // This is asked first, so that the last page shows the end.
        let goes_on = arguments.follow
            && autodev::report(host, branch)?.is_some_and(|report| report.is_running());
        codeauto_sys::fs::write_preserving(file, autodev::page(host, branch)?.as_bytes())
            .map_err(|error| Failure::Usage(format!("{}: {error}", file.display())))?;
        if !goes_on {
            return print(false, &Value::Null, &format!("The report is in {}.", file.display()));
        }
        tokio::time::sleep(PAGE_INTERVAL).await;
    }
}

fn print_report(
    report: Option<Report>,
    as_json: bool,
    text: fn(&Report) -> String,
) -> Result<Exit, Failure> {
    match report {
        Some(report) => print(as_json, &json!(report), &text(&report)),
        None => print(as_json, &json!({"status": "none"}), NO_RUN),
    }
}

async fn watch(host: &Host, branch: Option<&str>) -> Result<Exit, Failure> {
    let view = Mutex::new(View::listing_calls());
    let reporter = Reporter::new(move |progress| codeauto_sys::lock(&view).show(progress));
    let report = autodev::watch(host, branch, &reporter).await?;
    drop(reporter);
    print(false, &Value::Null, &report.summary())
}

async fn check(arguments: &args::Run, flags: &AgentFlags) -> Result<Exit, Failure> {
    let interrupt = CancellationToken::new();
    let (sender, mut progress) = unbounded_channel();
    let reporter = Reporter::new(move |progress| drop(sender.send(progress)));
    let options =
        Options { model: flags.model_name(), ..forge::options_of(arguments, &flags.host()?)? };
    let checking = autodev::check(flags.builder()?, options, reporter, &interrupt);
    let mut view = View::default();
    let mut input = Input::open(&flags.host()?)?;
    let show = async |progress| follow(progress, &mut view, &mut input, &interrupt).await;
    let readiness = drive(checking, &interrupt, &mut progress, show).await?;
    drop(view);
    if interrupt.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    let readiness = readiness?;
    print(arguments.common.json, &json!(readiness), &readiness.to_string())?;
    Ok(if readiness.ready { Exit::Done } else { Exit::Usage })
}

async fn audit(arguments: &args::Audit, flags: &AgentFlags) -> Result<Exit, Failure> {
    let interrupt = CancellationToken::new();
    let auditing = autodev::audit(flags.builder()?, arguments.options(), printing(), &interrupt);
    let audit = drive(auditing, &interrupt, &mut unbounded_channel().1, async |()| Ok(())).await?;
    if interrupt.is_cancelled() {
        return Ok(Exit::Interrupted);
    }
    let audit = audit?;
    let text = if arguments.markdown { audit.markdown() } else { audit.to_string() };
    print(arguments.json, &json!(audit), &text)?;
    Ok(if audit.holds { Exit::Done } else { Exit::Failed })
}
