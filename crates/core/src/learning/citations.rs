//! The marks with which a model cites a lesson, such as `[bullet:ref-a1b2c3]`. They are for scoring, and
//! users never see them in an answer.

use std::sync::LazyLock;

use regex::Regex;

const OPENING: &str = "[bullet:";
const MAX_MARK_BYTES: usize = 80;
/// With the section and the score that a model may copy from the playbook.
static MARK: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r" ?\[bullet:[ 0-9A-Za-z_-]{1,30}\]( \[[a-z_]{1,20}\])?( \(\+[0-9]{1,4}/-[0-9]{1,4}\)| \+[0-9]{1,4}/-[0-9]{1,4})?",
    )
});

pub(crate) fn without_marks(text: &str) -> String {
    CitationFilter { held: text.to_owned(), has_begun: false }.finish()
}

/// Removes the marks from a stream, holding back only what may be a part of one.
#[derive(Default)]
pub(crate) struct CitationFilter {
    held: String,
    has_begun: bool,
}

impl CitationFilter {
    pub(crate) fn push(&mut self, more: &str) -> String {
        self.held.push_str(more);
        let mut ready = self.held.len();
        // One mark may follow another.
        while let Some(start) = self.open_mark_before(ready) {
            ready = start;
        }
        // A mark takes the space before it along.
        self.give_out(self.held[..ready].strip_suffix(' ').map_or(ready, str::len))
    }

    pub(crate) fn finish(&mut self) -> String {
        self.give_out(self.held.len())
    }

    fn open_mark_before(&self, end: usize) -> Option<usize> {
        let from = self.held.floor_char_boundary(end.saturating_sub(MAX_MARK_BYTES));
        let mut starts = self.held[from..end].match_indices('[').map(|(index, _)| from + index);
        starts.find(|start| {
            self.held[*start..].starts_with(OPENING) || OPENING.starts_with(&self.held[*start..])
        })
    }

    fn give_out(&mut self, end: usize) -> String {
        let text: String = self.held.drain(..end).collect();
        let opens_reply = !self.has_begun && text.starts_with(OPENING);
        self.has_begun |= !text.is_empty();
        match text.contains(OPENING).then(|| &*MARK) {
            Some(Ok(mark)) if opens_reply => {
                mark.replace_all(&text, "").trim_start_matches(' ').to_owned()
            }
            Some(Ok(mark)) => mark.replace_all(&text, "").into_owned(),
            _ => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_go_however_the_stream_is_split() {
        let far = "很".repeat(40);
        for (reply, shown) in [
            ("I list first [bullet:ref-a1].".to_owned(), "I list first.".to_owned()),
            (format!("[bullet:a] [common_mistakes] +0/-0 {far} [bullet:b] (+1/-0)"), far.clone()),
            ("a[0] and [bull] ".to_owned(), "a[0] and [bull] ".to_owned()),
        ] {
            let mut filter = CitationFilter::default();
            let streamed: String = reply.chars().map(|c| filter.push(&c.to_string())).collect();
            assert_eq!(
                [streamed + &filter.finish(), without_marks(&reply)],
                [shown.clone(), shown]
            );
        }
    }

    #[test]
    fn fuzz_marks() {
        codeauto_testkit::fuzz(&["看 [bullet:ref-a1] [common_mistakes] (+1/-0). a[0]"], |text| {
            let mut filter = CitationFilter::default();
            let streamed: String = text.chars().map(|c| filter.push(&c.to_string())).collect();
            let streamed = streamed + &filter.finish();
            assert!(streamed == text || text.contains("[bullet:"));
        });
    }
}
