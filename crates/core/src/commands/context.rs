//! Commands about what the model has in view.

use codeauto_llm::{Block, Message, Role};

use crate::agent::Agent;
use crate::base::Error;
use crate::base::text::{is_reminder, table};
use crate::context::ContextUsage;

pub(super) const INIT: &str = "Study this project, and write a CLAUDE.md at its root for coding agents: how to build it, run all tests and \
    one test, how it is laid out, and the conventions that the code does not make obvious. Include only what you have checked, and keep it \
    under 60 lines. If there is a CLAUDE.md or an AGENTS.md already, improve that file instead.";

pub(super) const REVIEW: &str = "Review a change, and edit nothing. Unless another is named below, it is the uncommitted changes, or if there \
    are none, this branch against its base. Read the code around it too. Report real faults, the worst first, each with its file and line, \
    and what goes wrong. Say so if you find none.";

pub(super) fn context(agent: &mut Agent, _: &str) -> Result<String, Error> {
    let kind_of = |message: &Message, block: &Block| match block {
        Block::Text { text, .. } if is_reminder(text) => "notes: summary, skills, memories",
        Block::Text { .. } if message.role == Role::User => "your messages",
        Block::Text { .. } => "the model's messages",
        Block::Thinking { .. } => "thinking",
        _ => "tool calls and results",
    };
    let ContextUsage { window, system, tools, used, .. } = agent.context_usage();
    let mut parts = vec![("system prompt and instructions", system), ("tool definitions", tools)];
    for message in agent.messages() {
        for block in &message.blocks {
            let kind = kind_of(message, block);
            match parts.iter_mut().find(|(name, _)| *name == kind) {
                Some((_, sum)) => *sum += block.tokens(),
                None => parts.push((kind, block.tokens())),
            }
        }
    }
    let rows =
        table(parts.into_iter().map(|(name, tokens)| (name.to_owned(), format!("{tokens:>7}"))));
    let percent = used * 100 / window;
    Ok(format!(
        "{used} of {window} tokens ({percent}%). It is compacted at 80%. By estimate:\n{rows}"
    ))
}

pub(super) async fn compact(agent: &mut Agent, focus: &str) -> String {
    if agent.messages().len() < 2 {
        return "There is nothing to compact yet.".to_owned();
    }
    // The user wants it smaller than it is, however much room there is.
    let target_tokens = agent.models.window().min(agent.session.conversation.size().estimated * 3);
    agent.compact(Some(focus), target_tokens).await;
    String::new()
}
