use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::missing::nearest_names;
use super::{Tool, ToolContext, ToolError, ToolOutput, as_image, cells, pdf};
use crate::base::text::{count, digest};
use crate::editing::notebook::Notebook;
use crate::editing::{MAX_FILE_BYTES, TextFile, read_regular_file};
use crate::permissions::Effect;
use crate::web::is_pdf;

const MAX_LINES: usize = 2_000;
const MAX_LINE_BYTES: u64 = 4_000;

pub(super) struct ReadFile;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    #[serde(alias = "file_path", alias = "filepath", alias = "filePath")]
    path: String,
    /// First line, page or cell, from 1.
    #[serde(alias = "start_line")]
    offset: Option<usize>,
    /// How many. Default 2000.
    limit: Option<usize>,
    /// Models that know other agents send this with `start_line`.
    #[schemars(skip)]
    end_line: Option<usize>,
}

impl Tool for ReadFile {
    type Args = Args;

    fn name(&self) -> &str {
        "read_file"
    }

    fn description(&self) -> &str {
        "Read a text file, an image, a PDF by page or a notebook by cell. Lines come as NUMBER|TEXT; the prefix is not part of the file."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Read(args.path.clone().into())]
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        context
            .in_thread(move |context, cancel| {
                read(&args, context, cancel)
                    .map_err(|error| format!("{}: {error}", args.path).into())
            })
            .await
    }
}

fn read(
    args: &Args,
    context: &ToolContext,
    cancel: &CancellationToken,
) -> Result<ToolOutput, ToolError> {
    let path = context.resolve(&args.path)?;
    if is_huge(&path) {
        let mut file = BufReader::new(File::open(&path)?);
        TextFile::decode(file.fill_buf()?)?;
        return Ok(page(file, args, None, context.page_size, cancel)?.0.into());
    }
    let bytes = read_regular_file(&path)?.ok_or_else(|| {
        format!(
            "no such file. list_files finds files by glob.{}",
            nearest_names(&args.path, context)
        )
    })?;
    let hash = digest(&bytes);
    context.seen.add_lines(&path, hash.clone(), 0..0, bytes.len());
    if let Some(image) = as_image(&bytes, context) {
        return image;
    }
    let first = args.offset.unwrap_or(1);
    let limit = args.limit.filter(|limit| *limit > 0).unwrap_or(MAX_LINES);
    if is_pdf(&bytes) {
        return Ok(pdf::pages(&bytes, first, limit, context.page_size)?.into());
    }
    let file = TextFile::decode(&bytes)
        .map_err(|problem| format!("{problem} of {} bytes", bytes.len()))?;
    if let Some(notebook) = Notebook::parse(&args.path, file.text()) {
        return Ok(cells::show(&notebook, first, limit, context));
    }
    let total = bstr::ByteSlice::lines(file.text()).count();
    let (mut text, lines) = page(file.text(), args, Some(total), context.page_size, cancel)?;
    context.seen.add_lines(&path, hash, lines, total);
    if str::from_utf8(file.text()).is_err() {
        text.push_str(
            "[The file is not UTF-8. Other bytes show as \u{fffd}, and edit_file keeps them.]",
        );
    }
    Ok(text.into())
}

fn is_huge(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > MAX_FILE_BYTES)
}

/// The asked-for lines, in bounded memory however long they are. Also returns which lines, counted from
/// 0, are shown whole before any is cut.
fn page(
    mut text: impl BufRead,
    args: &Args,
    total: Option<usize>,
    size: usize,
    cancel: &CancellationToken,
) -> io::Result<(String, Range<usize>)> {
    let first = args.offset.unwrap_or(1).max(1);
    let mut skipped = 0;
    while skipped + 1 < first && !cancel.is_cancelled() && text.skip_until(b'\n')? > 0 {
        skipped += 1;
    }
    let (mut shown, mut first_cut) = (String::new(), None);
    let limit = args.limit.or(args.end_line.map(|last| last.saturating_sub(first - 1)));
    for number in (first..usize::MAX).take(limit.filter(|limit| *limit > 0).unwrap_or(MAX_LINES)) {
        let mut line = Vec::new();
        if text.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let decoded = String::from_utf8_lossy(&line);
        shown.push_str(&format!("{number}|{}", decoded.trim_end_matches(['\r', '\n'])));
        if !line.ends_with(b"\n")
            && let more @ 2.. = text.skip_until(b'\n')?
        {
            shown.push_str(&format!("[… line cut, {more} bytes more: use a command to see them]"));
            first_cut.get_or_insert(number);
        }
        shown.push('\n');
        if shown.len() > size {
            break;
        }
    }
    let next = first + shown.lines().count();
    if !text.fill_buf()?.is_empty() {
        let of_total = total.map(|total| format!(" of {total}")).unwrap_or_default();
        let last = next - 1;
        shown += &format!("[Lines {first}-{last}{of_total}. For more, pass offset {next}.]\n");
    } else if shown.is_empty() {
        shown = format!("[The file has {}.]", count(skipped, "line"));
    }
    Ok((shown, first - 1..first_cut.unwrap_or(next) - 1))
}
