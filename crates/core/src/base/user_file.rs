//! Text files that people write, however their editors save them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::if_exists;

use crate::base::Error;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_NOTE_BYTES: u64 = 512 << 10;

/// In UTF-8, or whatever its BOM says.
pub fn read_text(path: &Path) -> Result<Option<String>, Error> {
    read_up_to(MAX_FILE_BYTES, path)
}

/// Reads Markdown that is meant for the model, with LF line ends.
pub(crate) fn read_note(path: &Path) -> Result<String, Error> {
    let text =
        read_up_to(MAX_NOTE_BYTES, path)?.ok_or_else(|| Error::in_file(path, "no such file"))?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn read_up_to(limit: u64, path: &Path) -> Result<Option<String>, Error> {
    let failed = |error| Error::in_file(path, error);
    let Some(file) = if_exists(fs::metadata(path)).map_err(failed)? else { return Ok(None) };
    // A clone could bring a link to a device or a pipe, which would keep us waiting for ever.
    if !file.is_file() {
        return Err(Error::in_file(path, "not a regular file"));
    }
    if file.len() > limit {
        let limit = if limit < 1 << 20 {
            format!("{} KiB", limit >> 10)
        } else {
            format!("{} MiB", limit >> 20)
        };
        let problem = format!("larger than the limit of {limit}. Split it, or shorten it.");
        return Err(Error::in_file(path, problem));
    }
    let mut bytes = Vec::with_capacity(file.len() as usize);
    File::open(path)
        .and_then(|open| open.take(file.len()).read_to_end(&mut bytes))
        .map_err(failed)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(Some(text.into_owned())),
        (text, _, true) => {
            let line = text.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
            Err(Error::at_line(path, line, "not UTF-8 text. Save the file as UTF-8."))
        }
    }
}

/// The file in `folder` that has this name, exactly or else in another letter case.
pub fn find_in_any_case(folder: &Path, name: &str) -> Option<PathBuf> {
    let entries = fs::read_dir(folder).ok()?.flatten();
    let matches = entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(name));
    Some(matches.min_by_key(|entry| (entry.file_name() != name, entry.file_name()))?.path())
}

/// The Markdown files in `folder` and below it, in order.
pub(crate) fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(folder);
    let walk = walk
        .standard_filters(false)
        .follow_links(true)
        .max_depth(Some(8))
        .sort_by_file_name(Ord::cmp)
        .build();
    let is_markdown =
        |path: &PathBuf| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
    walk.flatten().map(ignore::DirEntry::into_path).filter(is_markdown).collect()
}
