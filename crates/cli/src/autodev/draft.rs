//! `autodev plan --goal`: a plan for the user to edit, from a read-only look at the project.

use std::io::Write;
use std::path::Path;

use codeauto_core::{AgentBuilder, CancellationToken, Ending};
use tokio::sync::mpsc::unbounded_channel;

use crate::drive::drive;
use crate::failure::Failure;

const TASK: &str = "\
Look at the project, its tests and how they are run. Then write a plan for the goal, which a program will work through unattended.
Answer with the plan alone, in Markdown: a title, any conventions that all items share, and then the items in the order of doing.
Each item is one small change with its tests, which can be committed by itself. Leave out what is done already, and do not ask questions.
An item is a line \"- [ ] TITLE\", with what it has to do on indented lines below it. It may also have these indented lines:
  id: NAME
  after: the ids of the items that it needs
  verify: `a command that fails now, and passes once the item is done`
  tests: may-change FILES, only where existing tests expect what the item has to change";

/// Writes `out`, which must be new. Returns whether the model got that far.
pub(super) async fn write(agents: AgentBuilder, goal: &str, out: &Path) -> Result<bool, Failure> {
    if out.symlink_metadata().is_ok() {
        return Err(Failure::Usage(format!(
            "{} exists. Name a new file with --out.",
            out.display()
        )));
    }
    let mut agent = agents.setting("permissionMode", "plan").build()?;
    let (prompt, interrupt) =
        (format!("# Goal\n{goal}\n\n# Your task\n{TASK}"), CancellationToken::new());
    let drafting = agent.run(&prompt, &interrupt);
    let turn = drive(drafting, &interrupt, &mut unbounded_channel().1, async |()| Ok(())).await?;
    agent.close().await;
    if !matches!(turn.ending, Ending::Answered) {
        crate::console::error(&format!("no plan was drafted: {}", turn.ending));
        return Ok(false);
    }
    let answer = turn.answer.trim();
    // A model may put its whole answer in a fence, where no box would count.
    let inside =
        answer.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    let written = std::fs::File::create_new(out)
        .and_then(|mut file| writeln!(file, "{}", inside.unwrap_or(answer).trim()));
    written.map_err(|error| Failure::Usage(format!("{}: {error}", out.display())))?;
    Ok(true)
}
