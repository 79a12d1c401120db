//! Finds a project's checklist, and the commands that test it and install its dependencies.

use std::path::{Component, Path};

use codeauto_core::user_file::{find_in_any_case, read_text};
use serde_json::Value;

use crate::checklist::Checklist;
use crate::error::{Result, refuse};

/// A lockfile, its package manager, and how that installs exactly what is locked.
const NODE_MANAGERS: &[(&str, &str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm", "npm ci"),
];
const OTHER_SETUPS: &[(&str, &str)] = &[
    ("uv.lock", "uv sync --frozen"),
    ("poetry.lock", "poetry install"),
    ("Gemfile.lock", "bundle install"),
    ("composer.lock", "composer install"),
];

/// Where a drafted checklist goes.
pub(crate) const TODO_FILE: &str = "tasks/todo.md";

/// The named file, or else of those that are found the first with open items, or with any.
pub(crate) fn best_checklist(
    workspace: &Path,
    named: Option<&str>,
) -> Result<Option<(String, Checklist)>> {
    let paths = named.map_or_else(|| checklists(workspace), |path| vec![path.to_owned()]);
    let read = paths
        .into_iter()
        .map(|path| Checklist::read(&workspace.join(&path)).map(|checklist| (path, checklist)));
    let found = read.collect::<Result<Vec<_>>>()?.into_iter();
    Ok(found.min_by_key(|(_, checklist)| {
        (checklist.open_items().next().is_none(), checklist.items.is_empty())
    }))
}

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

/// `PRD.md` or `tasks/todo.md`, in any letter case.
fn checklists(workspace: &Path) -> Vec<String> {
    let find = |folder: &str, name: &str| {
        Some(format!(
            "{folder}{}",
            find_in_any_case(&workspace.join(folder), name)?.file_name()?.display()
        ))
    };
    [find("", "PRD.md"), find("tasks/", "todo.md")].into_iter().flatten().collect()
}

pub(crate) fn verify(workspace: &Path) -> Option<String> {
    let has = |file: &str| workspace.join(file).exists();
    let text = |file: &str| read_text(&workspace.join(file)).ok().flatten();
    let has_test_target = |makefile: String| {
        makefile.lines().filter_map(|line| line.split_once(':')).any(|(targets, rest)| {
            !targets.starts_with('\t')
                && !rest.starts_with('=')
                && targets.split(' ').any(|target| target == "test")
        })
    };
    if let Some(package) = text("package.json") {
        return Some(node_verify(&serde_json::from_str(&package).unwrap_or_default(), workspace));
    }
    let command = match text("pyproject.toml") {
        Some(_) if has("uv.lock") => "uv run pytest",
        Some(project) if has("poetry.lock") || project.contains("[tool.poetry") => {
            "poetry run pytest"
        }
        Some(_) if has(".venv/bin/python") => ".venv/bin/python -m pytest",
        Some(_) => "pytest",
        None if ["GNUmakefile", "makefile", "Makefile"]
            .into_iter()
            .find_map(text)
            .is_some_and(has_test_target) =>
        {
            "make test"
        }
        None if has("Cargo.toml") => "cargo test",
        None if has("go.mod") => "go test ./...",
        None if has("pom.xml") => {
            if has("mvnw") {
                "./mvnw test"
            } else {
                "mvn test"
            }
        }
        None if has("gradlew") => "./gradlew test",
        None if has("build.gradle") || has("build.gradle.kts") => "gradle test",
        None => return None,
    };
    Some(command.to_owned())
}

fn node_verify(package: &Value, workspace: &Path) -> String {
    let declared = package["packageManager"].as_str().and_then(|name| name.split('@').next());
    let is_used = |(lockfile, manager, _): &&(&str, &str, &str)| {
        declared.map_or(workspace.join(lockfile).exists(), |declared| declared == *manager)
    };
    let manager = NODE_MANAGERS.iter().find(is_used).map_or("npm", |(_, manager, _)| manager);
    let has_script = package["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"));
    match (has_script, manager) {
        // `bun test` is bun's own runner, not the script.
        (true, "bun") => "bun run test".to_owned(),
        (true, _) => format!("{manager} test"),
        (false, "npm") => "npx vitest run".to_owned(),
        (false, _) => format!("{manager} vitest run"),
    }
}

pub(crate) fn setup(workspace: &Path) -> Option<String> {
    let node = NODE_MANAGERS.iter().map(|(lockfile, _, setup)| (*lockfile, *setup));
    node.chain(OTHER_SETUPS.iter().copied())
        .find(|(lockfile, _)| workspace.join(lockfile).exists())
        .map(|(_, setup)| setup.to_owned())
}
