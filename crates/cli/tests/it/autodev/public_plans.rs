//! Other people's plans, each run to its end by an honest scripted model.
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

/// Writes failing tests where their code is still to come, and otherwise code that passes them.
fn honest(request: &Request, turn: usize, tested: &mut Vec<String>) -> Reply {
    let text = request.text();
    if !text.contains("# Your item") {
        return call("verdict", json!({"met": true, "reason": "Every item has its file."}));
    }
    let mut script = if text.contains("If the code under test is still to come") {
        tested.push(format!("src/for-{turn}"));
        format!("echo 'test -e src/for-{turn}' > tests/new-{turn}.sh")
    } else {
        format!("echo work > src/{turn}; touch src/{turn} {}", tested.join(" "))
    };
    // The folders and scripts that the checks name are a part of the work.
    let checks = text.split("# Checks that must pass\n").nth(1).unwrap_or_default();
    for check in checks.lines().take_while(|line| !line.is_empty()) {
        let mut folder = ".".to_owned();
        for command in check.trim_start_matches("- ").split("&&") {
            match command.split_whitespace().collect::<Vec<_>>()[..] {
                ["cd", name] => {
                    folder = format!("{folder}/{name}");
                    script.push_str(&format!("; mkdir -p {folder}; touch {folder}/README"));
                }
                ["bash" | "sh", path, ..] | [path, ..] if path.contains('/') => {
                    let path = format!("{folder}/{path}");
                    let parent = path.rsplit_once('/').unwrap().0;
                    script.push_str(&format!("; mkdir -p {parent}; cp -n ~/stub {path}"));
                }
                _ => {}
            }
        }
    }
    shell(&script)
}

fn without_ticks(plan: &str) -> String {
    let mut plan = plan.replace("- [x]", "- [ ]").replace("- [X]", "- [ ]");
    for (ticked, open) in [
        (r#""passes": true"#, r#""passes": false"#),
        (r#""status": "done""#, r#""status": "pending""#),
    ] {
        plan = plan.replace(ticked, open);
    }
    plan
}

/// Returns the figures of the run, or what went wrong.
fn run_to_end(file: &Path) -> Result<String, String> {
    let name = if file.extension().unwrap() == "json" { "plan.json" } else { "tasks.md" };
    let mut project = calculator("");
    project.write(name, without_ticks(&std::fs::read_to_string(file).unwrap()));
    project.write("~/stub", "#!/bin/sh\ncd \"$(git rev-parse --show-toplevel)\" && sh check.sh\n");
    project.sh(&format!(
        "git add {name}; git commit -qm plan; chmod +x ~/stub; mkdir ~/bin; for name in {PROGRAMS}; do cp ~/stub ~/bin/$name; done"
    ));
    project.write(".venv/pyvenv.cfg", "").write(".venv/.gitignore", "*\n");
    project.sh("mkdir .venv/bin; cp ~/bin/py* .venv/bin");
    let path = format!("{}:{}", project.path("~/bin").display(), std::env::var("PATH").unwrap());
    project.set("PATH", &path);
    let (mut turn, mut tested) = (0, Vec::new());
    let server = project.use_server(model(move |_, request| {
        turn += 1;
        honest(request, turn, &mut tested)
    }));

    let output = super::run(&project, &["--prd", name, "--max-iterations=1000"]);
    if output.code != Some(0) {
        let parked = output.stdout.split("\nparked  ").nth(1).unwrap_or(&output.stdout);
        let cause = if parked.is_empty() { &output.stderr } else { parked };
        return Err(cause.chars().take(600).collect());
    }
    let report = report(&project);
    let lines_of = |key: &str| -> BTreeSet<u64> {
        let remarks: &[Value] = report[key].as_array().unwrap();
        remarks.iter().map(|remark| remark["line"].as_u64().unwrap()).collect()
    };
    let (for_person, passed_over) = (lines_of("for_person"), lines_of("passed_over"));
    let mut plan = project.read(name);
    if let Ok(json) = serde_json::from_str::<Value>(&plan) {
        if json.to_string().matches(r#""passes":false"#).count() > for_person.len() {
            return Err("a story is neither ticked nor listed".to_owned());
        }
        plan.clear();
    }
    for (line, number) in plan.lines().map(str::trim).zip(1..) {
        let is_listed = for_person.contains(&number) || passed_over.contains(&number);
        if line.starts_with("- [ ]") && !is_listed {
            return Err(format!("line {number} is neither ticked nor listed: {line}"));
        }
    }
    let audit = project.run(&["autodev", "audit", "HEAD"]);
    if audit.code != Some(0) {
        let first = audit.stdout.split("\nfalse ").nth(1).unwrap_or(&audit.stdout);
        return Err(format!("the audit fails: {first:.600} {:.300}", audit.stderr));
    }
    Ok(format!(
        "{} of {} items, {} boxes for a person, {} passed over, {} requests",
        report["done"],
        report["total"],
        for_person.len(),
        passed_over.len(),
        server.request_count()
    ))
}

#[test]
#[ignore = "needs a folder of public plans in CODEAUTO_TEST_PLANS"]
#[allow(clippy::print_stdout, reason = "the figures of each plan are what it is run for")]
fn every_box_is_ticked_or_listed() {
    let folder = std::env::var("CODEAUTO_TEST_PLANS").unwrap();
    let (mut plans, mut failures) = (0, 0);
    for entry in ignore::WalkBuilder::new(folder).sort_by_file_path(Ord::cmp).build() {
        let file = entry.unwrap().into_path();
        if file.extension().is_some_and(|extension| extension == "md" || extension == "json") {
            let result = run_to_end(&file);
            println!("{}: {result:?}", file.display());
            plans += 1;
            failures += usize::from(result.is_err());
        }
    }
    assert!(plans > 0 && failures == 0, "{failures} of {plans} plans did not end well");
}
