//! Runs the agent with a tool of our own: `cargo run --example embed -- "How long is README.md?"`

use std::io::{Write, stdout};

use codeauto_core::{Agent, CancellationToken, Effect, Tool, ToolContext, ToolError, ToolOutput};

struct CountWords;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Args {
    /// The file whose words to count.
    path: String,
}

impl Tool for CountWords {
    type Args = Args;

    fn name(&self) -> &str {
        "count_words"
    }

    fn description(&self) -> &str {
        "Count the words in a file."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Read(args.path.clone().into())]
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let text = std::fs::read_to_string(context.resolve(&args.path)?)?;
        Ok(text.split_whitespace().count().to_string().into())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let prompt = std::env::args().nth(1).ok_or("give a prompt")?;
    let mut agent = Agent::builder(".", std::env::vars_os()).tool(CountWords).build()?;
    let turn = agent.run(&prompt, &CancellationToken::new()).await;
    Ok(writeln!(stdout(), "{}\n{} ({})", turn.answer, turn.ending, turn.spend)?)
}
