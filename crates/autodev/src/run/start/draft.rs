//! Has the model turn a goal or a prose PRD into a checklist, for the user to approve.

use std::sync::Arc;

use codeauto_core::internal::text::{fenced, one_line};

use crate::coder::{Coder, CoderReply};
use crate::error::{Error, Result, refuse};
use crate::plan::issue::plan_of;
use crate::plan::{Checklist, Draft, Reading, prompt_for_questions, questions_in};
use crate::run::context::RunContext;
use crate::run::prompts::CONVERSATION;
use crate::state::RunEvent;
use crate::workspace::Workspace;

const MAX_DECISION_CHARS: usize = 1_000;

pub(in crate::run) async fn draft_checklist(
    cx: &RunContext,
    workspace: &mut Workspace,
    is_approved: bool,
) -> Result<()> {
    cx.reporter.note("There is no checklist, so the model drafts one.");
    let base = cx.base(workspace)?;
    workspace.show(&base)?;
    let mut model = cx.agents(workspace, &cx.models.main)?.drafter(&base)?;
    let mut goal = cx.config.goal.clone();
    if let Some(spec) = &cx.config.spec_path {
        let spec = cx.origin().git.workspace().join(spec);
        goal.push_str(&format!(
            "\nRead {} first: it has the requirements or stories.",
            spec.display()
        ));
    }
    if !cx.config.conversation.is_empty() {
        goal.push_str(&format!("\n\n# {CONVERSATION}\n{}", fenced(&cx.config.conversation)));
    }
    let issue = cx.config.issue.as_ref().and_then(|it| Some((it.number, it.to_plan.as_ref()?)));
    if let Some((_, text)) = issue {
        goal.push_str(&format!("\n\n{text}"));
    }
    let mut decisions = String::new();
    if cx.config.is_new_project && !is_approved && cx.config.conversation.is_empty() {
        decisions = ask_what_matters(cx, &mut *model, &goal).await?;
        goal = format!("{goal}\n\n{decisions}");
    }
    let mut prompt = match cx.config.is_new_project {
        true => Draft::Titles.prompt_for_new_project(&goal),
        false => Draft::Titles.prompt(&goal),
    };
    let mut draft = loop {
        let draft = match model.prompt(&prompt).await? {
            CoderReply::Done(answer) => titles_only(&decisions, &answer, &cx.state().plan.reading)?,
            CoderReply::Question(reason)
            | CoderReply::Aborted(reason)
            | CoderReply::Exited(reason) => {
                return Err(Error::Failed(format!("the model drafted no checklist: {reason}")));
            }
            _ => return Err(Error::Failed("the model drafted no checklist".to_owned())),
        };
        if is_approved {
            break draft;
        }
        let question = format!(
            "{}\nWrite this to {} and start? Answer y, n, or what to change.",
            draft.text, cx.config.prd_path
        );
        let answer =
            cx.meter.unless_halted(cx.reporter.ask(question, true)).await?.unwrap_or_default();
        match answer.to_lowercase().as_str() {
            "y" | "yes" => break draft,
            "" | "n" | "no" => {
                return refuse(
                    "the drafted checklist was not approved. With a --goal, --yes takes the draft as it is.",
                );
            }
            _ => prompt = format!("The user says: {answer}\nAnswer with the whole list again."),
        }
    };
    if let Some((number, text)) = issue {
        let titles = Vec::from_iter(draft.items.iter().map(|item| item.text.clone()));
        draft = Checklist::parse(&plan_of(number, &titles, text), &cx.state().plan.reading)?;
    }
    cx.journal.record(RunEvent::PlanChanged { plan: Arc::new(draft) })?;
    model.close().await
}

/// Returns the user's answers as prose for the plan, which every coder is shown.
async fn ask_what_matters(cx: &RunContext, model: &mut dyn Coder, goal: &str) -> Result<String> {
    let reply = model.prompt(&prompt_for_questions(goal)).await?;
    let mut decisions = String::new();
    for (question, usual) in questions_in(reply.words()) {
        let asking = cx.reporter.ask(format!("{question} [{usual}]"), true);
        let answer = cx.meter.unless_halted(asking).await?.filter(|answer| !answer.is_empty());
        let answer = format!("{question} {}", answer.as_deref().unwrap_or(usual));
        decisions.push_str(&format!("Decided: {}\n\n", one_line(&answer, MAX_DECISION_CHARS)));
    }
    Ok(decisions)
}

/// The model may have written more than it was asked for. `prose` comes before its items.
fn titles_only(prose: &str, answer: &str, reading: &Reading) -> Result<Checklist> {
    let lines: String = Checklist::parse(&Draft::Titles.text_of(answer), &Reading::default())?
        .items
        .iter()
        .map(|item| format!("- [ ] {}\n", item.text))
        .collect();
    if lines.is_empty() {
        return Err(Error::Failed(format!("the model drafted no checklist. It said: {answer}")));
    }
    Checklist::parse(&format!("{prose}{lines}"), reading)
}
