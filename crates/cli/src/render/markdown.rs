//! Markdown as it streams. What has been given out is never taken back, so it suits a scrollback.
//!
//! Text is held only while its meaning is open: the first word of a line, an unclosed `*`, a table.

use anstyle::Style;

use super::highlight::Highlighter;
use super::inline::{self, settled_length};
use super::{Span, style, table};

#[derive(Default)]
pub struct Markdown {
    /// The rest of the current line.
    held: String,
    /// The style of the current line, once its start has been given out.
    line_style: Option<Style>,
    /// The backticks or tildes that opened the code block that we are in.
    fence: Option<(String, Highlighter)>,
    table_rows: Vec<String>,
}

impl Markdown {
    pub fn push(&mut self, text: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        for piece in text.split_inclusive('\n') {
            self.held.push_str(piece.trim_end_matches(['\r', '\n']));
            if piece.ends_with('\n') {
                self.end_line(&mut spans)
            } else {
                self.continue_line(&mut spans)
            }
        }
        spans
    }

    pub fn is_in_code(&self) -> bool {
        self.fence.is_some()
    }

    /// Gives out all that is held, and starts afresh.
    pub fn finish(&mut self) -> Vec<Span> {
        let mut spans = if self.held.is_empty() && self.line_style.is_none() {
            Vec::new()
        } else {
            self.push("\n")
        };
        spans.extend(table::render(&std::mem::take(self).table_rows));
        spans
    }

    fn continue_line(&mut self, spans: &mut Vec<Span>) {
        let start = self.held.trim_start();
        let has_words = start.contains(char::is_alphabetic) && !start.starts_with(['|', '`', '~']);
        if self.fence.is_none() && (has_words || self.line_style.is_some()) {
            let base = self.begin_line(spans);
            let settled: String = self.held.drain(..settled_length(&self.held)).collect();
            spans.extend(inline::render(&settled, base));
        }
    }

    fn end_line(&mut self, spans: &mut Vec<Span>) {
        let line = self.held.trim();
        let fence: String = line.chars().take_while(|c| "`~".contains(*c)).collect();
        let is_fresh = self.line_style.is_none();
        match &mut self.fence {
            Some((opening, _)) if line == fence && fence.starts_with(&*opening) => {
                spans.push(Span::line(&self.held, style::FAINT));
                self.fence = None;
            }
            Some((_, code)) => spans.extend(code.line(&self.held)),
            None if is_fresh && line.starts_with('|') => self.table_rows.push(line.to_owned()),
            None if is_fresh && fence.len() >= 3 && !line[fence.len()..].contains('`') => {
                spans.extend(table::render(&std::mem::take(&mut self.table_rows)));
                spans.push(Span::line(&self.held, style::FAINT));
                let code = Highlighter::new(line[fence.len()..].trim());
                self.fence = Some((fence, code));
            }
            None => {
                let base = self.begin_line(spans);
                spans.extend(inline::render(&self.held, base));
                spans.push(Span::new("\n", Style::new()));
            }
        }
        (self.held, self.line_style) = (String::new(), None);
    }

    /// Gives out the line's marker, if that has not happened yet, and returns the line's style.
    fn begin_line(&mut self, spans: &mut Vec<Span>) -> Style {
        if let Some(style) = self.line_style {
            return style;
        }
        spans.extend(table::render(&std::mem::take(&mut self.table_rows)));
        let start = self.held.trim_start();
        let indent = &self.held[..self.held.len() - start.len()];
        let (marker, line_style, rest) = match start.split_once(' ').unwrap_or((start, "")) {
            ("---" | "***" | "___", "") => ("────────", style::FAINT, ""),
            ("-" | "*" | "+", rest) if !rest.is_empty() => ("• ", Style::new(), rest),
            (">", rest) => ("│ ", Style::new().italic(), rest),
            ("#" | "##", rest) => ("", style::STRONG.underline(), rest),
            ("###" | "####" | "#####" | "######", rest) => ("", style::STRONG, rest),
            _ => ("", Style::new(), start),
        };
        spans.push(Span::new(format!("{indent}{marker}"), style::FAINT));
        self.held = rest.to_owned();
        *self.line_style.insert(line_style)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn characters(pieces: impl Iterator<Item = String>) -> Vec<(char, Style)> {
        let mut markdown = Markdown::default();
        let mut spans: Vec<_> = pieces.flat_map(|piece| markdown.push(&piece)).collect();
        spans.extend(markdown.finish());
        spans.iter().flat_map(|span| span.text.chars().map(|c| (c, span.style))).collect()
    }

    #[test]
    fn the_result_is_the_same_however_the_stream_is_split() {
        let source = "# Title\n\nA **bold** `a_b*` snake_case_name, 2 * 3, Vec<u8> [docs](http://x).\n- 你好\n```rs\n# *raw*\n```\n| a | 名 |\n|---|---|\n| long | b |\nend";
        let whole = characters([source.to_owned()].into_iter());
        assert_eq!(whole, characters(source.chars().map(String::from)));
        assert_eq!(
            whole.iter().map(|(c, _)| c).collect::<String>(),
            "Title\n\nA bold a_b* snake_case_name, 2 * 3, Vec<u8> docs (http://x).\n• 你好\n```rs\n# *raw*\n```\na    │ 名\n─────┼───\nlong │ b\nend\n"
        );
        assert!(whole.contains(&('b', style::STRONG)));
    }

    #[test]
    fn plain_words_are_not_held_back() {
        let spans = Markdown::default().push("正在读取 the fi");
        assert_eq!(
            spans.iter().map(|span| span.text.as_str()).collect::<String>(),
            "正在读取 the fi"
        );
    }

    #[test]
    fn fuzz_replies() {
        let reply = "# T\n> a **b _c_** `d` [e](f) ~~g~~\n- 你好\n```\nx\n```\n| a | 名 |\n|:-|-:|\n| \\| | b |\n";
        codeauto_testkit::fuzz(&[reply], |text| {
            let whole = characters([text.to_owned()].into_iter());
            let streamed = characters(text.chars().map(String::from));
            for shown in [whole, streamed].iter().filter(|_| text.contains("\n- 你好\n")) {
                assert!(shown.iter().any(|(c, _)| *c == '好'));
            }
        });
    }
}
