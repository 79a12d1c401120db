//! The structure of a Markdown text: its headings, its list items and its code.
//!
//! Whatever looks like a box and is none is accounted for, so that no box vanishes.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::fences::{self, lines_of};
use super::label::{Label, names_phase, split_box};
use super::remark::Remark;
use super::topic::Topic;

/// A paragraph of up to this many bytes, such as `**Out of scope:**`, is a caption for what follows.
const MAX_CAPTION_BYTES: usize = 60;

pub(super) struct Outline<'a> {
    pub(super) text: &'a str,
    /// The first stands for the whole file, and has no title.
    pub(super) headings: Vec<Heading<'a>>,
    /// In the order of the text, so that each box is followed by those nested in it.
    pub(super) boxes: Vec<Checkbox<'a>>,
    /// The outermost list items that are no boxes.
    pub(super) bullets: Vec<Bullet<'a>>,
    pub(super) warnings: Vec<Remark>,
    pub(super) passed_over: Vec<Remark>,
    line_starts: Vec<usize>,
    /// Where there are no boxes and no attributes, in order.
    literals: Vec<(Range<usize>, Literal)>,
}

pub(super) struct Heading<'a> {
    pub(super) title: &'a str,
    pub(super) title_start: usize,
    pub(super) parent: Option<usize>,
    /// From the heading to the next one that is not below it.
    pub(super) range: Range<usize>,
    /// From under the heading to the next one.
    pub(super) body: Range<usize>,
    pub(super) level: usize,
    pub(super) label: Option<Label>,
    pub(super) topic: Option<Topic>,
}

impl Heading<'_> {
    /// Whether it is named as one of several, such as "Phase 2" or "US-3".
    pub(super) fn is_step(&self) -> bool {
        self.label.is_some() || names_phase(self.title)
    }
}

pub(super) struct Checkbox<'a> {
    pub(super) title: &'a str,
    /// What is between the brackets.
    pub(super) mark: Range<usize>,
    pub(super) is_ticked: bool,
    /// It is written `[ ]*`.
    pub(super) is_optional: bool,
    /// The whole list item, from the start of its line.
    pub(super) range: Range<usize>,
    /// Where the lines under the title start.
    pub(super) body_start: usize,
    pub(super) parent: Option<usize>,
    pub(super) heading: usize,
    pub(super) caption: &'a str,
}

pub(super) struct Bullet<'a> {
    pub(super) text: &'a str,
    pub(super) start: usize,
    pub(super) heading: usize,
    pub(super) caption: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Literal {
    Code,
    UnclosedCode,
    IndentedCode,
    Comment,
    Html,
    Quote,
    FrontMatter,
}

