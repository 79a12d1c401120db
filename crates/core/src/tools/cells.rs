//! Shows a notebook to the model.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::{ToolContext, ToolOutput, as_image};
use crate::base::text::{clip_middle, count};
use crate::editing::notebook::{Notebook, Output, Text};
use crate::shell::plain;

const MAX_OUTPUT_TOKENS: u64 = 300;
const MAX_OUTPUT_TOKENS_ALONE: u64 = 4_000;
const MAX_PICTURES: usize = 4;

/// Up to `limit` cells from the one numbered `first`. A cell that is read alone comes with its pictures, and
/// with more of its output.
pub(super) fn show(
    notebook: &Notebook,
    first: usize,
    limit: usize,
    context: &ToolContext,
) -> ToolOutput {
    let total = notebook.cells.len();
    let mut shown = ToolOutput::default();
    for (done, (index, cell)) in
        notebook.cells.iter().enumerate().skip(first.saturating_sub(1)).enumerate()
    {
        let number = index + 1;
        if done >= limit || shown.text.len() > context.page_size {
            shown.text.push_str(&format!("[For more, pass offset {number}.]"));
            break;
        }
        shown.text.push_str(&format!(
            "[Cell {number} of {total}: {}]\n{}\n",
            cell.cell_type,
            cell.source.joined()
        ));
        let mut printed = String::new();
        for output in &cell.outputs {
            let Some(bytes) = picture_of(output) else {
                printed.push_str(&format!("{}\n", text_of(output).trim_end()));
                continue;
            };
            let is_wanted = limit == 1 && shown.images.len() < MAX_PICTURES;
            match is_wanted.then(|| as_image(&bytes, context)).flatten() {
                Some(Ok(picture)) => shown.images.extend(picture.images),
                Some(Err(error)) => printed.push_str(&format!("[{error}]\n")),
                None => printed.push_str(&format!(
                    "[A picture. To see it, pass offset {number} and limit 1.]\n"
                )),
            }
        }
        if !printed.is_empty() {
            let room = if limit == 1 { MAX_OUTPUT_TOKENS_ALONE } else { MAX_OUTPUT_TOKENS };
            shown
                .text
                .push_str(&format!("[Its output]\n{}\n", clip_middle(printed.trim_end(), room)));
        }
    }
    if shown.text.is_empty() {
        shown.text = format!("[The notebook has {}.]", count(total, "cell"));
    }
    shown
}

fn data_of(output: &Output, media_type: &str) -> Option<String> {
    Some(Text::deserialize(output.data.get(media_type)?).ok()?.joined())
}

fn picture_of(output: &Output) -> Option<Vec<u8>> {
    let data = data_of(output, "image/png").or_else(|| data_of(output, "image/jpeg"))?;
    BASE64_STANDARD.decode(String::from_iter(data.split_whitespace())).ok()
}

fn text_of(output: &Output) -> String {
    let text = output.text.as_ref().map(Text::joined).or_else(|| data_of(output, "text/plain"));
    plain(text.unwrap_or_else(|| output.traceback.join("\n")).as_bytes())
}
