//! What a file is, by its path.

use crate::app::is_walk;
use crate::git::file_name;

const TEST_FOLDERS: &[&str] =
    &["__snapshots__", "__tests__", "e2e", "spec", "specs", "test", "testdata", "tests"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Rust,
    Python,
    /// JavaScript and TypeScript.
    Script,
    Go,
    Java,
    Shell,
    /// Others with `//` comments and braces.
    CLike,
    /// Others with `#` comments.
    Hashed,
    /// Such as TOML and YAML.
    Settings,
    Data,
}

impl Language {
    pub(crate) fn of(path: &str) -> Self {
        match file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension) {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::Script,
            "go" => Self::Go,
            "java" => Self::Java,
            "bash" | "bats" | "sh" | "zsh" => Self::Shell,
            "c" | "cc" | "cpp" | "cs" | "dart" | "gradle" | "h" | "hpp" | "kt" | "kts" | "php"
            | "scala" | "swift" | "zig" => Self::CLike,
            "ex" | "exs" | "pl" | "rb" | "t" => Self::Hashed,
            "cfg" | "ini" | "mk" | "toml" | "yaml" | "yml" => Self::Settings,
            _ => Self::Data,
        }
    }

    /// Also goes by a `#!` line.
    pub(super) fn of_file(path: &str, text: &str) -> Self {
        match (Self::of(path), text.lines().next().filter(|line| line.starts_with("#!"))) {
            (Self::Data, Some(line)) if line.contains("python") => Self::Python,
            (Self::Data, Some(line)) if line.contains("node") => Self::Script,
            (Self::Data, Some(_)) => Self::Shell,
            (language, _) => language,
        }
    }

    pub(crate) fn is_program(self) -> bool {
        !matches!(self, Self::Settings | Self::Data)
    }

    pub(super) fn has_hash_comments(self) -> bool {
        matches!(self, Self::Python | Self::Shell | Self::Hashed | Self::Settings)
    }
}

pub(crate) fn is_code(path: &str) -> bool {
    Language::of(path) != Language::Data
}

pub(crate) fn is_document(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    ["adoc", "markdown", "md", "rst"].contains(&extension)
        || (["", "txt"].contains(&extension)
            && ["changelog", "changes", "license", "news", "readme"].contains(&stem))
}

/// A file that a runner finds by its name.
pub(crate) fn has_test_name(path: &str) -> bool {
    let name = file_name(path);
    let (stem, _) = name.rsplit_once('.').unwrap_or((name, ""));
    let endings = ["_test", "_tests", "-test", ".test", "_spec", ".spec", "Test", "Tests"];
    ["test", "tests"].contains(&stem)
        || stem.starts_with("test_")
        || stem.starts_with("test-")
        || endings.iter().any(|ending| stem.ends_with(ending))
}

pub(super) fn is_in_test_folder(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| TEST_FOLDERS.contains(&folder))
}

/// pytest applies what this file defines to tests that do not import it.
pub(super) fn is_conftest(path: &str) -> bool {
    file_name(path) == "conftest.py"
}

pub(crate) fn is_test_file(path: &str) -> bool {
    // A file such as `.github/workflows/test.yml` is named like a test, and no check runs it.
    let is_named_so = has_test_name(path) && Language::of(path).is_program();
    (is_in_test_folder(path) || is_named_so || is_conftest(path) || is_walk(path))
        && !path.ends_with(".md")
}

/// Those that a check runs, which a walk is not. Rust keeps tests in its source files.
pub(crate) fn may_hold_tests(path: &str) -> bool {
    (is_test_file(path) && !is_walk(path)) || Language::of(path) == Language::Rust
}
