//! Makes trees out of trees, without touching the checkout.

use codeauto_sys::process::split_nul_ended;

use super::{Git, text};
use crate::error::{At, Result};

impl Git {
    /// `base`, with `paths` as they are in `source`, and with `texts` as the files that they name.
    pub(crate) fn compose(
        &self,
        base: &str,
        source: &str,
        paths: &[String],
        texts: &[(String, String)],
    ) -> Result<String> {
        let listing = ["diff-tree", "-r", "-z", "--no-renames", "--raw", base, source];
        let mut entries = String::new();
        for [facts, path] in split_nul_ended(&self.feed(&listing, b"")?).as_chunks().0 {
            // For a file that `source` lacks the mode is 0, which removes it.
            if let [_, mode, _, object, _] = facts.split(' ').collect::<Vec<_>>()[..]
                && paths.contains(path)
            {
                entries.push_str(&format!("{mode} {object}\t{path}\0"));
            }
        }
        for (path, content) in texts {
            let object = text(self.feed(&["hash-object", "-w", "--stdin"], content.as_bytes())?);
            entries.push_str(&format!("100644 {object}\t{path}\0"));
        }
        self.edit(base, &["update-index", "--replace", "-z", "--index-info"], entries.as_bytes())
    }

    /// `base`, with the changes that lead `from` one tree `to` another. It fails on a conflict.
    pub(crate) fn merge(&self, base: &str, from: &str, to: &str) -> Result<String> {
        let patch = self.feed(&["diff-tree", "-p", "--binary", "--full-index", from, to], b"")?;
        if patch.is_empty() {
            return Ok(base.to_owned());
        }
        self.edit(base, &["apply", "--3way", "--cached", "--whitespace=nowarn"], &patch)
    }

    /// The tree that a command makes of `base`, in an index of its own.
    fn edit(&self, base: &str, arguments: &[&str], input: &[u8]) -> Result<String> {
        let folder = tempfile::tempdir().at(&std::env::temp_dir())?;
        let git = Self { index: Some(folder.path().join("index")), ..self.clone() };
        git.run(&["read-tree", base])?;
        git.feed(arguments, input)?;
        git.run(&["write-tree"])
    }
}
