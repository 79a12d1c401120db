//! Colours for code. The grammars are loaded at the first code block.

use std::sync::LazyLock;

use anstyle::{Ansi256Color, Style};
use syntect::easy::HighlightLines;
use syntect::highlighting::Theme;
use syntect::parsing::SyntaxSet;
use two_face::theme::EmbeddedThemeName;

use super::Span;

/// Grammars can take very long over a minified line.
const MAX_LINE_BYTES: usize = 1_000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
/// It uses the terminal's own colours, so it suits light and dark alike.
static THEME: LazyLock<Theme> =
    LazyLock::new(|| two_face::theme::extra().get(EmbeddedThemeName::Ansi).clone());

pub(super) struct Highlighter(Option<HighlightLines<'static>>);

impl Highlighter {
    pub(super) fn new(language: &str) -> Self {
        let name = language.split([',', ' ']).next().filter(|name| !name.is_empty());
        let grammar = name.and_then(|name| GRAMMARS.find_syntax_by_token(name));
        Self(grammar.map(|grammar| HighlightLines::new(grammar, &THEME)))
    }

    pub(super) fn line(&mut self, line: &str) -> Vec<Span> {
        let line = format!("{line}\n");
        let highlighter = self.0.as_mut().filter(|_| line.len() <= MAX_LINE_BYTES);
        let pieces = highlighter.and_then(|lines| lines.highlight_line(&line, &GRAMMARS).ok());
        let Some(pieces) = pieces else { return vec![Span::new(line, Style::new())] };
        // This theme marks a palette colour with an alpha of 0, and has its number in red.
        let style = |color: syntect::highlighting::Color| {
            let ansi = Ansi256Color(color.r).into_ansi().filter(|_| color.a == 0);
            Style::new().fg_color(ansi.map(Into::into))
        };
        pieces.into_iter().map(|(look, text)| Span::new(text, style(look.foreground))).collect()
    }
}
