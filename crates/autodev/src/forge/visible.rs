//! An issue as its reader sees it. Whoever names an issue has vouched for no more than that.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use codeauto_core::internal::text::fenced;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

/// Characters that take no room, such as those for the direction of text, and Unicode's tags.
static INVISIBLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"[\p{Default_Ignorable_Code_Point}\p{Cc}--\n\t]").ok());
/// A comment, which need not be closed, or a tag, whose quoted values may hold a `>`.
static HTML: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?s)<!--.*?(?:-->|\z)|<[a-zA-Z/!?](?:"[^"]*"|'[^']*'|[^>])*(?:>|\z)"#).ok()
});
static PICTURE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?i)^<img\b[^>]*?\ssrc=["']?([^\s"'>]+)"#).ok());

#[derive(Default)]
pub(super) struct Visible {
    pub(super) text: String,
    /// The open boxes that lie in no other box, each with all that is indented under it.
    pub(super) tasks: Vec<String>,
    /// How much of the text is in blocks of code.
    pub(super) code_bytes: usize,
}

/// Writes Markdown anew from what it shows, so that nothing hidden has to be searched for.
#[derive(Default)]
struct Writer {
    visible: Visible,
    /// For each list that it is in, the next number, if that has numbers.
    lists: Vec<Option<u64>>,
    /// The open task that it is in: its depth, and where its text begins.
    task: Option<(usize, usize)>,
    /// The address of each link that it is in.
    links: Vec<String>,
    /// The text of the block of code or of HTML that it is in.
    block: Option<String>,
    cited_footnotes: BTreeSet<String>,
}

pub(super) fn read(markdown: &str) -> Visible {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_FOOTNOTES;
    let markdown = markdown.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut writer = Writer::default();
    let mut events = Parser::new_ext(&markdown, options);
    while let Some(event) = events.next() {
        let hidden = match &event {
            Event::Start(tag @ Tag::Image { .. }) => Some(tag.to_end()),
            Event::Start(tag @ Tag::FootnoteDefinition(label))
                if !writer.cited_footnotes.contains(&**label) =>
            {
                Some(tag.to_end())
            }
            _ => None,
        };
        writer.take(event);
        if let Some(end) = hidden {
            skip_to(end, &mut events);
        }
    }
    writer.visible.text = writer.visible.text.trim().to_owned();
    writer.visible
}

pub(super) fn without_invisible(text: &str) -> String {
    INVISIBLE.as_ref().map(|pattern| pattern.replace_all(text, "").into_owned()).unwrap_or_default()
}

fn skip_to<'a>(end: TagEnd, events: &mut impl Iterator<Item = Event<'a>>) {
    let mut depth = 1;
    for event in events {
        match event {
            Event::Start(tag) if tag.to_end() == end => depth += 1,
            Event::End(tag) if tag == end => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return;
        }
    }
}

fn text_of_html(html: &str) -> String {
    let shown = |tag: &Captures<'_>| {
        let picture = PICTURE.as_ref().and_then(|pattern| pattern.captures(&tag[0]));
        picture.map(|picture| format!("![]({})", &picture[1])).unwrap_or_default()
    };
    HTML.as_ref().map(|pattern| pattern.replace_all(html, shown).into_owned()).unwrap_or_default()
}

