//! `/plan`, and the way from a plan to the work.

use super::Outcome;
use crate::agent::Agent;
use crate::permissions::Mode;

const KEEP_PLANNING: &str = "Keep planning";
const AS_GOAL: &str = "Make it a goal, which autodev verifies and commits item by item";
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
    let usual = agent.mode_before_plan;
    let other = if usual == Mode::Default { Mode::AcceptEdits } else { Mode::Default };
    let way = |mode: Mode| format!("Approve and go, in mode {mode}");
    let options = vec![way(usual), way(other), KEEP_PLANNING.to_owned(), AS_GOAL.to_owned()];
    let question = "Go ahead with this plan? Give a number, or say what to change.".to_owned();
    let answer = agent.env.events.offer(question, options).await?;
    let (mode, line) = match answer.trim() {
        "" | "n" | "no" | KEEP_PLANNING => return None,
        "y" | "yes" => (usual, APPROVED.to_owned()),
        AS_GOAL => (usual, goal_line(agent)),
        answer if answer == way(usual) => (usual, APPROVED.to_owned()),
        answer if answer == way(other) => (other, APPROVED.to_owned()),
        answer => return Some(answer.to_owned()),
    };
    agent.steering().switch_mode(mode);
    agent.apply_mode_switch();
    Some(line)
}

/// The goal is named after the first request in plan mode, in which a `;` must not begin an option.
fn goal_line(agent: &Agent) -> String {
    let request = agent.turns().into_iter().nth(agent.turns_before_plan).unwrap_or_default();
    format!("/goal Carry out the approved plan: {}; draft", request.replace([';', '；'], ","))
}
