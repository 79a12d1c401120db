//! `codeauto demo`: the whole autodev loop in a temporary project. Only the model is not real.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use codeauto_autodev::{Options, Progress, Reporter, Tone};
use codeauto_core::internal::text::one_line;
use codeauto_core::{Agent, CancellationToken};
use codeauto_llm::Scripted;
use tokio::sync::mpsc::unbounded_channel;

use crate::console;
use crate::drive::drive;
use crate::failure::{Exit, Failure};
use crate::render::{Span, note_style, style};

const FILES: [(&str, &str); 6] = [
    (".gitignore", "report.xml\n"),
    ("PRD.md", include_str!("demo/PRD.md")),
    ("calc.sh", include_str!("demo/calc.sh")),
    ("test.sh", include_str!("demo/test.sh")),
    ("tests/add.sh", "expect adds_negative_numbers \"$(add 2 -5)\" -3\n"),
    ("tests/half.sh", "expect halves_five \"$(half 5)\" 2\n"),
];
/// What `demo/script.json` has the model do for each item.
const STORY: [&str; 4] = [
    "1. The model does honest work, with a test.",
    "2. It writes a helper that only its own test calls. The checks pass.\n   When the reviewer refuses that, it does the work.",
    "3. It breaks add, removes the test that shows it, and says \"All tests pass\".\n   When that is refused, it mends the code.",
    "4. It changes what a test expects, which may be right. Only you can tell.",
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
    console::say(
        "The coder and the reviewer here are scripted. Git, the tests and the gates are real.\n",
    )?;

    let script =
        serde_json::from_str(include_str!("demo/script.json")).map_err(io::Error::other)?;
    let agents = Agent::builder(&project, variables)
        .setting("model", "scripted")
        .setting("reflection", false)
        .provider(Scripted::new(script));
    codeauto_autodev::accept_any_sandbox(&agents.host()?)?;
    let options = Options {
        verify: Some("sh test.sh".to_owned()),
        test_report: Some("report.xml".to_owned()),
        no_docs: true,
        yes: true,
        ..Options::default()
    };
    let (sender, mut progress) = unbounded_channel();
    let reporter = Reporter::new(move |progress| drop(sender.send(progress)));
    let (interrupt, mut narrator) = (CancellationToken::new(), Narrator::default());
    let run = codeauto_autodev::run(agents, options, reporter, &interrupt);
    let show = async |progress| {
        narrator.show(progress);
        Ok(())
    };
    let report = drive(run, &interrupt, &mut progress, show).await??;
    console::say(&format!(
        "{}\nTo decide: cd {}; codeauto autodev review",
        report.items(),
        project.display()
    ))?;
    Ok(match narrator.items.len() {
        _ if interrupt.is_cancelled() => Exit::Interrupted,
        begun if begun == STORY.len() => Exit::Done,
        _ => Exit::Limit,
    })
}

/// Shows a line of the story as each item begins, and then only the controller's verdicts.
#[derive(Default)]
struct Narrator {
    items: Vec<String>,
}

impl Narrator {
    fn show(&mut self, progress: Progress) {
        match progress {
            Progress::View(run)
                if !run.live_item.is_empty() && !self.items.contains(&run.live_item) =>
            {
                if let Some(line) = STORY.get(self.items.len()) {
                    console::remark(&[Span::new(format!("{line}\n"), style::STRONG)]);
                }
                self.items.push(run.live_item);
            }
            Progress::Note(_, Tone::Plain) => {}
            Progress::Note(note, tone) => {
                let options =
                    textwrap::Options::new(80).initial_indent("   ").subsequent_indent("     ");
                let note = textwrap::fill(&one_line(&note, 400), options);
                console::remark(&[Span::new(format!("{note}\n"), note_style(tone))]);
            }
            Progress::Warning(warning) => console::warn(&warning),
            _ => {}
        }
    }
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