impl<'a> Outline<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let prepared = fences::prepare(text);
        let whole = 0..text.len();
        let mut outline = Self {
            text,
            headings: vec![Heading {
                title: "",
                title_start: 0,
                parent: None,
                range: whole.clone(),
                body: whole.clone(),
                level: 0,
                label: None,
                topic: None,
            }],
            boxes: Vec::new(),
            bullets: Vec::new(),
            warnings: Vec::new(),
            passed_over: Vec::new(),
            line_starts: lines_of(text, whole).map(|(start, _)| start).collect(),
            literals: vec![(prepared.front_matter, Literal::FrontMatter)],
        };
        outline.read_blocks(&prepared.text);
        for start in prepared.nested {
            outline.warnings.push(Remark::new(
                outline.line_of(start),
                "This fence has fences inside, and is read as holding them all. Give it four backticks to make that certain.",
            ));
        }
        outline.account_for_other_boxes();
        outline
    }

    pub(super) fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    pub(super) fn is_literal(&self, line: &Range<usize>) -> bool {
        self.literal_at(line.end.saturating_sub(2).max(line.start)).is_some()
    }

    /// The heading and those above it.
    pub(super) fn ancestors(&self, heading: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(heading), |index| self.headings[*index].parent)
    }

    /// Those of its caption and of the headings above it, the nearest first.
    pub(super) fn topics_above(&self, checkbox: &Checkbox<'_>) -> Vec<Topic> {
        let mut topics = Vec::from_iter(Topic::of(checkbox.caption));
        topics.extend(self.ancestors(checkbox.heading).filter_map(|it| self.headings[it].topic));
        topics
    }

    /// The indexes of the boxes that start in a part of the text.
    pub(super) fn boxes_in(&self, part: &Range<usize>) -> Range<usize> {
        let before = |offset| self.boxes.partition_point(|checkbox| checkbox.range.start < offset);
        before(part.start)..before(part.end).max(before(part.start))
    }

    fn literal_at(&self, offset: usize) -> Option<&(Range<usize>, Literal)> {
        let index = self.literals.partition_point(|(range, _)| range.end <= offset);
        self.literals.get(index).filter(|(range, _)| range.contains(&offset))
    }

    fn read_blocks(&mut self, prepared: &str) {
        let mut caption = "";
        let mut list_end = 0;
        for (event, range) in Parser::new(prepared).into_offset_iter() {
            let Event::Start(tag) = event else { continue };
            if self.literal_at(range.start).is_some() {
                continue;
            }
            let block = &self.text[range.clone()];
            let is_in_list = range.start < list_end;
            let literal = match tag {
                Tag::CodeBlock(CodeBlockKind::Indented) => Literal::IndentedCode,
                Tag::CodeBlock(_) if fences::is_unclosed(&prepared[range.clone()]) => {
                    Literal::UnclosedCode
                }
                Tag::CodeBlock(_) => Literal::Code,
                Tag::HtmlBlock if block.trim_start().starts_with("<!--") => Literal::Comment,
                Tag::HtmlBlock => Literal::Html,
                Tag::BlockQuote(_) => Literal::Quote,
                Tag::Heading { level, .. } if !is_in_list => {
                    caption = "";
                    self.add_heading(level as usize, range);
                    continue;
                }
                Tag::Paragraph if !is_in_list => {
                    caption = if block.len() <= MAX_CAPTION_BYTES { block } else { "" };
                    continue;
                }
                Tag::Item => {
                    list_end = list_end.max(range.end);
                    self.add_list_item(range, caption, is_in_list);
                    continue;
                }
                _ => continue,
            };
            self.literals.push((range, literal));
        }
    }

    fn add_heading(&mut self, level: usize, range: Range<usize>) {
        let last = self.headings.len() - 1;
        self.headings[last].body.end = range.start;
        let mut parent = last;
        while self.headings[parent].level >= level {
            self.headings[parent].range.end = range.start;
            parent = self.headings[parent].parent.unwrap_or(0);
        }
        let line = self.text[range.clone()].lines().next().unwrap_or_default();
        let title = line.trim_start().trim_start_matches('#').trim_start();
        self.headings.push(Heading {
            title: title.trim_end(),
            title_start: range.start + line.len() - title.len(),
            parent: Some(parent),
            range: range.start..self.text.len(),
            body: range.end..self.text.len(),
            level,
            label: Label::of_heading(title),
            topic: Topic::of(title),
        });
    }

    fn add_list_item(&mut self, range: Range<usize>, caption: &'a str, is_nested: bool) {
        let item = self.text[range.clone()].trim_start();
        let start = range.end - item.len();
        let line = item.split_inclusive('\n').next().unwrap_or_default();
        let content = line.split_once([' ', '\t']).map_or("", |(_, content)| content.trim_start());
        let heading = self.headings.len() - 1;
        let Some((mark, is_ticked, title)) = split_box(content) else {
            if !is_nested {
                let text = item[line.len() - content.len()..].trim();
                self.bullets.push(Bullet { text, start, heading, caption });
            }
            return;
        };
        let body_start = start + line.len();
        let mark_start = body_start - content.len() + 1;
        let starred = title.strip_prefix("* ").or(title.strip_prefix("\\* "));
        let mut parent = self.boxes.len().checked_sub(1);
        while let Some(index) = parent.filter(|index| self.boxes[*index].range.end <= start) {
            parent = self.boxes[index].parent;
        }
        // In "- Out of scope:", the bullet is the caption of the boxes under it.
        let bullet = self.bullets.last().filter(|last| is_nested && self.is_in_bullet(last, start));
        self.boxes.push(Checkbox {
            title: starred.unwrap_or(title).trim(),
            mark: mark_start..mark_start + mark.len(),
            is_ticked,
            is_optional: starred.is_some(),
            range: self.line_starts[self.line_of(start) - 1]..self.end_of_lines(range.end),
            body_start,
            parent,
            heading,
            caption: bullet
                .map(|bullet| bullet.text)
                .filter(|text| is_caption(text))
                .unwrap_or(caption),
        });
    }

    fn is_in_bullet(&self, bullet: &Bullet<'_>, offset: usize) -> bool {
        offset < bullet.start + bullet.text.len()
    }

    /// The parser may count the indentation of the next line to a list item.
    fn end_of_lines(&self, end: usize) -> usize {
        let before = self.text[..end].trim_end_matches([' ', '\t']);
        if before.ends_with('\n') { before.len() } else { end }
    }

    fn account_for_other_boxes(&mut self) {
        let found: HashSet<_> = self.boxes.iter().map(|checkbox| checkbox.range.start).collect();
        for (start, line) in lines_of(self.text, 0..self.text.len()) {
            let Some(title) = open_box_in(line).filter(|_| !found.contains(&start)) else {
                continue;
            };
            let literal = self.literal_at(start + line.trim_end().len() - 1);
            let (place, is_meant) = match literal {
                Some((_, Literal::Code)) => ("it is in a code block".to_owned(), true),
                Some((_, Literal::Comment)) => ("it is in a comment".to_owned(), true),
                Some((_, Literal::Quote)) => ("it is in a quote".to_owned(), true),
                Some((_, Literal::FrontMatter)) => ("it is in the front matter".to_owned(), true),
                Some((fence, Literal::UnclosedCode)) => (
                    format!("the fence on line {} is not closed", self.line_of(fence.start)),
                    false,
                ),
                Some((_, Literal::IndentedCode)) => ("it is indented as code".to_owned(), false),
                Some((_, Literal::Html)) => {
                    ("no blank line parts it from the HTML above".to_owned(), false)
                }
                None if line.trim_start().starts_with('#') => continue,
                None => ("it is not written as \"- [ ] text\" in a list".to_owned(), false),
            };
            let number = self.line_of(start);
            if !is_meant {
                self.warnings.push(Remark::new(
                    number,
                    format!("\"{title}\" is not read as a box: {place}."),
                ));
            }
            self.passed_over.push(Remark::about(number, title, place));
        }
    }
}

fn is_caption(bullet: &str) -> bool {
    bullet.lines().next().is_some_and(|line| line.len() <= MAX_CAPTION_BYTES)
}

/// The title, if a person could take the line for an open box.
fn open_box_in(line: &str) -> Option<&str> {
    let line = line.trim();
    if line.starts_with('|') {
        return line.contains("[ ]").then_some(line);
    }
    let content = line.trim_start_matches(|c: char| {
        c.is_whitespace() || c.is_ascii_digit() || "-*+.)>•–".contains(c)
    });
    let has_marker = content.len() < line.len();
    for mark in
        ["[ ]", "［ ］", "【 】", "☐", "\\[ \\]", "\\[ ]", "[]", "[?]", "[!]", "[_]", "[o]", "[  ]"]
    {
        if let Some(title) = content.strip_prefix(mark)
            && (has_marker || mark == "[ ]" || !mark.is_ascii())
        {
            return Some(title.trim()).filter(|title| title.contains(char::is_alphanumeric));
        }
    }
    None
}
