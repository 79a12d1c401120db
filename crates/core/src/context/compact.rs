//! Replaces all but the latest messages with a summary.
//!
//! What must not be lost is not left to the summary. The user's requests and the open todos are put
//! back here, and loaded skills and the goal are standing notes, which the conversation repeats.

use codeauto_llm::{Message, Role, estimate_tokens};
use codeauto_sys::short_id;
use jiff::Timestamp;

use crate::agent::Agent;
use crate::base::Event;
use crate::base::text::{clip_middle, count, fenced};
use crate::knowledge::todos::Todos;
use crate::session::{Record, transcript};

const MOST_KEPT_MESSAGES: usize = 8;
const LONGEST_SUMMARY: u64 = 4_000;

impl Agent {
    /// Aims at well under `size` tokens. The user hears of it as a notice. `focus` is there,
    /// if only empty, when the user asked for it.
    pub(crate) async fn compact(&mut self, focus: Option<&str>, size: u64) {
        if !self.is_subagent && !self.hook_compaction(focus).await {
            return;
        }
        let focus = focus.unwrap_or_default();
        let before = self.context_tokens();
        let kept = kept_messages(self.messages(), size / 6);
        let length = self.messages().len() - kept;
        let summary =
            self.summarise(length, focus, (self.window() / 12).min(LONGEST_SUMMARY)).await;
        let whereabouts = match self.archive(length, &summary) {
            Ok(path) => format!("The full text is in {path}"),
            Err(error) => {
                self.events.warn(format!(
                    "The full text of the compacted messages is only in the session's log: {error}"
                ));
                String::new()
            }
        };
        let parts = [
            "The earlier conversation is compacted. Go on from where it stands, and redo nothing that is finished.",
            &self.requests(self.window() / 8),
            &Todos::of(&self.host).reminder().unwrap_or_default(),
            &format!("Summary:\n{summary}"),
            &whereabouts,
        ];
        let summary =
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        self.session.record(Record::Compaction { summary, kept });
        let notice = format!(
            "[compact] {}: about {before} tokens are now {}. {whereabouts}",
            count(length, "message"),
            self.context_tokens()
        );
        self.events.emit(Event::Notice(notice));
    }

    /// The user's first request and the latest ones, word for word as far as they fit.
    fn requests(&self, most_tokens: u64) -> String {
        let Some((first, later)) = self.session.conversation.requests.split_first() else {
            return String::new();
        };
        let first =
            clip_middle(first, if later.is_empty() { most_tokens } else { most_tokens / 2 });
        let mut room = most_tokens.saturating_sub(estimate_tokens(&first));
        let mut latest = Vec::new();
        for request in later.iter().rev() {
            if estimate_tokens(request) > room && !latest.is_empty() {
                break;
            }
            latest.push(clip_middle(request, room));
            room = room.saturating_sub(estimate_tokens(request) + 8);
        }
        let requests: Vec<_> = [first]
            .into_iter()
            .chain(latest.into_iter().rev())
            .map(|request| format!("<request>\n{request}\n</request>"))
            .collect();
        format!("The user's own words, the latest last:\n{}", requests.join("\n"))
    }

    /// Returns the file's path as the model is to see it.
    fn archive(&self, length: usize, summary: &str) -> std::io::Result<String> {
        let now = Timestamp::now();
        let mut text = format!(
            "# Compacted Context — {now}\n\n## Summary\n\n{summary}\n\n## Messages ({length} messages)\n"
        );
        for (index, message) in self.messages()[..length].iter().enumerate() {
            let content = transcript::entries(std::slice::from_ref(message), u64::MAX).join("\n");
            let role = if message.role == Role::User { "user" } else { "assistant" };
            text.push_str(&format!("\n### {}. {role}\n\n{}\n", index + 1, fenced(&content)));
        }
        let folder = self.host.workspace.join(".codeauto/compacted");
        let path =
            folder.join(format!("compact-{}-{}.md", now.strftime("%Y%m%d-%H%M%S"), short_id()));
        crate::base::host::write_unlisted(&path, text.as_bytes()).map(|()| self.host.show(&path))
    }
}

/// How many messages at the end stay: as many as fit, with no result parted from its call, and
/// never the first.
fn kept_messages(messages: &[Message], most_tokens: u64) -> usize {
    let mut tokens = 0;
    let fitting = messages.iter().skip(1).rev().take(MOST_KEPT_MESSAGES).take_while(|message| {
        tokens += message.tokens();
        tokens <= most_tokens
    });
    let kept = fitting.count();
    let opens_with_results = messages
        .get(messages.len() - kept)
        .is_some_and(|first| first.tool_results().next().is_some());
    kept - usize::from(opens_with_results)
}
