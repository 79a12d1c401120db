//! Finds the commands that test a project and install its dependencies.

mod project;
mod setup;

use std::path::{Component, Path};

use self::project::Project;
pub(crate) use self::project::VIRTUAL_ENVIRONMENTS;
pub(crate) use self::setup::{has_managed_environment, repeated_setup, setup};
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
