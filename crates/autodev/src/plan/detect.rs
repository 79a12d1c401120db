//! Finds the commands that test a project and install its dependencies.

mod project;
mod setup;

use std::path::{Component, Path};

use codeauto_sys::names::PYTHON;

use self::project::Project;
pub(crate) use self::project::VIRTUAL_ENVIRONMENTS;
pub(crate) use self::setup::{has_managed_environment, repeated_setup, setup};
use super::makefile;
use crate::error::{Result, refuse};

/// `docs/harness/*` means that folder.
pub(crate) fn docs_folder(text: &str) -> Result<String> {
    let folder = text.trim().trim_end_matches(['*', '/']).trim_start_matches("./");
    let is_plain = Path::new(folder)
        .components()
        .all(|part| matches!(part, Component::Normal(name) if name != ".git"));
    if folder.is_empty() || !is_plain {
        refuse(format!("the docs folder {text} must be a relative path inside the workspace"))
    } else {
        Ok(folder.to_owned())
    }
}

/// The project's test command. A manifest that says nothing of tests may only configure a formatter, so it
/// comes last.
pub(crate) fn verify(workspace: &Path) -> Option<String> {
    let project = Project::new(workspace);
    let may_use_vitest =
        project.has("package.json") && project.package["scripts"]["test"].is_null();
    suites(workspace).into_iter().next().or(may_use_vitest.then(|| vitest(&project)))
}

/// One test command for each language that the project has, the likeliest first.
pub(crate) fn suites(workspace: &Path) -> Vec<String> {
    let project = Project::new(workspace);
    let pyproject = project.text("pyproject.toml");
    let is_python_package = ["[project", "[tool.poetry", "[build-system", "pytest"]
        .iter()
        .any(|sign| pyproject.contains(sign));
    let has_vitest = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| project.package[key]["vitest"].is_string());
    let has_any = |files: &[&str]| files.iter().any(|file| project.has(file));
    let node_tests = project.tests(|name| name.contains(".test."));
    let python = python_without_manifest(&project);
    let candidates = [
        ("node", project.has_script("test"), project.script("test")),
        ("node", has_vitest, vitest(&project)),
        ("python", is_python_package, project.python("pytest")),
        ("make", project.has_target("test"), "make test".to_owned()),
        ("rust", project.has("Cargo.toml"), "cargo test".to_owned()),
        ("go", project.has("go.mod"), "go test ./...".to_owned()),
        ("java", project.has("pom.xml") && project.has("mvnw"), "./mvnw test".to_owned()),
        ("java", project.has("pom.xml"), "mvn test".to_owned()),
        ("java", project.has("gradlew"), "./gradlew test".to_owned()),
        ("java", has_any(&["build.gradle", "build.gradle.kts"]), "gradle test".to_owned()),
        (
            "python",
            has_any(&["pyproject.toml", "setup.py", "pytest.ini"]),
            project.python("pytest"),
        ),
        ("python", python.is_some(), python.unwrap_or_default()),
        (
            "node",
            node_tests.iter().any(|(_, text)| text.contains("node:test")),
            "node --test".to_owned(),
        ),
    ];
    let mut languages = Vec::new();
    let mut commands = Vec::new();
    for (language, applies, command) in candidates {
        if applies && !languages.contains(&language) {
            languages.push(language);
            commands.push(command);
        }
    }
    commands
}

fn vitest(project: &Project<'_>) -> String {
    match project.node_manager() {
        "npm" => "npx vitest run".to_owned(),
        manager => format!("{manager} vitest run"),
    }
}

/// An application often has only its requirements, or nothing but its tests.
fn python_without_manifest(project: &Project<'_>) -> Option<String> {
    if project.text("manage.py").contains("django") {
        return Some(format!("{PYTHON} manage.py test"));
    }
    let tests = project.tests(|name| name.starts_with("test_") && name.ends_with(".py"));
    let (folder, _) = tests.first()?;
    let needs_no_runner = |(own, text): &(&str, String)| {
        own == folder && text.contains("TestCase") && !text.contains("pytest")
    };
    Some(match tests.iter().all(needs_no_runner) {
        true => format!("{PYTHON} -m unittest discover -v -s {folder}"),
        // Unlike `pytest`, this finds the modules beside the tests' folder.
        false => format!("{PYTHON} -m pytest"),
    })
}

/// The scripts and targets that check the code without running it.
pub(crate) fn linters(workspace: &Path) -> Vec<String> {
    let project = Project::new(workspace);
    let mut commands = Vec::new();
    for name in ["lint", "typecheck", "type-check"] {
        if project.has_script(name) {
            commands.push(project.script(name));
        } else if project.has_target(name) {
            commands.push(format!("make {name}"));
        }
    }
    commands
}

/// The command that starts a package's server, and the script behind it.
pub(crate) fn start_script(workspace: &Path) -> Option<(String, String)> {
    let project = Project::new(workspace);
    let name = ["dev", "start", "serve"].into_iter().find(|name| project.has_script(name))?;
    Some((project.script(name), project.package["scripts"][name].as_str()?.to_owned()))
}

/// The package's scripts, the targets and the shell scripts that a command with these `words` may run.
pub(super) fn scripts_behind(words: &[String], workspace: &Path) -> Vec<String> {
    let project = Project::new(workspace);
    let mut scripts = Vec::new();
    for word in words {
        if words[0] == "make" {
            scripts.push(makefile::script_of(&project.makefile(), word));
        } else if word.ends_with(".sh") || (*word == words[0] && word.contains('/')) {
            scripts.extend(Some(project.text(word)).filter(|text| {
                word.ends_with(".sh") || text.lines().take(1).any(|it| it.ends_with("sh"))
            }));
        } else if *word != words[0] {
            let own = ["pre", "", "post"]
                .map(|when| &project.package["scripts"][format!("{when}{word}")]);
            scripts.extend(own.iter().filter_map(|script| script.as_str().map(str::to_owned)));
        }
    }
    scripts
}
