//! Reads the results that test runners write to files: JUnit XML, and the JSON of our reporters.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use codeauto_core::internal::shell::plain;
use serde::Deserialize;

use crate::error::{Result, refuse};
use crate::state::results::{TestOutcome, TestResults};

const MAX_REPORT_BYTES: u64 = 64 << 20;
const MAVEN: [&str; 2] =
    ["target/surefire-reports/TEST-*.xml", "target/failsafe-reports/TEST-*.xml"];
const GRADLE: &str = "build/test-results/*/TEST-*.xml";
const MODULE_FOLDERS: [&str; 4] = ["", "*/", "*/*/", "*/*/*/"];

/// The reports of one run of a check.
pub(super) struct Reports {
    workspace: PathBuf,
    globs: Vec<String>,
    /// Those that were there before the check, each with its time.
    earlier: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl Reports {
    /// To be called before the check runs. `own` is the folder that our reporters write to.
    pub(super) fn expect(workspace: &Path, own: &Path, users_glob: Option<&str>) -> Result<Self> {
        let has = |name: &str| workspace.join(name).exists();
        let mut in_modules = Vec::from_iter(MAVEN.into_iter().filter(|_| has("pom.xml")));
        if ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
            .into_iter()
            .any(has)
        {
            in_modules.push(GRADLE);
        }
        let below = |folder: &Path, glob: &str| {
            let folder = glob::Pattern::escape(&folder.to_string_lossy());
            Path::new(&folder).join(glob).to_string_lossy().into_owned()
        };
        let mut globs = vec![below(own, "*.json")];
        globs.extend(users_glob.map(|glob| below(workspace, glob)));
        for glob in in_modules {
            globs.extend(MODULE_FOLDERS.map(|folder| below(workspace, &format!("{folder}{glob}"))));
        }
        Ok(Self { earlier: find(&globs)?, workspace: workspace.to_owned(), globs })
    }

    /// What the check has written, and a sentence on each report that cannot be read.
    pub(super) fn read(&self, has_succeeded: bool) -> Result<(TestResults, Vec<String>)> {
        let mut results = TestResults::default();
        let mut problems = Vec::new();
        for (path, time) in find(&self.globs)? {
            if self.earlier.get(&path) == Some(&time) {
                continue;
            }
            if let Err(problem) = read_report(&path, &self.workspace, has_succeeded, &mut results) {
                results.failed += 1;
                problems
                    .push(format!("The test report {} cannot be read: {problem}", path.display()));
            }
        }
        Ok((results, problems))
    }
}

fn find(globs: &[String]) -> Result<BTreeMap<PathBuf, Option<SystemTime>>> {
    let mut files = BTreeMap::new();
    for glob in globs {
        let paths =
            glob::glob(glob).or_else(|error| refuse(format!("{glob} is no glob: {error}")))?;
        // A folder that cannot be read is not one that the check wrote to.
        for path in paths.flatten().filter(|path| path.is_file()) {
            let time = path.metadata().and_then(|file| file.modified()).ok();
            files.insert(path, time);
        }
    }
    Ok(files)
}

type Reading = std::result::Result<(), Box<dyn std::error::Error>>;

fn read_report(
    path: &Path,
    workspace: &Path,
    has_succeeded: bool,
    results: &mut TestResults,
) -> Reading {
    if path.metadata()?.len() > MAX_REPORT_BYTES {
        return Err("it is over 64 MiB".into());
    }
    let bytes = fs::read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    if path.extension().is_some_and(|extension| extension == "json") {
        read_json(&text, workspace, results)
    } else {
        read_junit(text.trim_start_matches('\u{feff}').trim_start(), has_succeeded, results)
    }
}

/// Gradle reports each try of a test that it repeats. In a check that `has_succeeded`, the last one counts.
fn read_junit(text: &str, has_succeeded: bool, results: &mut TestResults) -> Reading {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(text, options)?;
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let is_same = |other: roxmltree::Node<'_, '_>| {
            ["classname", "name"].iter().all(|key| other.attribute(*key) == case.attribute(*key))
        };
        let has_failed =
            case.children().any(|it| it.has_tag_name("failure") || it.has_tag_name("error"));
        if has_succeeded && has_failed && case.next_siblings().skip(1).any(is_same) {
            continue;
        }
        let child = |tag| case.children().find(|node| node.has_tag_name(tag));
        let group =
            case.attribute("classname").or(case.parent().and_then(|up| up.attribute("name")));
        let parts = [group, case.attribute("name")].into_iter().flatten();
        let name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("::");
        match child("failure").or(child("error")) {
            Some(failure) => {
                let text = failure.text().filter(|text| !text.trim().is_empty());
                let message = text.or(failure.attribute("message")).unwrap_or_default();
                results.record(name, TestOutcome::Failed, message);
            }
            None if child("skipped").is_some() => results.record(name, TestOutcome::Skipped, ""),
            None => results.record(name, TestOutcome::Passed, ""),
        }
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: PathBuf,
    status: Option<String>,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

fn read_json(text: &str, workspace: &Path, results: &mut TestResults) -> Reading {
    // JavaScript can write half of a surrogate pair, which no Rust string can hold.
    let text = text.replace("\\ud", "\\u0");
    for file in serde_json::from_str::<JestReport>(&text)?.test_results {
        let path = file.name.strip_prefix(workspace).unwrap_or(&file.name).to_string_lossy();
        let failed_before = results.failed;
        for test in file.assertion_results {
            let outcome = match test.status.as_str() {
                "passed" => TestOutcome::Passed,
                "failed" => TestOutcome::Failed,
                _ => TestOutcome::Skipped,
            };
            let parts = [vec![path.replace('\\', "/")], test.ancestor_titles, vec![test.title]];
            let message = test.failure_messages.unwrap_or_default().join("\n");
            results.record(parts.concat().join("::"), outcome, &plain(message.as_bytes()));
        }
        // A file that cannot be loaded names no test.
        if file.status.as_deref() == Some("failed") && results.failed == failed_before {
            results.failed += 1;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const JUNIT: &str = r#"<?xml version="1.0"?><testsuites><testsuite name="s">
        <testcase classname="a.B" name="adds"/><testcase name="later"><skipped/></testcase>
        <testcase classname="a.B" name="减"><failure message="1 &lt; 2"/></testcase></testsuite></testsuites>"#;
    const JSON: &str = r#"{"testResults": [{"name": "/w/b.js", "status": "failed", "assertionResults": []},
        {"name": "/w/a.js", "assertionResults": [{"ancestorTitles": ["calc"], "title": "adds",
        "status": "failed", "failureMessages": ["\u001b[31mno \ud83d"]}]}]}"#;

    #[test]
    fn only_the_reports_that_a_check_writes_count() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        write("stale.xml", &JUNIT.replace("adds", "stale"));
        let reports = Reports::expect(folder.path(), Path::new("/none"), Some("*.xml")).unwrap();
        write("new.xml", &format!("\u{feff}\r\n{JUNIT}"));
        write("torn.xml", &JUNIT[..90]);
        let (results, problems) = reports.read(false).unwrap();
        assert_eq!(results.listed(), "a.B::adds Passed, a.B::减 Failed, s::later Skipped");
        assert_eq!((results.failed, results.messages["a.B::减"].as_str()), (2, "1 < 2"));
        assert!(matches!(&problems[..], [problem] if problem.contains("torn.xml")));
    }

    #[test]
    fn a_test_that_passes_at_its_second_try_has_passed_if_the_check_has() {
        let tries = r#"<testsuite><testcase name="a"><failure/></testcase><testcase name="a"/></testsuite>"#;
        for (has_succeeded, expected) in [(true, "a Passed"), (false, "a Failed")] {
            let mut results = TestResults::default();
            read_junit(tries, has_succeeded, &mut results).unwrap();
            assert_eq!(results.listed(), expected);
        }
    }

    #[test]
    fn a_file_that_cannot_be_loaded_is_a_failure_without_a_name() {
        let mut results = TestResults::default();
        read_json(JSON, Path::new("/w"), &mut results).unwrap();
        assert_eq!((results.listed().as_str(), results.failed), ("a.js::calc::adds Failed", 2));
        assert!(results.messages["a.js::calc::adds"].starts_with("no "));
    }

    #[test]
    fn fuzz_reports() {
        codeauto_testkit::fuzz(&[JUNIT, JSON], |text| {
            drop(read_junit(text, true, &mut TestResults::default()));
            drop(read_json(text, Path::new("/w"), &mut TestResults::default()));
        });
    }
}
