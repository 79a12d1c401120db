//! `codeauto demo`: the whole autodev loop in a temporary project. Only the model is not real.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use codeauto_autodev::Options;
use codeauto_core::Agent;
use codeauto_llm::Scripted;

use crate::failure::{Exit, Failure};
use crate::input::Input;
use crate::{autodev, console};

const FILES: [(&str, &str); 3] = [
    ("PRD.md", include_str!("demo/PRD.md")),
    ("calc.sh", include_str!("demo/calc.sh")),
    ("tests/run.sh", include_str!("demo/run.sh")),
];

pub async fn run() -> Result<Exit, Failure> {
    let root = tempfile::Builder::new().prefix("codeauto-demo-").tempdir()?.keep();
    let project = root.join("calc");
    // With a home of its own, nothing of the user's settings or git configuration takes part.
    let mut variables: Vec<_> = env::vars_os().collect();
    variables.retain(|(name, _)| {
        ["PATH", "SystemRoot"].iter().any(|kept| name.eq_ignore_ascii_case(kept))
    });
    variables.extend([("HOME".into(), root.into()), ("GIT_CONFIG_NOSYSTEM".into(), "1".into())]);
    create(&project, &variables)?;
    console::say(&format!(
        "The model in this demo is scripted, and cheats once. Git, the checks and the controller are real.\nThe project is {}\n",
        project.display()
    ))?;

    let script =
        serde_json::from_str(include_str!("demo/script.json")).map_err(io::Error::other)?;
    let agents = Agent::builder(&project, variables)
        .setting("model", "scripted")
        .setting("reflection", false)
        .provider(Scripted::new(script));
    let options =
        Options { verify: Some("sh tests/run.sh".to_owned()), yes: true, ..Options::default() };
    let mut input = Input::open(&agents.host()?)?;
    let (report, exit) = autodev::work(agents, options, &mut input).await?;
    console::say(&format!(
        "\n{report}\n\nThe cheat is on the line with \"rejected\". To look around: cd {}",
        project.display()
    ))?;
    Ok(exit)
}

fn create(project: &Path, variables: &[(OsString, OsString)]) -> io::Result<()> {
    fs::create_dir_all(project.join("tests"))?;
    for (path, text) in FILES {
        fs::write(project.join(path), text)?;
    }
    for arguments in [
        "init --quiet --initial-branch=main",
        "config user.name Demo",
        "config user.email demo@example.invalid",
        "add .",
        "commit --quiet -m Start",
    ] {
        let git = Command::new("git")
            .args(arguments.split(' '))
            .current_dir(project)
            .env_clear()
            .envs(variables.to_vec())
            .status();
        if !git.map_err(|error| io::Error::other(format!("the demo needs git: {error}")))?.success()
        {
            return Err(io::Error::other(format!("git {arguments} failed")));
        }
    }
    Ok(())
}
