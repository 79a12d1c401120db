//! `autodev plan --goal`: a plan for the user to edit, from a read-only look at the project.

use std::io::Write;
use std::path::Path;

use codeauto_autodev::Draft;
use codeauto_core::{AgentBuilder, CancellationToken, Ending};
use tokio::sync::mpsc::unbounded_channel;

use crate::drive::drive;
use crate::failure::Failure;

/// Writes `out`, which must be new. Returns whether the model got that far.
pub(super) async fn write(agents: AgentBuilder, goal: &str, out: &Path) -> Result<bool, Failure> {
    if out.symlink_metadata().is_ok() {
        return Err(Failure::Usage(format!(
            "{} exists. Name a new file with --out.",
            out.display()
        )));
    }
    let mut agent = agents.setting("permissionMode", "plan").build()?;
    let prompt = Draft::Whole.prompt(goal);
    let interrupt = CancellationToken::new();
    let drafting = agent.run(&prompt, &interrupt);
    let turn = drive(drafting, &interrupt, &mut unbounded_channel().1, async |()| Ok(())).await?;
    agent.close().await;
    if !matches!(turn.ending, Ending::Answered) {
        crate::console::error(&format!("no plan was drafted: {}", turn.ending));
        return Ok(false);
    }
    let plan = Draft::Whole.text_of(&turn.answer);
    let written = std::fs::File::create_new(out).and_then(|mut file| writeln!(file, "{plan}"));
    written.map_err(|error| Failure::Usage(format!("{}: {error}", out.display())))?;
    Ok(true)
}
