//! Which files an item may change.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Error, Result};
use crate::plan::lockfiles::manifests_of;

/// Globs as in `.gitignore`, but one without a wildcard names exactly that file or folder.
#[derive(Clone)]
pub(crate) struct Scope {
    globs: Vec<String>,
    matcher: Gitignore,
    /// From the repository's root to the workspace, where the globs start.
    prefix: String,
}

impl Scope {
    pub(crate) fn new(globs: &[String], prefix: &str) -> Result<Self> {
        let invalid = |error| Error::Refused(format!("the scope is invalid: {error}"));
        let mut builder = GitignoreBuilder::new("");
        if globs.iter().all(|glob| glob.starts_with('!')) {
            builder.add_line(None, "*").map_err(invalid)?;
        }
        for glob in globs {
            let (sign, glob) =
                glob.strip_prefix('!').map_or(("", glob.as_str()), |rest| ("!", rest));
            let glob = glob.trim_start_matches("./").trim_end_matches('/');
            let glob = match glob {
                "" | "." => "*".to_owned(),
                _ if glob.contains(['*', '/']) => glob.to_owned(),
                _ => format!("/{glob}"),
            };
            for below in ["", "/**"] {
                builder.add_line(None, &format!("{sign}{glob}{below}")).map_err(invalid)?;
            }
        }
        Ok(Self {
            globs: globs.to_vec(),
            matcher: builder.build().map_err(invalid)?,
            prefix: prefix.to_owned(),
        })
    }

    /// `path` starts at the repository's root.
    pub(crate) fn holds(&self, path: &str) -> bool {
        let matches = |path| self.matcher.matched_path_or_any_parents(path, false).is_ignore();
        self.globs.is_empty() || path.strip_prefix(&self.prefix).is_some_and(matches)
    }

    /// Whether it holds `path`, or the manifest that `path` is the lockfile of.
    pub(crate) fn allows(&self, path: &str) -> bool {
        self.holds(path) || self.holds_manifest_of(path)
    }

    /// Whether `path` is a lockfile, and a manifest that it follows is in the scope.
    fn holds_manifest_of(&self, path: &str) -> bool {
        manifests_of(path)
            .iter()
            .any(|name| self.holds(&Path::new(path).with_file_name(name).to_string_lossy()))
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&if self.globs.is_empty() {
            "the whole project".to_owned()
        } else {
            self.globs.join(", ")
        })
    }
}

/// Reads a JSON list, or a list with commas or spaces. A comma within `{}` belongs to its glob.
pub fn split_globs(text: &str) -> Vec<String> {
    serde_json::from_str(text).unwrap_or_else(|_| {
        let mut depth = 0;
        let separates = |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0 && (",，、".contains(c) || c.is_whitespace())
        };
        let globs = text.split(separates).map(|glob| glob.trim_matches(['`', '"', '\'']));
        globs.filter(|glob| !glob.is_empty()).map(str::to_owned).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_mean_what_people_expect() {
        for (globs, path, expected) in [
            ("src", "app/src/a/b.rs", true),
            ("./src/*", "app/src/a/b.rs", true),
            ("src", "app/lib/src/b.rs", false),
            ("src/**", "src/b.rs", false),
            ("*.{ts,tsx}, docs/", "app/a/b.tsx", true),
            ("README.md", "app/docs/README.md", false),
            ("src/** !src/gen", "app/src/gen/a.rs", false),
            ("!vendor", "app/src/a.rs", true),
        ] {
            assert_eq!(
                Scope::new(&split_globs(globs), "app/").unwrap().holds(path),
                expected,
                "{globs} {path}"
            );
        }
    }
}
