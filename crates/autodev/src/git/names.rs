//! The names of files in a repository, as text.
//!
//! A name need not be UTF-8. Each byte that is not becomes a character of the last private-use plane,
//! and turns back on its way to git or to the disk. So no file is lost or taken for another.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use bstr::ByteVec;

const ESCAPE: u32 = 0x10_FE00;

pub(crate) fn from_bytes(bytes: &[u8]) -> String {
    let mut name = String::new();
    for chunk in bytes.utf8_chunks() {
        name.push_str(chunk.valid());
        for byte in chunk.invalid() {
            name.extend(char::from_u32(ESCAPE + u32::from(*byte)));
        }
    }
    name
}

pub(crate) fn to_bytes(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for character in name.chars() {
        match u32::from(character).checked_sub(ESCAPE).map(u8::try_from) {
            Some(Ok(byte)) => bytes.push(byte),
            _ => bytes.push_char(character),
        }
    }
    bytes
}

pub(crate) fn to_os(name: &str) -> OsString {
    to_bytes(name).into_os_string_lossy()
}

/// Where the file of this name is on disk. A folder's name may end in `/`.
pub(crate) fn below(root: &Path, name: &str) -> PathBuf {
    root.join(to_os(name.trim_end_matches('/')))
}

/// The name of the file at `path`, if that is below `root`.
pub(crate) fn of_path(root: &Path, path: &Path) -> Option<String> {
    let name = from_bytes(path.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes());
    Some(name.replace(std::path::MAIN_SEPARATOR, "/"))
}

/// Reads the output of a git command that has `-z`.
pub(crate) fn split(bytes: &[u8]) -> Vec<String> {
    from_bytes(bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// Writes the input of one.
pub(crate) fn join<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for name in names {
        bytes.extend(to_bytes(name));
        bytes.push(0);
    }
    bytes
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether `path` is `folder`, or lies in it.
pub(crate) fn is_at_or_below(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a path from the repository's root stays in the repository.
pub(crate) fn is_within(path: &str) -> bool {
    !path.contains('\0')
        && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_comes_back_whole() {
        for name in [&b"plain"[..], "说明.txt".as_bytes(), b"caf\xe9", b"\xb2\xe2\xca\xd4/\xff"] {
            assert_eq!(to_bytes(&from_bytes(name)), name);
        }
        assert_ne!(from_bytes(b"a\xe8"), from_bytes(b"a\xe9"));
    }
}
