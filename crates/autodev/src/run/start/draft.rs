//! Has the model turn a goal or a prose PRD into a checklist, for the user to approve.

use std::sync::Arc;

use crate::coder::CoderReply;
use crate::error::{Error, Result, refuse};
use crate::plan::{Checklist, Draft, Reading};
use crate::run::context::RunContext;
use crate::state::RunEvent;
use crate::workspace::Workspace;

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
    let mut prompt = Draft::Titles.prompt(&goal);
    let draft = loop {
        let draft = match model.prompt(&prompt).await? {
            CoderReply::Done(answer) => titles_only(&answer, &cx.state().plan.reading)?,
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
    cx.journal.record(RunEvent::PlanChanged { plan: Arc::new(draft) })?;
    model.close().await
}

/// The model may have written more than it was asked for.
fn titles_only(answer: &str, reading: &Reading) -> Result<Checklist> {
    let lines: String = Checklist::parse(&Draft::Titles.text_of(answer), &Reading::default())?
        .items
        .iter()
        .map(|item| format!("- [ ] {}\n", item.text))
        .collect();
    if lines.is_empty() {
        return Err(Error::Failed(format!("the model drafted no checklist. It said: {answer}")));
    }
    Checklist::parse(&lines, reading)
}
