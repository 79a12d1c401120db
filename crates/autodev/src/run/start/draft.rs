//! Has the model turn a goal or a prose PRD into a checklist, for the user to approve.

use std::sync::Arc;

use crate::checkout::Checkout;
use crate::coder::CoderReply;
use crate::error::{Error, Result, refuse};
use crate::plan::{Checklist, Reading};
use crate::run::RunContext;
use crate::state::RunEvent;

const TASK: &str = "Look at the project, then break the work into a checklist. Each item is one small change that can be \
    tested and committed by itself, and they come in the order of doing. Leave out what is done already, and items that only run \
    tests or review. Do not ask questions. Answer with the list alone, one \"- [ ] item\" a line.";

pub(in crate::run) async fn draft_checklist(
    cx: &RunContext,
    checkout: &Checkout,
    is_approved: bool,
) -> Result<()> {
    cx.reporter.note("There is no checklist, so the model drafts one.");
    let head = cx.state().progress.head.tree();
    let mut model = cx.agents(checkout, &cx.models.main).drafter(&head)?;
    let mut prompt = format!("# Goal\n{}", cx.config.goal);
    if let Some(spec) = &cx.config.spec_path {
        let spec = cx.origin.workspace().join(spec);
        prompt.push_str(&format!(
            "\nRead {} first: it has the requirements or stories.",
            spec.display()
        ));
    }
    prompt.push_str(&format!("\n\n# Your task\n{TASK}"));
    let draft = loop {
        let draft = match model.prompt(&prompt, &mut |_| Ok(())).await? {
            CoderReply::Done(answer) => {
                titles_only(&answer, &cx.state().progress.checklist.reading)?
            }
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
    draft.write(&checkout.checklist_file())?;
    cx.journal.record(RunEvent::PlanChanged { checklist: Arc::new(draft) })?;
    model.close().await
}

/// Lines such as `verify:` and `tests: may-change` carry the user's authority, so a draft has none.
fn titles_only(answer: &str, reading: &Reading) -> Result<Checklist> {
    let unfenced: Vec<_> =
        answer.lines().filter(|line| !line.trim_start().starts_with("```")).collect();
    let lines: String = Checklist::parse(&unfenced.join("\n"), &Reading::default())?
        .items
        .iter()
        .map(|item| format!("- [ ] {}\n", item.text))
        .collect();
    if lines.is_empty() {
        return Err(Error::Failed(format!("the model drafted no checklist. It said: {answer}")));
    }
    Checklist::parse(&lines, reading)
}
