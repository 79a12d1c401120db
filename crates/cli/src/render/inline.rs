//! Emphasis, code and links within a line.

use anstyle::Style;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Span, style};

const MARKERS: [char; 7] = ['*', '_', '`', '[', '~', '\\', '&'];
/// After this many bytes, a marker is taken to have no partner.
const MAX_HELD_BYTES: usize = 400;
/// Put around a piece of a line, so that the parser takes it for no list and trims nothing.
const GUARD: char = '\u{a0}';

pub(super) fn render(text: &str, base: Style) -> Vec<Span> {
    let source = format!("{GUARD}{text}{GUARD}");
    let mut spans = Vec::new();
    let mut styles = vec![base];
    let mut links = Vec::new();
    for event in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH) {
        let current = styles.last().copied().unwrap_or(base);
        match event {
            Event::Start(tag) => styles.push(match tag {
                Tag::Strong => current.bold(),
                Tag::Emphasis => current.italic(),
                Tag::Strikethrough => current.strikethrough(),
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                    links.push(dest_url);
                    current.underline()
                }
                _ => current,
            }),
            Event::End(tag) => {
                styles.pop();
                let url = links.pop_if(|_| matches!(tag, TagEnd::Link | TagEnd::Image));
                let url =
                    url.filter(|url| spans.last().is_none_or(|label: &Span| label.text != **url));
                spans.extend(url.map(|url| Span::new(format!(" ({url})"), style::FAINT)));
            }
            Event::Code(code) => spans.push(Span::new(&*code, style::ACCENT)),
            Event::Text(text) | Event::InlineHtml(text) => {
                spans.push(Span::new(text.replace(GUARD, ""), current))
            }
            _ => {}
        }
    }
    spans
}

/// How much of an unfinished line means the same whatever follows.
pub(super) fn settled_length(text: &str) -> usize {
    let Some(marker) = text.find(MARKERS) else { return text.len() };
    let word_end = text.rfind(' ').filter(|space| *space > marker).map_or(0, |space| space + 1);
    let is_open = |span: &Span| span.style != style::ACCENT && span.text.contains(MARKERS);
    match word_end {
        _ if text.len() > MAX_HELD_BYTES => text.len(),
        1.. if !render(&text[..word_end], Style::new()).iter().any(is_open) => word_end,
        _ => marker,
    }
}
