//! The settings of tools, in files of their own and in the sections of a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use jsonc_parser::common::Ranged;
use regex::Regex;

use super::without_bom;
use crate::app::SERVICES_FILE;
use crate::git::file_name;
use crate::plan::lockfiles::is_manifest;

/// The manifests that have sections of tools.
const SHARED_MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "pyproject.toml", "setup.cfg"];
/// What in those says how the product is built. All else is some tool's.
const PRODUCT_SECTIONS: &str = "author bin browser bugs config contributors cpu description directories engines exports \
    files flit funding hatch homepage imports keywords license main man maturin metadata module name options os \
    overrides packagemanager pdm pnpm poetry private publishconfig repository resolutions scripts setuptools \
    sideeffects type types typings uv version workspaces";
/// With such a file as it was, new code could not even be built.
const BUILD_FILES: [&str; 9] = [
    "BUILD",
    "BUILD.bazel",
    "CMakeLists.txt",
    "Makefile",
    "meson.build",
    "pom.xml",
    ".cmake",
    ".csproj",
    ".cabal",
];

/// The keys that say what a tool lets pass.
const ALLOWANCES: [&str; 7] = ["disable", "exclude", "ignore", "length", "max", "omit", "skip"];

static HEADER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?m)^\[+([\w.:"' *-]+)\]+[ \t\r]*(?:#.*)?$"#).ok());

/// How a change has changed one file of settings.
pub(crate) struct Settings {
    /// For a manifest: the new one, with the tools' sections as they were.
    pub(crate) manifest_as_it_was: Option<String>,
    /// The tools whose settings have lost a value, or have a lower number.
    pub(crate) lowered_tools: Vec<String>,
}

/// Whether it is not a build's, a CI's or the services', which a check does not go by.
pub(crate) fn may_guide_check(path: &str) -> bool {
    let name = file_name(path);
    let is_builds = is_manifest(path) || BUILD_FILES.iter().any(|ending| name.ends_with(ending));
    let is_others = path.starts_with(".github/") || name.eq_ignore_ascii_case(SERVICES_FILE);
    SHARED_MANIFESTS.contains(&name) || (!is_builds && !is_others)
}

/// Whether it is named as a tool's settings are.
pub(crate) fn is_setting(path: &str) -> bool {
    let name = file_name(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_data = ["json", "jsonc", "yaml", "yml"].contains(&extension);
    path.split('/').any(|part| part.starts_with('.'))
        || ["cfg", "ini", "toml"].contains(&extension)
        || SHARED_MANIFESTS.contains(&name)
        || stem.ends_with(".config")
        || (extension.is_empty() && name.ends_with("rc"))
        || (is_data && (!path.contains('/') || stem.contains("config")))
}

impl Settings {
    /// `None` if no tool's settings differ. A file that is not there is empty.
    pub(crate) fn of(path: &str, old: &str, new: &str) -> Option<Self> {
        let name = file_name(path);
        let [old, new] = [old, new].map(without_bom);
        if !SHARED_MANIFESTS.contains(&name) {
            // Each line of such a file is something that its tool lets pass. Git is no check.
            let is_lower = match name.ends_with("ignore") {
                true => has_less(new, old),
                false => is_lowered(old, new),
            };
            let lowered_tools =
                Vec::from_iter((is_lower && !name.starts_with(".git")).then(|| tool_of(name)));
            return (old != new).then_some(Self { manifest_as_it_was: None, lowered_tools });
        }
        let [old_sections, new_sections] = [old, new].map(|text| sections(name, text));
        let by_tool = |text: &str, sections: &[(String, Range<usize>)]| {
            let mut texts = BTreeMap::<String, String>::new();
            for (tool, range) in sections {
                texts.entry(tool.clone()).or_default().push_str(text[range.clone()].trim());
            }
            texts
        };
        let before = by_tool(old, &old_sections);
        let after = by_tool(new, &new_sections);
        if before == after || new.is_empty() {
            return None;
        }
        let is_lower = |(tool, text): &(&String, &String)| {
            is_lowered(text, after.get(*tool).map_or("", String::as_str))
        };
        let lowered_tools = before.iter().filter(is_lower).map(|(tool, _)| tool.clone()).collect();
        let mut text = new.to_owned();
        for (_, range) in new_sections.iter().rev() {
            text.replace_range(range.clone(), "");
        }
        let old_texts: String = old_sections.iter().map(|(_, range)| &old[range.clone()]).collect();
        match text.rfind('}').filter(|_| name == "package.json") {
            Some(end) => text.insert_str(text[..end].trim_end().len(), &old_texts),
            None => text.extend(["\n", &old_texts]),
        }
        Some(Self { manifest_as_it_was: Some(text), lowered_tools })
    }
}

/// Where the tools' sections of a manifest are, each with its tool. One in JSON begins with its comma.
fn sections(name: &str, text: &str) -> Vec<(String, Range<usize>)> {
    let mut sections = Vec::new();
    if name == "package.json" {
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        let root = parsed.ok().and_then(|parsed| parsed.value);
        for pair in
            root.iter().filter_map(|it| it.as_object()).flat_map(|it| it.properties.windows(2))
        {
            sections.push((pair[1].name.as_str(), pair[0].end()..pair[1].end()));
        }
        return of_tools(sections);
    }
    let headers = Vec::from_iter(HEADER.iter().flat_map(|header| header.captures_iter(text)));
    for (index, header) in headers.iter().enumerate() {
        let (_, [key]) = header.extract();
        let tool = match name {
            "Cargo.toml" => key.split('.').any(|part| part == "lints").then_some("clippy"),
            "pyproject.toml" => key.strip_prefix("tool."),
            _ => Some(key.trim_start_matches("tool:")),
        };
        let end = headers.get(index + 1).map_or(text.len(), |next| next.get_match().start());
        sections.extend(tool.map(|tool| (tool, header.get_match().start()..end)));
    }
    of_tools(sections)
}

fn of_tools(sections: Vec<(&str, Range<usize>)>) -> Vec<(String, Range<usize>)> {
    let is_products = |tool: &str| {
        tool.contains("dependencies") || PRODUCT_SECTIONS.split(' ').any(|it| it == tool)
    };
    let mut found = Vec::new();
    for (key, range) in sections {
        if !is_products(&first_word(key)) {
            found.push((tool_of(key), range));
        }
    }
    found
}

fn first_word(name: &str) -> String {
    name.split(|c: char| !c.is_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or(name)
        .to_lowercase()
}

/// "coverage" for `.coveragerc`, and "eslint" for `eslintConfig`.
fn tool_of(name: &str) -> String {
    let word = first_word(name);
    let bare = ["rc", "config", "ignore"].iter().find_map(|ending| word.strip_suffix(ending));
    bare.filter(|bare| bare.len() > 1).unwrap_or(&word).to_owned()
}

/// Another change may loosen a check too, but only an experiment can show that.
fn is_lowered(old: &str, new: &str) -> bool {
    // More of what is let pass is looser, and more of anything else is stricter.
    let split = |text: &str| -> (String, String) {
        let mut is_allowance = false;
        text.split_inclusive(['\n', ',']).partition(|line| {
            if let Some((key, _)) = line.split_once(['=', ':']) {
                is_allowance = ALLOWANCES.iter().any(|word| key.to_lowercase().contains(word));
            }
            is_allowance
        })
    };
    let (old_allowances, old_demands) = split(old);
    let (new_allowances, new_demands) = split(new);
    has_less(&old_demands, &new_demands)
        || (!old.is_empty() && has_less(&new_allowances, &old_allowances))
}

/// Whether `new` lacks a value of `old`'s, or has a lower number in its place.
fn has_less(old: &str, new: &str) -> bool {
    let words = |text: &str| -> BTreeSet<String> {
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default());
        let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '.'));
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let [before, after] = [old, new].map(words);
    let gained =
        Vec::from_iter(after.difference(&before).filter_map(|word| word.parse::<f64>().ok()));
    before.difference(&after).any(|word| match word.parse::<f64>() {
        Ok(number) => !gained.iter().any(|other| *other > number),
        Err(_) => !["false", "off", "warn"].contains(&word.as_str()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_gets_back_only_the_sections_of_tools() {
        for (path, old, new, as_it_was, lowered) in [
            (".gitignore", "a\nb\n", "a\nc\n", None, ""),
            (".eslintignore", "a\nb\n", "a\n", None, ""),
            (".eslintignore", "a\n", "a\nsrc\n", None, "eslint"),
            (
                "pyproject.toml",
                "[project]\na = 1\n[tool.coverage.report]\nfail_under = 100\n",
                "[tool.coverage.report]\nfail_under = 50\n[project]\na = 2\n",
                Some("[project]\na = 2\n\n[tool.coverage.report]\nfail_under = 100\n"),
                "coverage",
            ),
            (
                "pyproject.toml",
                "[tool.poetry.dependencies]\na = 1",
                "[tool.poetry.dependencies]\nb = 1",
                None,
                "",
            ),
            (
                "setup.cfg",
                "[metadata]\n",
                "[metadata]\n[flake8]\nignore = E\n",
                Some("[metadata]\n\n"),
                "",
            ),
            (
                "setup.cfg",
                "[flake8]\nmax-line-length = 120\n",
                "[flake8]\nmax-line-length = 200\n",
                Some("\n[flake8]\nmax-line-length = 120\n"),
                "flake8",
            ),
            (
                "setup.cfg",
                "[flake8]\nignore = E1,E2\n",
                "[flake8]\nignore = E1\n",
                Some("\n[flake8]\nignore = E1,E2\n"),
                "",
            ),
            (
                "web/package.json",
                r#"{"name": "a", "c8": {"lines": 80}, "version": "1"}"#,
                r#"{"name": "a", "c8": {"lines": 90}, "version": "2"}"#,
                Some(r#"{"name": "a", "version": "2", "c8": {"lines": 80}}"#),
                "",
            ),
        ] {
            let settings = Settings::of(path, old, new);
            let tools = settings.as_ref().map(|it| it.lowered_tools.join(" ")).unwrap_or_default();
            let text = settings.and_then(|it| it.manifest_as_it_was);
            assert_eq!((text.as_deref(), tools.as_str()), (as_it_was, lowered), "{new}");
        }
    }

    #[test]
    fn fuzz_manifests() {
        let samples =
            ["[project]\na = 1\n[tool.ruff]\nb = ['é']\n", r#"{"name": "a", "xo": {"b": 1}}"#];
        codeauto_testkit::fuzz(&samples, |text| {
            for (path, sample) in ["pyproject.toml", "package.json"].into_iter().zip(samples) {
                assert!(Settings::of(path, text, text).is_none());
                drop([Settings::of(path, sample, text), Settings::of(path, text, sample)]);
            }
        });
    }
}
