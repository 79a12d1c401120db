//! `/plan`, and the way from a plan to the work.

use super::Outcome;
use crate::agent::Agent;
use crate::permissions::Mode;

const WAYS: [(&str, Mode); 2] = [
    ("Approve and go, accepting edits", Mode::AcceptEdits),
    ("Approve and go, asking before each edit", Mode::Default),
];
const KEEP_PLANNING: &str = "Keep planning";
const APPROVED: &str = "I approve the plan. Carry it out.";

pub(super) fn enter(agent: &mut Agent, task: &str) -> Outcome {
    match agent.set("permissionMode", "plan") {
        Err(error) => Outcome::Failed(error.to_string()),
        Ok(()) if task.is_empty() => Outcome::Show(
            "Plan mode is on: nothing is changed until you approve a plan.".to_owned(),
        ),
        Ok(()) => Outcome::Prompt(task.to_owned()),
    }
}

/// Asks the user about the plan that the model has given. Returns their next line, if the answer is one.
pub(super) async fn offer(agent: &mut Agent) -> Option<String> {
    let options = WAYS.iter().map(|(label, _)| *label).chain([KEEP_PLANNING]).map(str::to_owned);
    let question = "Go ahead with this plan? Give a number, or say what to change.".to_owned();
    let answer = agent.env.events.offer(question, options.collect()).await?;
    let mode = match answer.trim() {
        "" | "n" | "no" | KEEP_PLANNING => return None,
        "y" | "yes" => Mode::Default,
        answer => match WAYS.iter().find(|(label, _)| *label == answer) {
            Some((_, mode)) => *mode,
            None => return Some(answer.to_owned()),
        },
    };
    agent.steering().switch_mode(mode);
    agent.apply_mode_switch();
    Some(APPROVED.to_owned())
}
