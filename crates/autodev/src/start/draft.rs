//! Has the model turn a goal or a prose PRD into a checklist, for the user to approve.

use crate::error::{Error, Result, refuse};
use crate::plan::{Checklist, Reading};
use crate::run::{Run, Said};

const TASK: &str = "Look at the project, then break the work into a checklist. Each item is one small change that can be \
    tested and committed by itself, and they come in the order of doing. Leave out what is done already, and items that only run \
    tests or review. Do not ask questions. Answer with the list alone, one \"- [ ] item\" a line.";

impl Run {
    pub(super) async fn draft_checklist(&mut self, is_approved: bool) -> Result<()> {
        self.reporter.note("There is no checklist, so the model drafts one.");
        let mut model = self.reader(self.agents.clone())?;
        let spec = self.state.spec_path.iter().map(|spec| {
            format!(
                "\nRead {} first: it has the requirements or stories.",
                self.origin.workspace().join(spec).display()
            )
        });
        let mut prompt = format!(
            "# Goal\n{}{}\n\n# Your task\n{TASK}",
            self.state.prompt,
            spec.collect::<String>()
        );
        loop {
            let draft = match model.tell(&prompt).await? {
                Said::Answer(answer) => titles_only(&answer, &self.state.reading)?,
                Said::Question(reason) | Said::Nothing(reason) => {
                    return Err(Error::Failed(format!("the model drafted no checklist: {reason}")));
                }
            };
            let question = format!(
                "{}\nWrite this to {} and start? Answer y, n, or what to change.",
                draft.text, self.state.prd_path
            );
            let answer = if is_approved {
                Some("y".to_owned())
            } else {
                self.meter.unless_halted(self.reporter.ask(question, true)).await?
            };
            match answer.as_deref().map(str::to_lowercase).as_deref() {
                Some("y" | "yes") => {
                    draft.write(&self.checklist_file())?;
                    self.set_checklist(draft);
                    self.save()?;
                    return model.dismiss().await;
                }
                None | Some("" | "n" | "no") => {
                    return refuse(
                        "the drafted checklist was not approved. With a --goal, --yes takes the draft as it is.",
                    );
                }
                Some(_) => {
                    prompt = format!(
                        "The user says: {}\nAnswer with the whole list again.",
                        answer.unwrap_or_default()
                    )
                }
            }
        }
    }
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
