//! `codeauto -p`: one turn, with nobody to ask.

mod json;

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::time::Duration;

use codeauto_core::{AgentBuilder, CancellationToken, Ending, Event};

use self::json::JsonReport;
use crate::args::OutputFormat;
use crate::drive::{drive, listen};
use crate::failure::{Exit, Failure};
use crate::render::{Span, describe_call, describe_retry, style};
use crate::stdin::Stdin;
use crate::{chat, console};

/// How long a silent pipe may keep us waiting before we say why nothing happens.
const QUIET_INPUT: Duration = Duration::from_secs(3);

pub async fn run(
    builder: AgentBuilder,
    prompt: &str,
    format: OutputFormat,
    is_verbose: bool,
) -> Result<Exit, Failure> {
    let (mut agent, mut events) = listen(builder.unattended())?;
    agent.start_servers();
    let prompt = with_piped_input(prompt, Stdin::new(agent.host())?).await?;
    agent.refresh_tools().await;
    let mut report = JsonReport::start(&agent, format)?;

    let cancel = CancellationToken::new();
    let mut on_event = async |event| {
        mention(&event, is_verbose);
        Ok(report.add(&event)?)
    };
    let mut turn = drive(agent.run(&prompt, &cancel), &cancel, &mut events, &mut on_event).await?;
    if format == OutputFormat::Text && turn.ending == Ending::Answered {
        console::say(turn.answer.trim_matches('\n'))?;
    }
    let reflecting = chat::reflect(&mut agent, chat::SCRIPT_WAIT, &cancel);
    let reflections = drive(reflecting, &cancel, &mut events, &mut on_event).await?;
    turn.spend.add(reflections.usage, reflections.cost);
    if format != OutputFormat::Text {
        report.finish(&turn)?;
    }
    agent.close().await;
    if turn.ending != Ending::Answered {
        console::error(&turn.ending.to_string());
    }
    Ok(Exit::from(&turn.ending))
}

/// Tells stderr what the user would otherwise wonder about.
fn mention(event: &Event, is_verbose: bool) {
    match event {
        Event::ToolStarted { call, .. } if is_verbose => {
            console::remark(&[Span::line(
                &format!("[tool] {} {}", call.name, describe_call(call)),
                style::FAINT,
            )]);
        }
        Event::Notice(notice) | Event::Attached(notice) => {
            console::remark(&[Span::line(notice, style::FAINT)])
        }
        Event::Warning(warning) => console::warn(warning),
        Event::Retry { error, delay, .. } => console::warn(&describe_retry(error, *delay)),
        Event::Approval(approval) => {
            let flag = |rule: &String| format!("--allow '{}'", rule.replace('\'', r"'\''"));
            let mut flags = approval.rules.iter().map(flag).collect::<Vec<_>>().join(" ");
            if flags.is_empty() {
                flags.push_str("--permission-mode bypass");
            }
            let (call, reasons) = (describe_call(&approval.call), approval.reasons.join("; "));
            let tool = &approval.call.name;
            console::warn(&format!("denied {tool} {call}: {reasons}. To allow it, pass {flags}"));
        }
        _ => {}
    }
}

async fn with_piped_input(prompt: &str, stdin: Stdin) -> Result<String, Failure> {
    let mut parts = vec![prompt.to_owned()];
    if !io::stdin().is_terminal() {
        let mut reading = pin!(stdin.read_all());
        parts.push(match tokio::time::timeout(QUIET_INPUT, &mut reading).await {
            Ok(input) => input?,
            Err(_) => {
                console::warn(
                    "waiting for the end of piped input. If there is none, add < /dev/null",
                );
                reading.await?
            }
        });
    }
    parts.retain(|part| !part.trim().is_empty());
    if parts.is_empty() {
        return Err(Failure::Usage(
            "the prompt is empty. Give one after -p, or pipe it in.".to_owned(),
        ));
    }
    Ok(parts.join("\n\n"))
}
