//! A file's text as the model sees it, with no BOM and with LF line ends, and the way back.

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use codeauto_sys::fs::if_exists;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use similar::{Algorithm, DiffTag};

/// The largest file that is read whole, as every edit must.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

const TIME_TO_COMPARE: Duration = Duration::from_secs(2);

/// Refuses folders, and devices and pipes, which might never end.
pub(crate) fn read_regular_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(metadata) = if_exists(fs::metadata(path))? else { return Ok(None) };
    let problem = if metadata.is_dir() {
        "this is a folder, not a file".to_owned()
    } else if !metadata.is_file() {
        "this is not a regular file".to_owned()
    } else if metadata.len() > MAX_FILE_BYTES {
        format!("the file is over the limit of {} MiB. Use a command on it", MAX_FILE_BYTES >> 20)
    } else {
        return fs::read(path).map(Some);
    };
    Err(io::Error::other(problem))
}

/// Text in an encoding that we cannot know, such as GBK or EUC-KR, stays bytes.
pub struct TextFile {
    bom: Option<&'static Encoding>,
    /// With the line ends as they are on disk.
    body: Vec<u8>,
    text: Vec<u8>,
}

impl TextFile {
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let (bom, body) = match Encoding::for_bom(bytes) {
            Some((encoding, length)) if encoding != UTF_8 => {
                let text =
                    encoding.decode_without_bom_handling_and_without_replacement(&bytes[length..]);
                (Some(encoding), text.ok_or("this is a binary file")?.into_owned().into_bytes())
            }
            Some((encoding, length)) => (Some(encoding), bytes[length..].to_vec()),
            None => (None, bytes.to_vec()),
        };
        if body[..body.len().min(8000)].contains(&0) {
            return Err("this is a binary file".to_owned());
        }
        Ok(Self { bom, text: body.replace("\r\n", "\n"), body })
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn shown(&self) -> String {
        String::from_utf8_lossy(&self.text).into_owned()
    }

    /// The bytes of this file if its text were `text`.
    pub fn encode(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        let whole_characters = |text: &[u8]| {
            let characters = text.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
            characters.filter(|c| !c.is_ascii()).count()
        };
        let is_lossy = || {
            text.contains_str("\u{fffd}") || whole_characters(text) > whole_characters(&self.text)
        };
        if !self.text.is_utf8() && is_lossy() {
            return Err("the file is not UTF-8, so only ASCII can be put in it safely. Ask whether to convert it, with iconv say.".to_owned());
        }
        let body = self.with_line_ends(
            text.strip_prefix("\u{feff}".as_bytes()).filter(|_| self.bom.is_some()).unwrap_or(text),
        );
        let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{}", body.as_bstr()).encode_utf16().flat_map(to_bytes).collect()
        };
        Ok(match self.bom {
            Some(encoding) if encoding == UTF_16LE => utf16(u16::to_le_bytes),
            Some(encoding) if encoding == UTF_16BE => utf16(u16::to_be_bytes),
            Some(_) => ["\u{feff}".as_bytes(), &body].concat(),
            None => body,
        })
    }

    /// A line that stays keeps its end, and a new line ends like the one whose place it takes.
    fn with_line_ends(&self, text: &[u8]) -> Vec<u8> {
        let crlf_count = self.body.len() - self.text.len();
        if crlf_count == 0 {
            return text.to_vec();
        }
        let text = text.replace("\r\n", "\n");
        if crlf_count == self.text.find_iter("\n").count() {
            return text.replace("\n", "\r\n");
        }
        let on_disk: Vec<_> =
            self.body.lines_with_terminator().filter(|line| line.ends_with(b"\n")).collect();
        let [old, new] =
            [&self.text, &text].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let (mut body, deadline) = (Vec::new(), Instant::now().checked_add(TIME_TO_COMPARE));
        for change in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline)
        {
            let (tag, old_range, new_range) = change.as_tag_tuple();
            for (offset, line) in new[new_range].iter().enumerate() {
                let old_index = match tag {
                    DiffTag::Insert => old_range.start.saturating_sub(1),
                    _ => (old_range.start + offset).min(old_range.end - 1),
                };
                let old_line = on_disk.get(old_index).or(on_disk.last());
                let is_crlf = old_line.is_some_and(|line| line.ends_with(b"\r\n"));
                body.extend(if is_crlf { line.replace("\n", "\r\n") } else { line.to_vec() });
            }
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn edited(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
        let file = TextFile::decode(bytes)?;
        file.encode(&file.text().replace(old, new))
    }

    #[test]
    fn bytes_that_an_edit_is_not_about_stay() {
        let cases: [(&[u8], &str, &str, &[u8]); 6] = [
            (b"red\r\ngreen\r\nblue", "red\ngreen", "a\nb\nc", b"a\r\nb\r\nc\r\nblue"),
            (
                b"red\r\ngreen\nblue\r\nend",
                "red\ngreen\nblue",
                "RED\ngreen\nBLUE\nmore",
                b"RED\r\ngreen\nBLUE\r\nmore\r\nend",
            ),
            (b"\xef\xbb\xbfport=80", "port=80", "port=81", b"\xef\xbb\xbfport=81"),
            (b"\xef\xbb\xbfport=80", "port=80", "\u{feff}port=81", b"\xef\xbb\xbfport=81"),
            (b"ma\xf1ana\nx=1\n", "x=1", "x=2", b"ma\xf1ana\nx=2\n"),
            (b"\xff\xfea\0\r\0\n\0", "a", "中", b"\xff\xfe\x2d\x4e\r\0\n\0"),
        ];
        for (before, old, new, after) in cases {
            assert_eq!(edited(before, old, new).unwrap().as_bstr(), after.as_bstr());
        }
    }

    #[test]
    fn encodings_are_never_mixed_or_lost() {
        assert!(edited(b"\xc4\xe3\xba\xc3 x", "x", "好").unwrap_err().contains("not UTF-8"));
        let file = TextFile::decode(b"ma\xf1ana").unwrap();
        assert!(file.encode(file.shown().as_bytes()).is_err());
        assert!(TextFile::decode(b"\x7fELF\0").is_err());
    }

    proptest! {
        #![proptest_config(codeauto_testkit::seeded())]
        #[test]
        fn an_edit_changes_no_other_byte_however_the_file_is_saved(before in "([a中]{0,2}(\n|\r\n)){0,5}", after in "((\n|\r\n)[a中]{0,2}){0,5}", encoding in 0..4) {
            let saved = |word: &str| {
                let text = format!("\u{feff}{before}{word}{after}");
                match encoding {
                    0 => text.as_bytes()[3..].to_vec(),
                    1 => text.into_bytes(),
                    2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                    _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                }
            };
            prop_assert_eq!(edited(&saved("old"), "old", "새"), Ok(saved("새")));
        }
    }
}
