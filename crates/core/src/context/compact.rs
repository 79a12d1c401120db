//! Replaces all but the latest messages with a summary.
//!
//! What must not be lost is not left to the summary. The user's requests and the open todos are put
//! back here, and loaded skills and the goal are standing notes, which the conversation repeats.

use codeauto_llm::{Message, Role, estimate_tokens};
use codeauto_sys::short_id;
use jiff::Timestamp;

use super::ContextUsage;
use super::summary::Summarizer;
use crate::base::host::{Host, write_unlisted};
use crate::base::text::{clip_middle, count, fenced};
use crate::env::Env;
use crate::knowledge::todos::Todos;
use crate::model::Model;
use crate::session::{Record, Session, transcript};

const MAX_KEPT_MESSAGES: usize = 8;

/// Aims at well under `target_tokens`, and tells the user the outcome. `focus` may be empty.
pub(crate) async fn compact(
    env: &Env,
    session: &mut Session,
    model: &Model,
    before: ContextUsage,
    focus: &str,
    target_tokens: u64,
) {
    let window = before.window;
    let messages = &session.conversation.messages;
    let kept = kept_messages(messages, target_tokens / 6);
    let replaced = messages.len() - kept;
    let summary = Summarizer { env, model, window, focus }.summarize(session, replaced).await;
    let location = match archive(&env.host, &session.conversation.messages[..replaced], &summary) {
        Ok(path) => format!("The full text is in {path}"),
        Err(error) => {
            env.events.warn(format!(
                "The full text of the compacted messages is only in the session's log: {error}"
            ));
            String::new()
        }
    };
    let parts = [
        "The earlier conversation is compacted. Go on from where it stands, and redo nothing that is finished.",
        &quote_requests(&session.conversation.requests, window / 8),
        &Todos::of(&env.host, &session.id).reminder().unwrap_or_default(),
        &format!("Summary:\n{summary}"),
        &location,
    ];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    session.record(Record::Compaction { summary: parts.join("\n\n"), kept });
    let after = ContextUsage::new(&session.conversation, window, before.tools);
    env.events.notify(format!(
        "[compact] {}: about {} tokens are now {}. {location}",
        count(replaced, "message"),
        before.used,
        after.used
    ));
}

/// The user's first request and the latest ones, word for word as far as they fit.
fn quote_requests(requests: &[String], max_tokens: u64) -> String {
    let Some((first, later)) = requests.split_first() else { return String::new() };
    let first = clip_middle(first, if later.is_empty() { max_tokens } else { max_tokens / 2 });
    let mut room = max_tokens.saturating_sub(estimate_tokens(&first));
    let mut latest = Vec::new();
    for request in later.iter().rev() {
        if estimate_tokens(request) > room && !latest.is_empty() {
            break;
        }
        latest.push(clip_middle(request, room));
        room = room.saturating_sub(estimate_tokens(request) + 8);
    }
    let mut text = "The user's own words, the latest last:".to_owned();
    for request in [&first].into_iter().chain(latest.iter().rev()) {
        text.push_str(&format!("\n<request>\n{request}\n</request>"));
    }
    text
}

/// Writes the messages to a file that the model can read, and returns its path.
fn archive(host: &Host, messages: &[Message], summary: &str) -> std::io::Result<String> {
    let (now, length) = (Timestamp::now(), messages.len());
    let mut text = format!(
        "# Compacted Context — {now}\n\n## Summary\n\n{summary}\n\n## Messages ({length} messages)\n"
    );
    for (index, message) in messages.iter().enumerate() {
        let content = transcript::entries(std::slice::from_ref(message), u64::MAX).join("\n");
        let role = if message.role == Role::User { "user" } else { "assistant" };
        text.push_str(&format!("\n### {}. {role}\n\n{}\n", index + 1, fenced(&content)));
    }
    let name = format!("compact-{}-{}.md", now.strftime("%Y%m%d-%H%M%S"), short_id());
    let path = host.workspace.join(".codeauto/compacted").join(name);
    write_unlisted(&path, text.as_bytes())?;
    Ok(host.show(&path))
}

/// How many messages at the end stay: as many as fit, with no result parted from its call, and
/// never the first.
fn kept_messages(messages: &[Message], max_tokens: u64) -> usize {
    let (mut kept, mut tokens) = (0, 0);
    for message in messages.iter().skip(1).rev().take(MAX_KEPT_MESSAGES) {
        tokens += message.tokens();
        if tokens > max_tokens {
            break;
        }
        kept += 1;
    }
    match messages.get(messages.len() - kept) {
        Some(first) if first.tool_results().next().is_some() => kept - 1,
        _ => kept,
    }
}
