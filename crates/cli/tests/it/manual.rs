//! Keeps the manual true to the product.

use std::collections::BTreeSet;

use codeauto_core::internal::commands::COMMANDS;
use codeauto_core::internal::settings::KEYS;
use codeauto_testkit::{assert_has, call, json, manual, say};

use crate::project;

fn page(name: &str) -> String {
    manual().into_iter().find(|(path, _)| path.ends_with(name)).unwrap().1
}

/// The first word of each piece of code.
fn names(text: &str) -> BTreeSet<&str> {
    text.split('`').skip(1).step_by(2).filter_map(|code| code.split(' ').next()).collect()
}

/// The cells of the table that has this heading for its first column.
fn table<'a>(page: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    let lines = page.split(&format!("| {heading} |")).nth(1).unwrap().lines().skip(2);
    lines
        .take_while(|line| line.starts_with('|'))
        .map(|row| row[1..].split(" |").collect())
        .collect()
}

#[test]
fn the_tools_and_their_arguments_are_as_listed_and_fit_the_first_request() {
    let mut project = project();
    let server = project.serve([call("read_file", json!({"path": "a.ipynb"})), say("Hi.")]);
    project.write("a.ipynb", r#"{"cells": []}"#);
    crate::language_servers::install_server(&mut project, "exit 1");
    project.write(".claude/skills/a/SKILL.md", "---\ndescription: A\n---\nA\n");
    project.pipe(&[], "hi\n").succeeded();
    let body = server.last_request().body;
    let size = server.requests()[0].body.to_string().len();
    assert!(size <= 10_000, "{size}");

    let page = page("tools.md");
    let rows = table(&page, "Tool");
    let listed =
        rows.iter().flat_map(|row| names(row[0]).into_iter().map(|tool| (tool, names(row[1]))));
    let real = body["tools"].as_array().unwrap().iter().map(|tool| {
        let arguments = tool["input_schema"]["properties"].as_object().unwrap().keys();
        (tool["name"].as_str().unwrap(), arguments.map(String::as_str).collect())
    });
    assert_eq!(listed.collect::<BTreeSet<_>>(), real.collect());
}

#[test]
fn the_slash_commands_are_as_listed() {
    let page = page("chat.md");
    let listed = table(&page, "Command").into_iter().flat_map(|row| names(row[0]));
    let listed: BTreeSet<_> = listed.filter(|name| name.starts_with('/')).collect();
    assert_eq!(listed, COMMANDS.iter().map(|command| command.name).collect());
}

#[test]
fn the_settings_and_their_variables_are_as_listed() {
    let page = page("settings.md");
    let rows = table(&page, "Key");
    let listed =
        rows.iter().map(|row| (names(row[0]).pop_first().unwrap(), names(row[2]).pop_first()));
    assert_eq!(
        listed.collect::<BTreeSet<_>>(),
        KEYS.iter().map(|key| (key.name, key.variable)).collect()
    );
}

#[test]
fn the_manual_stays_short() {
    let words = |page: &str| page.split_whitespace().count();
    let docs = manual().into_iter().filter(|(path, _)| path.parent().unwrap().ends_with("docs"));
    let all: usize = docs.map(|(_, page)| words(&page)).sum();
    assert!((1..=18_000).contains(&all), "{all}");
    let first = words(&page("README.md")) + words(&page("first-night.md"));
    assert!(first <= 1_850, "{first}");
}

#[test]
fn every_link_leads_somewhere() {
    for (path, page) in manual() {
        for link in page.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = String::from_utf8_lossy(&std::fs::read(target).expect(link)).to_lowercase();
            let has_heading = text.replace(' ', "-").contains(&format!("#-{anchor}\n"));
            assert!(anchor.is_empty() || has_heading, "{}: {link}", path.display());
        }
    }
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let project = project();
    project.write("completions", project.run(&["completions", "bash"]).succeeded());
    for (before, typed, expected) in
        [("--yes", "--par", "--parallel"), ("--permission-mode", "acc", "accept-edits")]
    {
        let words = format!("COMP_WORDS=(codeauto autodev run {before} {typed}); COMP_CWORD=4");
        let script = format!(
            ". ./completions; {words}; _codeauto codeauto {typed} {before}; echo $COMPREPLY"
        );
        assert_eq!(project.sh(&format!("bash -c '{script}'")), expected);
    }
    project.run(&["man", "pages"]).succeeded();
    assert_has(&project.read("pages/codeauto-autodev-run.1"), &["\\-\\-parallel", "PRD.md"]);
    assert_has(&project.read("pages/codeauto.1"), &["Exit codes"]);
}