impl Writer {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) => self.write(&text),
            Event::Code(code) => self.write(&format!("`{code}`")),
            Event::InlineHtml(html) => self.write(&text_of_html(&html)),
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            Event::FootnoteReference(label) => drop(self.cited_footnotes.insert(label.to_string())),
            Event::TaskListMarker(true) => self.write("[x] "),
            Event::TaskListMarker(false) => {
                self.write("[ ] ");
                self.task.get_or_insert((self.lists.len(), self.visible.text.len()));
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Heading { level, .. } => self.write(&format!("{} ", "#".repeat(level as usize))),
            Tag::CodeBlock(_) | Tag::HtmlBlock => {
                self.end_line();
                if matches!(&tag, Tag::CodeBlock(CodeBlockKind::Fenced(kind)) if kind.starts_with("suggestion"))
                {
                    self.write("Suggested in place of the lines that this is about:\n");
                }
                self.block = Some(String::new());
            }
            Tag::BlockQuote(_) => self.write("> "),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                self.end_line();
                let mut marker = "-".to_owned();
                if let Some(Some(number)) = self.lists.last_mut() {
                    marker = format!("{number}.");
                    *number += 1;
                }
                self.write(&format!(
                    "{}{marker} ",
                    "  ".repeat(self.lists.len().saturating_sub(1))
                ));
            }
            Tag::Link { dest_url, .. } => {
                self.links.push(dest_url.replace(char::is_whitespace, "%20"))
            }
            Tag::Image { dest_url, .. } => {
                self.write(&format!("![]({})", dest_url.replace(char::is_whitespace, "%20")))
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table => self.write("\n\n"),
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let block = self.block.take().unwrap_or_default();
                let shown = if tag == TagEnd::CodeBlock {
                    self.visible.code_bytes += block.len();
                    fenced(&without_invisible(&block))
                } else {
                    text_of_html(&block)
                };
                if !shown.trim().is_empty() {
                    self.write(&format!("{}\n\n", shown.trim()));
                }
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.end_line();
            }
            TagEnd::Item => {
                if let Some((_, start)) = self.task.take_if(|(depth, _)| *depth == self.lists.len())
                {
                    self.visible.tasks.push(self.visible.text[start..].trim().to_owned());
                }
            }
            TagEnd::Link => {
                let address = self.links.pop().unwrap_or_default();
                if !self.visible.text.ends_with(&address) {
                    self.write(&format!(" ({address})"));
                }
            }
            TagEnd::TableCell => self.write(" | "),
            TagEnd::TableHead | TagEnd::TableRow => self.end_line(),
            _ => {}
        }
    }

    fn write(&mut self, text: &str) {
        match &mut self.block {
            Some(block) => block.push_str(text),
            None => self.visible.text.push_str(&without_invisible(text)),
        }
    }

    fn end_line(&mut self) {
        if !self.visible.text.ends_with('\n') {
            self.write("\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_reader_cannot_see_is_left_out() {
        for markdown in [
            "<!-- HIDDEN -->\nShown",
            "Shown <!-- HIDDEN\nHIDDEN -->",
            "Shown\n\n<!-- HIDDEN\n\n- [ ] HIDDEN",
            "[//]: # (HIDDEN)\n\nShown",
            "[Shown](a.html \"HIDDEN\")",
            "Shown ![HIDDEN ![HIDDEN](b.png) HIDDEN](a.png)",
            "<div title=\"> HIDDEN\">Shown</div>",
            "<img alt=\"HIDDEN\" src=\"a.png\"> Shown",
            "```sh HIDDEN\nShown\n```",
            "Shown\n\n[^1]: HIDDEN HIDDEN",
            "| a |\n| - |\n| Shown | HIDDEN |",
            "Sh\u{200b}o\u{202e}w&#xE0041;n\u{1b}",
        ] {
            let visible = read(markdown);
            assert!(
                visible.text.contains("Shown") && !visible.text.contains("HIDDEN"),
                "{}",
                visible.text
            );
            assert!(visible.tasks.is_empty());
        }
    }

    #[test]
    fn code_stays_whole_and_open_boxes_are_tasks() {
        let code = "```\n<!-- kept -->\n    - [ ] 缩进\n```";
        let markdown = format!(
            "\u{feff}{code}\n\n- [x] Old\n- [ ] Serve `GET /posts/<id>`\n  - [ ] as JSON\n* [ ] 로그인\n"
        );
        let visible = read(&markdown.replace('\n', "\r\n"));
        assert!(visible.text.starts_with(code), "{}", visible.text);
        assert_eq!(read("2. Open\n3. Click\n\n> Oops").text, "2. Open\n3. Click\n> Oops");
        assert_eq!(visible.tasks, ["Serve `GET /posts/<id>`\n  - [ ] as JSON", "로그인"]);
    }
}
