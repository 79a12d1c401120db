//! A change as a reviewer reads it: file by file, and in parts if it is large.

use crate::error::Result;
use crate::git::{Git, TreeId};
use crate::plan::lockfiles::is_lockfile;
use crate::syntax::{is_code, is_test_file};

pub(super) struct Diff {
    pub(super) files: Vec<FileDiff>,
}

pub(super) struct FileDiff {
    pub(super) path: String,
    /// From its `diff --git` line on.
    text: String,
}

impl Diff {
    pub(super) fn between(git: &Git, from: &TreeId, to: &TreeId) -> Result<Self> {
        if from == to {
            return Ok(Self { files: Vec::new() });
        }
        let mut diff = Self::of(git, &[from, to])?;
        // One odd byte would otherwise hide a program from the reviewer.
        for file in diff.files.iter_mut().filter(|it| is_code(&it.path) && it.is_binary()) {
            let own = Self::of(git, &["--text", from, to, "--", &file.path])?;
            file.text = own.files.into_iter().map(|it| it.text.replace('\0', "")).collect();
        }
        Ok(diff)
    }

    /// `arguments` tell `git diff-tree` what to compare.
    pub(super) fn of(git: &Git, arguments: &[&str]) -> Result<Self> {
        let command =
            ["-c", "core.quotePath=false", "diff-tree", "-p", "-M", "-U5", "--no-commit-id"];
        let patch = format!("\n{}", git.run(&[&command[..], arguments].concat())?);
        let mut files = Vec::new();
        for text in patch.split("\ndiff --git ").skip(1) {
            let names = text.lines().next().unwrap_or_default().replace('"', "");
            let path = names.split_once(" b/").map_or(&*names, |(_, path)| path).to_owned();
            files.push(FileDiff { path, text: format!("diff --git {text}\n") });
        }
        Ok(Self { files })
    }

    /// Each has about `size` characters at most, and there is at least one. The programs come last, for the
    /// reviewer who gives the verdict on the whole.
    pub(super) fn parts(&self, size: usize) -> Vec<String> {
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_key(|file| (is_code(&file.path), !is_test_file(&file.path)));
        let mut parts = Vec::new();
        let mut part = String::new();
        for file in files {
            let text = file.shown();
            if !part.is_empty() && part.len() + text.len() > size && text.len() <= size {
                parts.push(std::mem::take(&mut part));
            }
            let mut rest = text.as_str();
            while part.len() + rest.len() > size {
                let room = rest.floor_char_boundary(size.saturating_sub(part.len()));
                let end = rest[..room].rfind('\n').map_or(room, |end| end + 1);
                part.push_str(&rest[..end]);
                rest = &rest[end..];
                parts.push(std::mem::replace(&mut part, format!("({:.200} goes on)\n", file.path)));
            }
            part.push_str(rest);
        }
        parts.push(part);
        parts
    }
}

impl FileDiff {
    pub(super) fn added(&self) -> impl Iterator<Item = &str> {
        self.hunks().filter_map(|line| line.strip_prefix('+'))
    }

    pub(super) fn removed(&self) -> impl Iterator<Item = &str> {
        self.hunks().filter_map(|line| line.strip_prefix('-'))
    }

    fn hunks(&self) -> impl Iterator<Item = &str> {
        self.text.lines().skip_while(|line| !line.starts_with("@@"))
    }

    fn header(&self) -> impl Iterator<Item = &str> {
        self.text.lines().take_while(|line| !line.starts_with("@@"))
    }

    fn is_binary(&self) -> bool {
        self.header().any(|line| line.starts_with("Binary files "))
    }

    /// Says so where it leaves anything out.
    fn shown(&self) -> String {
        let first = self.header().next().unwrap_or_default();
        if is_lockfile(&self.path) {
            format!("{first}\n(a lockfile, which is not shown)\n")
        } else if self.header().any(|line| line.starts_with("deleted file ")) {
            format!("{first}\n(deleted, with its {} lines)\n", self.removed().count())
        } else {
            self.text.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_together_have_every_character() {
        let mut random = fastrand::Rng::with_seed(25);
        for _ in 0..50 {
            let mut files = Vec::new();
            for _ in 0..random.usize(1..6) {
                let lines = (0..random.usize(..40))
                    .map(|_| format!("+{}\n", "界".repeat(random.usize(..150))));
                files.push(FileDiff { path: "a.py".to_owned(), text: lines.collect() });
            }
            let whole: String = files.iter().map(|file| file.text.as_str()).collect();
            let parts = Diff { files }.parts(300);
            assert!(parts.iter().all(|part| part.len() <= 300));
            assert_eq!(parts.concat().replace("(a.py goes on)\n", ""), whole);
        }
    }
}
