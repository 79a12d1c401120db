//! The `<progress>` and `<final>` tags that some models put around a reply. Users never see them, nor
//! the citations of lessons.

use crate::learning::CitationFilter;

const PROGRESS: (&str, &str) = ("<progress>", "</progress>");
const FINAL: (&str, &str) = ("<final>", "</final>");

pub(super) struct Untagged {
    pub(super) text: String,
    pub(super) is_progress: bool,
}

/// What users see of a reply in a stored conversation.
pub fn as_shown(reply: &str) -> String {
    untag(reply).text
}

pub(super) fn untag(reply: &str) -> Untagged {
    let mut filter = TagFilter::default();
    let text = filter.push(reply) + &filter.finish();
    Untagged { text, is_progress: filter.state == State::Within(PROGRESS.1) }
}

/// Removes the tags from a stream, holding back only what may turn out to be one.
#[derive(Default)]
pub(super) struct TagFilter {
    state: State,
    held: String,
    citations: CitationFilter,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Start,
    Plain,
    /// With the closing tag to look for.
    Within(&'static str),
}

impl TagFilter {
    pub(super) fn push(&mut self, more: &str) -> String {
        self.held.push_str(more);
        if self.state == State::Start {
            let start = self.held.trim_start();
            if let Some((rest, closing)) = [PROGRESS, FINAL]
                .iter()
                .find_map(|(opening, closing)| Some((start.strip_prefix(opening)?, closing)))
            {
                (self.held, self.state) = (rest.to_owned(), State::Within(closing));
            } else if !PROGRESS.0.starts_with(start) && !FINAL.0.starts_with(start) {
                self.state = State::Plain;
            }
        }
        let ready = match self.state {
            State::Start => 0,
            State::Plain => self.held.len(),
            State::Within(closing) => self
                .held
                .rfind('<')
                .filter(|start| closing.starts_with(self.held[*start..].trim_end()))
                .unwrap_or(self.held.len()),
        };
        self.citations.push(self.held.drain(..ready).as_str())
    }

    pub(super) fn finish(&mut self) -> String {
        let held = std::mem::take(&mut self.held);
        let is_tag = matches!(self.state, State::Within(closing) if held.trim_end() == closing);
        self.citations.push(if is_tag { "" } else { &held }) + &self.citations.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_go_however_the_stream_is_split() {
        for (reply, shown) in [
            ("<final>a < b</final>\n", "a < b"),
            ("\n<progress>读取中", "读取中"),
            ("<fin", "<fin"),
            ("<b>use <final> tags</final>", "<b>use <final> tags</final>"),
        ] {
            let mut filter = TagFilter::default();
            let streamed: String = reply.chars().map(|c| filter.push(&c.to_string())).collect();
            assert_eq!(streamed + &filter.finish(), shown);
            assert_eq!(untag(reply).text, shown);
        }
    }

    #[test]
    fn fuzz_tags() {
        codeauto_testkit::fuzz(
            &["<final>a < b</final>\n", " <progress>读取中</progress>"],
            |reply| {
                let mut filter = TagFilter::default();
                let streamed: String = reply.chars().map(|c| filter.push(&c.to_string())).collect();
                assert_eq!((streamed + &filter.finish()).trim(), untag(reply).text.trim());
            },
        );
    }
}
