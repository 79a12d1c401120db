//! Drives the built binary, as a user or a script would.

#![cfg(unix)]
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "in a test, a failure is a panic"
)]

mod autodev;
mod browser;
mod chat;
mod claude_code;
mod commands;
mod context;
mod documents;
mod edits;
mod first_start;
mod goals;
mod headless;
mod hooks;
mod instructions;
mod language_servers;
mod learning;
mod log;
mod long_commands;
mod manual;
mod mcp;
mod memory;
mod permissions;
mod providers;
mod reading;
mod repl;
mod sandbox;
mod second_process;
mod sessions;
mod settings;
mod shell;
mod subagents;
mod tui;
mod undo;
mod vendors;
mod weak_models;
mod web;

use codeauto_testkit::{Project, Reply, Value, call, json, say};

fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_codeauto"))
}

const BYPASS: &[&str] = &["-p", "go", "--permission-mode", "bypass"];

fn shell(command: &str) -> Reply {
    call("run_command", json!({"command": command}))
}

/// What a user sees, without the paths, ids and amounts that differ from run to run.
fn steady(project: &Project, screen: &str) -> String {
    let root = project.path("").parent().unwrap().to_string_lossy().into_owned();
    let mut text = screen.replace(&root, "/ROOT");
    for (pattern, stand_in) in [
        (r"autodev/[\d-]+", "autodev/RUN"),
        (r"\b[0-9a-f]{7,8}\b", "ID"),
        (r"\d+ tokens, (\$[\d.]+|cost unknown)|\$\d+\.\d+", "COST"),
        (r"[⠀-⣿] (.*?) \d+s", "… $1"),
        (r"(?m) +$", ""),
    ] {
        text = regex::Regex::new(pattern).unwrap().replace_all(&text, stand_in).into_owned();
    }
    text
}

/// Has the model make `calls`, one a reply, with nothing asked. Returns the results that it got.
fn results_of<const N: usize>(project: &mut Project, calls: [(&str, Value); N]) -> [String; N] {
    let server = project
        .serve(calls.into_iter().map(|(name, input)| call(name, input)).chain([say("done")]));
    project.run(BYPASS).succeeded();
    server.last_request().results().try_into().unwrap()
}

/// Copies a folder of `tests/fixtures` to `~/.codeauto`, as if it had been written in this project.
fn install_home(project: &Project, fixture: &str) {
    project.sh(&format!(
        "cp -R '{}/tests/fixtures/{fixture}/.' ~/.codeauto",
        env!("CARGO_MANIFEST_DIR")
    ));
    let workspace = project.path("").to_string_lossy().into_owned();
    for file in project
        .sh("cd ~/.codeauto && find . -type f")
        .lines()
        .map(|file| format!("~/.codeauto/{file}"))
    {
        project.write(&file, project.read(&file).replace("/home/dev/demo", &workspace));
    }
    let slug = workspace.trim_start_matches('/').replace('/', "-");
    project.sh(&format!(
        "cd ~/.codeauto/projects; if [ -d home-dev-demo ]; then mv home-dev-demo '{slug}'; fi"
    ));
}

/// Scripts that make a name, turn it into another kind of thing, and tell whether that has happened.
const RESHAPINGS: [(&str, &str, &str); 6] = [
    ("echo old > a", "mv a t; mkdir a; mv t a/x", "test -f a/x"),
    ("echo old > a", "rm a; mkdir a; echo new > a/x", "test -f a/x"),
    ("ln -s elsewhere a", "rm a; mkdir a; echo new > a/x", "test -f a/x"),
    ("mkdir a; echo old > a/x", "rm a/x; rmdir a; echo new > a", "test -f a"),
    ("mkdir a; echo old > a/x", "mv a b; ln -s b a", "test -h a"),
    ("mkdir b; echo old > b/x; ln -s b a", "rm a; mv b a", "test ! -h a"),
];
