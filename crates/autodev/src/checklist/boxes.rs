//! Finds the outermost boxes of a Markdown text. Those in code, comments and quotes are not boxes.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

const DEFINITION_OF_DONE: &[&str] = &[
    "definition of done",
    "done when",
    "完成标准",
    "完成定义",
    "完成的定义",
    "完成条件",
    "완료 정의",
    "완료의 정의",
    "완료 조건",
    "완료 기준",
];

pub(super) struct Checkbox {
    /// What is between the brackets.
    pub(super) mark: Range<usize>,
    pub(super) is_ticked: bool,
    /// Where the list item ends.
    pub(super) end: usize,
    /// Each with whether it is code or a comment.
    pub(super) lines_below: Vec<(Range<usize>, bool)>,
    pub(super) is_under_definition_of_done: bool,
}

pub(super) fn find(text: &str) -> Vec<Checkbox> {
    let mut boxes: Vec<Checkbox> = Vec::new();
    let mut quote_end = 0;
    // A paragraph that serves as a heading is the weakest of all.
    let mut definition_level: Option<HeadingLevel> = None;
    for (event, range) in
        Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        let Event::Start(tag) = event else { continue };
        let is_definition = || names_definition_of_done(&text[range.clone()]);
        match (tag, boxes.last_mut().filter(|outer| range.start < outer.end)) {
            (Tag::CodeBlock(_) | Tag::HtmlBlock, Some(outer)) => {
                outer.lines_below.iter_mut().for_each(|(line, is_code)| {
                    *is_code |= line.end > range.start && line.start < range.end
                });
            }
            (_, Some(_)) => {}
            _ if range.start < quote_end => {}
            (Tag::BlockQuote(_), _) => quote_end = range.end,
            (Tag::Heading { level, .. }, _)
                if definition_level.is_none_or(|open| level <= open) =>
            {
                definition_level = is_definition().then_some(level);
            }
            (Tag::Paragraph, _) if definition_level.is_none_or(|open| open == HeadingLevel::H6) => {
                definition_level =
                    (is_definition() && range.len() < 40).then_some(HeadingLevel::H6);
            }
            (Tag::Item, _) => boxes.extend(checkbox(text, range, definition_level.is_some())),
            _ => {}
        }
    }
    boxes
}

fn names_definition_of_done(heading: &str) -> bool {
    let heading = heading.to_lowercase().replace(['_', '-', '\u{a0}'], " ");
    let words = heading.trim_start_matches(|c: char| !c.is_alphabetic());
    DEFINITION_OF_DONE.iter().any(|name| words.starts_with(name))
}

fn checkbox(text: &str, item: Range<usize>, is_under_definition_of_done: bool) -> Option<Checkbox> {
    let first_line = text[item.clone()].trim_start().split_inclusive('\n').next()?;
    let line_end = item.end - text[item.clone()].trim_start().len() + first_line.len();
    let after_bracket = first_line.split_once([' ', '\t'])?.1.trim_start().strip_prefix('[')?;
    let (mark, title) = after_bracket.split_once(']')?;
    let is_ticked = match mark.trim() {
        "x" | "X" | "✓" | "✔" | "√" => true,
        "" | "~" | "/" | "-" | ">" => false,
        _ => return None,
    };
    let mark_start = line_end - after_bracket.len();
    let lines_below =
        text[line_end..item.end].split_inclusive('\n').scan(line_end, |start, line| {
            *start += line.len();
            Some((*start - line.len()..*start, false))
        });
    // `[x](url)` is a link.
    (!title.starts_with('(') && !title.trim().is_empty()).then(|| Checkbox {
        mark: mark_start..mark_start + mark.len(),
        is_ticked,
        end: item.end,
        lines_below: lines_below.collect(),
        is_under_definition_of_done,
    })
}
