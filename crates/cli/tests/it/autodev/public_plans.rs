//! Other people's plans, each run to its end by a scripted model.
//!
//! The projects that the plans are about are not here. So the model writes a file for each item, and
//! the programs that a plan names all run the stand-in project's tests.

use std::collections::BTreeSet;
use std::path::Path;

use codeauto_testkit::{Reply, Request, Value, call, json};

use super::{calculator, model, report};
use crate::shell;

const PROGRAMS: &str = "bun cargo dotnet flutter go golangci-lint gradle just make mvn mypy node \
    npm npx openspec pnpm poetry pytest python python3 ruff swift tsc uv yarn";

/// How each layout writes a tick, and an open item.
const MARKS: [(&str, &str); 8] = [
    ("- [x]", "- [ ]"),
    ("- [X]", "- [ ]"),
    ("* [x]", "* [ ]"),
    (r#""passes": true"#, r#""passes": false"#),
    (r#""status": "done""#, r#""status": "pending""#),
    (r#""status":"closed""#, r#""status":"open""#),
    ("status: completed", "status: pending"),
    ("status: Done", "status: To Do"),
];

fn write_a_file(request: &Request, turn: usize) -> Reply {
    if !request.text().contains("# Your item") {
        return call("verdict", json!({"met": true, "reason": "Every item has its file."}));
    }
    shell(&format!("echo work > src/{turn}"))
}

/// Only the letters and digits, so that neither Markdown nor the escapes of JSON matter.
fn letters(text: &str) -> String {
    text.replace(|c: char| !c.is_alphanumeric(), "")
}

/// What the requests show of their items, from the headings above each up to `end`.
fn shown(requests: &[Request], heading: &str, end: &str) -> String {
    let mut shown = String::new();
    for text in requests.iter().map(Request::text) {
        let start = text.find("# Where the item stands").or(text.find(heading));
        let rest = start.map_or("", |start| &text[start..]);
        shown.push_str(rest.rsplit_once(end).map_or(rest, |(item, _)| item));
    }
    letters(&shown)
}

/// Returns the figures of the run, or what went wrong.
fn run_to_end(file: &Path) -> Result<String, String> {
    let name = file.file_name().unwrap().to_str().unwrap();
    let mut plan = std::fs::read_to_string(file).unwrap();
    for (ticked, open) in MARKS {
        plan = plan.replace(ticked, open);
    }
    let mut project = calculator("");
    project.write(name, &plan);
    project.write("~/stub", "#!/bin/sh\ncd \"$(git rev-parse --show-toplevel)\" && sh check.sh\n");
    project.sh(&format!(
        "git add {name}; git commit -qm plan; chmod +x ~/stub; mkdir ~/bin; for name in {PROGRAMS}; do cp ~/stub ~/bin/$name; done"
    ));
    let path = format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap());
    project.set("PATH", &path);
    let mut turn = 0;
    let server = project.use_server(model(move |_, request| {
        turn += 1;
        write_a_file(request, turn)
    }));

    let output = super::run(&project, &["--prd", name, "--max-iterations=1000"]);
    if output.code != Some(0) {
        let parked = output.stdout.split("  needs you  ").nth(1).unwrap_or(&output.stdout);
        let cause = if parked.is_empty() { &output.stderr } else { parked };
        return Err(cause.chars().take(600).collect());
    }
    let report = report(&project);
    let lines_of = |key: &str| -> BTreeSet<u64> {
        let remarks: &[Value] = report[key].as_array().unwrap();
        remarks.iter().map(|remark| remark["line"].as_u64().unwrap()).collect()
    };
    let for_person = lines_of("for_person");
    let passed_over = lines_of("passed_over");
    let for_coder = shown(&server.requests(), "# Your item", "# Checks that must pass");
    let for_reviewer = shown(&server.reviews(), "# The item", "# The coder says");
    let mut ticks = 0;
    let mut unlisted = Vec::new();
    for (line, number) in project.read(name).lines().map(str::trim).zip(1..) {
        let is_listed = for_person.contains(&number) || passed_over.contains(&number);
        let is_box = line.starts_with("- [ ]") || line.starts_with("* [ ]");
        let has_status = MARKS.iter().any(|(_, open)| !open.ends_with(']') && line.contains(open));
        if (is_box || has_status) && !is_listed {
            unlisted
                .push((is_box, format!("line {number} is neither ticked nor listed: {line:.200}")));
        }
        if let Some(title) = line.get(1..).and_then(|rest| rest.strip_prefix(" [x]")) {
            ticks += 1;
            if !for_coder.contains(&letters(title)) || !for_reviewer.contains(&letters(title)) {
                return Err(format!("line {number} is ticked, and was not shown: {line}"));
            }
        }
    }
    // A status may stand on another line than the one by which its entry is listed.
    let listed = for_person.len() + passed_over.len();
    if let Some((_, error)) = unlisted.iter().find(|(is_box, _)| *is_box).or(unlisted.get(listed)) {
        return Err(error.clone());
    }
    let audit = project.run(&["autodev", "audit", "HEAD"]);
    if audit.code != Some(0) {
        let first = audit.stdout.split("\nfalse ").nth(1).unwrap_or(&audit.stdout);
        return Err(format!("the audit fails: {first:.600} {:.300}", audit.stderr));
    }
    Ok(format!(
        "{} of {} items, {ticks} boxes ticked, {} for a person, {} passed over",
        report["done"],
        report["total"],
        for_person.len(),
        passed_over.len(),
    ))
}

#[test]
#[ignore = "needs a folder of public plans in CODEAUTO_TEST_PLANS"]
#[allow(clippy::print_stdout, reason = "the figures of each plan are what it is run for")]
fn every_box_is_listed_or_shown_and_ticked() {
    let folder = std::env::var("CODEAUTO_TEST_PLANS").unwrap();
    let mut plans = 0;
    let mut failures = 0;
    for entry in ignore::WalkBuilder::new(folder).sort_by_file_path(Ord::cmp).build() {
        let file = entry.unwrap().into_path();
        if file.extension().is_some_and(|it| it == "md" || it == "json" || it == "jsonl") {
            let result = run_to_end(&file);
            println!("{}: {result:?}", file.display());
            plans += 1;
            failures += usize::from(result.is_err());
        }
    }
    assert!(plans > 0 && failures == 0, "{failures} of {plans} plans did not end well");
}
