//! The text of a PDF, page by page.

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::BfString;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
    InterpreterCache, InterpreterSettings, SoftMask, interpret_page,
};

use super::ToolError;
use crate::base::text::count;

/// A glyph is measured in thousandths of the font's size.
const GLYPH_SIZE: f64 = 1_000.0;
const WORD_GAP: f64 = 150.0;

/// Up to `limit` pages from the one numbered `first`, but no more than fill `size` bytes.
pub(super) fn pages(
    bytes: &[u8],
    first: usize,
    limit: usize,
    size: usize,
) -> Result<String, ToolError> {
    let document = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => "the PDF needs a password.",
        _ => "the PDF is broken.",
    })?;
    let cache = InterpreterCache::new();
    let total = document.pages().len();
    let mut shown = String::new();
    for (index, page) in document.pages().iter().enumerate().skip(first.saturating_sub(1)) {
        let page = format!("[Page {} of {total}]\n{}\n", index + 1, text_of(page, &cache));
        let is_full = shown.len() + page.len() > size || index + 1 - first.max(1) >= limit;
        if is_full && !shown.is_empty() {
            return Ok(format!("{shown}[For more, pass offset {}.]", index + 1));
        }
        shown.push_str(&page);
    }
    Ok(if shown.is_empty() { format!("[The PDF has {}.]", count(total, "page")) } else { shown })
}

fn text_of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> String {
    let settings = InterpreterSettings::default();
    let mut context = Context::new(Affine::IDENTITY, Rect::ZERO, cache, page.xref(), settings);
    let mut writer = TextWriter::default();
    interpret_page(page, &mut context, &mut writer);
    match writer.text.trim() {
        "" => {
            "[It has no text, and may be a scan. Make a picture of it with a command.]".to_owned()
        }
        text => text.to_owned(),
    }
}

/// A PDF has glyphs and their places. The spaces and the line ends come from those.
#[derive(Default)]
struct TextWriter {
    text: String,
    /// Where the last glyph has ended on the page.
    pen: Point,
}

impl Device<'_> for TextWriter {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        for glyph in run.glyphs() {
            let to_page = props.transform * glyph.transform();
            let last_end = to_page.inverse() * self.pen;
            if last_end.y.abs() > GLYPH_SIZE * 0.7 {
                self.text.push('\n');
            } else if last_end.x.abs() > WORD_GAP && !self.text.ends_with(' ') {
                self.text.push(' ');
            }
            match glyph.as_unicode() {
                Some(BfString::Char(character)) => self.text.push(character),
                Some(BfString::String(characters)) => self.text.push_str(&characters),
                None => self.text.push(char::REPLACEMENT_CHARACTER),
            }
            let width = match &**glyph {
                Glyph::Outline(outline) => outline.advance_width().map(f64::from),
                Glyph::Type3(_) => None,
            };
            self.pen = to_page * Point::new(width.unwrap_or(GLYPH_SIZE / 2.0), 0.0);
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {}
    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'_>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }
    fn pop_transparency_group(&mut self) {}
}
