//! Makes trees out of trees, without touching the checkout.

use codeauto_sys::process::split_nul_ended;

use super::{Git, TreeId, text};
use crate::error::{At, Result};

pub(crate) enum Merge {
    Clean(TreeId),
    /// With the paths, where git names any.
    Conflict(Vec<String>),
}

/// A file, a link or a submodule in a tree.
pub(crate) struct Entry {
    pub(crate) path: String,
    pub(crate) object: String,
    mode: String,
}

impl Entry {
    pub(crate) fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub(crate) fn is_regular(&self) -> bool {
        self.mode.starts_with("100")
    }
}

impl Git {
    pub(crate) fn files(&self, tree: &TreeId) -> Result<Vec<Entry>> {
        let parse = |entry: &String| {
            let (facts, path) = entry.split_once('\t')?;
            let [mode, _, object] = facts.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some(Entry { path: path.to_owned(), object: object.to_owned(), mode: mode.to_owned() })
        };
        Ok(split_nul_ended(&self.run_with_input(&["ls-tree", "-r", "-z", tree], b"")?)
            .iter()
            .filter_map(parse)
            .collect())
    }

    /// Whether any of `words` is in one of `paths`, or without those in any file of `tree`.
    pub(crate) fn mentions(&self, tree: &TreeId, words: &[&str], paths: &[String]) -> Result<bool> {
        let mut arguments =
            vec!["grep", "--quiet", "--fixed-strings", "--word-regexp", "-f", "-", tree, "--"];
        arguments.extend(paths.iter().map(String::as_str));
        self.succeeds(&arguments, words.join("\n").as_bytes())
    }

    /// `base`, with one text in the place of each of `paths`.
    pub(crate) fn overwrite(
        &self,
        base: &TreeId,
        paths: &[String],
        content: &str,
    ) -> Result<TreeId> {
        let object =
            text(self.run_with_input(&["hash-object", "-w", "--stdin"], content.as_bytes())?);
        self.with_entries(
            base,
            &paths.iter().map(|path| format!("100644 {object}\t{path}\0")).collect::<String>(),
        )
    }

    /// `base`, with `paths` as they are in `source`, and with `texts` as the files that they name.
    pub(crate) fn compose(
        &self,
        base: &TreeId,
        source: &TreeId,
        paths: &[String],
        texts: &[(String, String)],
    ) -> Result<TreeId> {
        let listing = ["diff-tree", "-r", "-z", "--no-renames", "--raw", base, source];
        let mut entries = String::new();
        for [facts, path] in split_nul_ended(&self.run_with_input(&listing, b"")?).as_chunks().0 {
            // For a file that `source` lacks the mode is 0, which removes it.
            if let [_, mode, _, object, _] = facts.split(' ').collect::<Vec<_>>()[..]
                && paths.contains(path)
            {
                entries.push_str(&format!("{mode} {object}\t{path}\0"));
            }
        }
        for (path, content) in texts {
            let object =
                text(self.run_with_input(&["hash-object", "-w", "--stdin"], content.as_bytes())?);
            let is_executable = self.run(&["ls-tree", base, "--", path])?.starts_with("100755");
            let mode = if is_executable { "100755" } else { "100644" };
            entries.push_str(&format!("{mode} {object}\t{path}\0"));
        }
        self.with_entries(base, &entries)
    }

    /// `base`, with the changes that lead `from` one tree `to` another.
    pub(crate) fn merge(&self, base: &TreeId, from: &TreeId, to: &TreeId) -> Result<Merge> {
        let patch =
            self.run_with_input(&["diff-tree", "-p", "--binary", "--full-index", from, to], b"")?;
        if patch.is_empty() {
            return Ok(Merge::Clean(base.to_owned()));
        }
        let (git, _folder) = self.with_own_index(base)?;
        if git.succeeds(&["apply", "--3way", "--cached", "--whitespace=nowarn"], &patch)? {
            return Ok(Merge::Clean(TreeId::new(git.run(&["write-tree"])?)));
        }
        let unmerged =
            split_nul_ended(&git.run_with_input(&["ls-files", "--unmerged", "-z"], b"")?);
        let mut paths: Vec<_> = unmerged
            .iter()
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
            .collect();
        paths.dedup();
        Ok(Merge::Conflict(paths))
    }

    /// Our text, with the changes that lead from the base to theirs. Where both have changed a line, theirs wins.
    pub(crate) fn merge_texts(&self, [ours, base, theirs]: [&str; 3]) -> Result<String> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let mut paths = Vec::new();
        for (name, content) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let path = folder.path().join(name);
            std::fs::write(&path, content).at(&path)?;
            paths.push(path.to_string_lossy().into_owned());
        }
        let merged = self.run_with_input(
            &["merge-file", "--stdout", "--theirs", &paths[0], &paths[1], &paths[2]],
            b"",
        )?;
        Ok(String::from_utf8_lossy(&merged).into_owned())
    }

    fn with_entries(&self, base: &TreeId, entries: &str) -> Result<TreeId> {
        let (git, _folder) = self.with_own_index(base)?;
        git.run_with_input(
            &["update-index", "--replace", "-z", "--index-info"],
            entries.as_bytes(),
        )?;
        git.run(&["write-tree"]).map(TreeId::new)
    }

    /// The index holds `base`, and lasts as long as the folder.
    fn with_own_index(&self, base: &TreeId) -> Result<(Self, tempfile::TempDir)> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let git = Self { index: Some(folder.path().join("index")), ..self.clone() };
        git.run(&["read-tree", base])?;
        Ok((git, folder))
    }
}
