//! Reads files of JSON lines that a crash may have damaged.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use bstr::ByteSlice;
use serde::de::DeserializeOwned;

/// The lines of a file, with `None` for each that is damaged.
pub(crate) fn read<T: DeserializeOwned>(
    path: &Path,
) -> io::Result<impl Iterator<Item = io::Result<Option<T>>> + use<T>> {
    let lines = BufReader::new(File::open(path)?).split(b'\n');
    Ok(lines.flat_map(|line| match line {
        Ok(line) => parse(&line).into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}

fn parse<T: DeserializeOwned>(line: &[u8]) -> Vec<Option<T>> {
    if line.trim_ascii().is_empty() {
        return Vec::new();
    }
    // After a power cut, NULs can stand where some lines were, with a whole line right after them.
    let start = line.rfind_byte(0).map_or(0, |nul| nul + 1);
    let json = line[start..].strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line[start..]);
    match serde_json::from_slice(json) {
        Ok(value) if start > 0 => vec![None, Some(value)],
        Ok(value) => vec![Some(value)],
        Err(_) => vec![None],
    }
}
