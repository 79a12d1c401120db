//! Finds the commands that test a project, check it in other ways, and install its dependencies.

mod project;
mod setup;

use std::collections::BTreeMap;
use std::path::{Component, Path};

use self::project::Project;
pub(crate) use self::project::VIRTUAL_ENVIRONMENTS;
pub(crate) use self::setup::{has_managed_environment, repeated_setup, setup};
use crate::error::{Result, refuse};
use crate::plan::Tool;

/// What the scripts and make targets for each kind of check are usually called.
const SCRIPT_NAMES: &[(Tool, &[&str])] = &[
    (Tool::IntegrationTest, &["test:integration", "test-integration", "integration-test"]),
    (Tool::EndToEndTest, &["test:e2e", "test-e2e", "e2e"]),
    (Tool::Lint, &["lint"]),
    (Tool::Typecheck, &["typecheck", "type-check", "check-types", "check:types", "tsc", "mypy"]),
    (Tool::Build, &["build"]),
    (Tool::Format, &["format:check", "format-check", "fmt:check", "fmt-check", "check-format"]),
];
/// A file that shows a project's language, and that language's own command for a kind of check.
const STANDARD_COMMANDS: &[(&str, Tool, &str)] = &[
    ("tsconfig.json", Tool::Typecheck, "npx --no-install tsc --noEmit"),
    ("Cargo.toml", Tool::Lint, "cargo clippy"),
    ("Cargo.toml", Tool::Typecheck, "cargo check"),
    ("Cargo.toml", Tool::Build, "cargo build"),
    ("Cargo.toml", Tool::Format, "cargo fmt --check"),
    ("go.mod", Tool::Lint, "go vet ./..."),
    ("go.mod", Tool::Typecheck, "go vet ./..."),
    ("go.mod", Tool::Build, "go build ./..."),
    ("gradlew", Tool::Build, "./gradlew assemble"),
    ("pom.xml", Tool::Build, "mvn compile"),
];
/// A Python tool, which counts if the project configures it.
const PYTHON_TOOLS: &[(&str, Tool, &str)] = &[
    ("ruff", Tool::Lint, "ruff check ."),
    ("flake8", Tool::Lint, "flake8"),
    ("mypy", Tool::Typecheck, "mypy ."),
    ("pyright", Tool::Typecheck, "pyright"),
];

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

/// A manifest that says nothing of tests may only configure a formatter, so it comes last.
pub(crate) fn verify(workspace: &Path) -> Option<String> {
    let project = Project::new(workspace);
    let pyproject = project.text("pyproject.toml");
    let is_python_package = ["[project", "[tool.poetry", "[build-system", "pytest"]
        .iter()
        .any(|sign| pyproject.contains(sign));
    let vitest = match project.node_manager() {
        "npm" => "npx vitest run".to_owned(),
        manager => format!("{manager} vitest run"),
    };
    let has_vitest = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| project.package[key]["vitest"].is_string());
    let has_any = |files: &[&str]| files.iter().any(|file| project.has(file));
    let candidates = [
        (project.has_script("test"), project.script("test")),
        (has_vitest, vitest.clone()),
        (is_python_package, project.python("pytest")),
        (project.has_target("test"), "make test".to_owned()),
        (project.has("Cargo.toml"), "cargo test".to_owned()),
        (project.has("go.mod"), "go test ./...".to_owned()),
        (project.has("pom.xml") && project.has("mvnw"), "./mvnw test".to_owned()),
        (project.has("pom.xml"), "mvn test".to_owned()),
        (project.has("gradlew"), "./gradlew test".to_owned()),
        (has_any(&["build.gradle", "build.gradle.kts"]), "gradle test".to_owned()),
        (has_any(&["pyproject.toml", "setup.py", "pytest.ini"]), project.python("pytest")),
        (project.has("package.json"), vitest),
    ];
    candidates.into_iter().find(|(applies, _)| *applies).map(|(_, command)| command)
}

/// The project's command for each kind of check that a plan may name.
pub(crate) fn commands(workspace: &Path, verify: Option<&str>) -> BTreeMap<Tool, String> {
    let project = Project::new(workspace);
    // From the weakest to the strongest, so that the project's own scripts win.
    let mut commands = BTreeMap::new();
    for tool in [Tool::Test, Tool::IntegrationTest] {
        commands.extend(verify.map(|verify| (tool, verify.to_owned())));
    }
    let settings = project.text("pyproject.toml") + &project.text("setup.cfg");
    for (name, tool, command) in PYTHON_TOOLS.iter().rev() {
        let files = [
            format!("{name}.toml"),
            format!("{name}.ini"),
            format!(".{name}"),
            format!("{name}config.json"),
        ];
        let sections = [format!("[tool.{name}"), format!("[{name}]")];
        if files.iter().any(|file| project.has(file))
            || sections.iter().any(|section| settings.contains(section))
        {
            commands.insert(*tool, project.python(command));
        }
    }
    for (file, tool, command) in STANDARD_COMMANDS {
        if project.has(file) {
            commands.insert(*tool, (*command).to_owned());
        }
    }
    for (tool, names) in SCRIPT_NAMES {
        if let Some(name) = names.iter().find(|name| project.has_script(name)) {
            commands.insert(*tool, project.script(name));
        } else if let Some(name) = names.iter().find(|name| project.has_target(name)) {
            commands.insert(*tool, format!("make {name}"));
        }
    }
    commands
}
