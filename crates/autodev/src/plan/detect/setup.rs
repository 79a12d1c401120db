//! Finds the command that installs a project's dependencies in a workspace.

use std::path::Path;

use codeauto_core::internal::host::Host;
use codeauto_sys::names::{PYTHON, PYTHON_PROGRAMS};
use codeauto_sys::process::find_program;
use toml_edit::{DocumentMut, Item, Table, Value};

use super::project::{NODE_MANAGERS, Project, VIRTUAL_ENVIRONMENTS};

/// A lockfile, and what installs exactly what it locks.
const PYTHON_LOCKS: [(&str, &str); 2] =
    [("uv.lock", "uv sync --frozen"), ("poetry.lock", "poetry install")];
const OTHER_MANIFESTS: [(&str, &str); 2] =
    [("Gemfile", "bundle install"), ("composer.json", "composer install")];
/// What the dependencies of the tests are usually called, as a file, an extra or a group.
const TEST_GROUPS: [&str; 4] = ["dev", "test", "testing", "tests"];

/// One install for each language. In a monorepo, that happens at its root.
///
/// `users` is the user's own counterpart of `workspace`, which shows how they install. `installed_in` are
/// the folders below it in which they have done so too.
pub(crate) fn setup(
    workspace: &Path,
    users: &Path,
    installed_in: &[String],
    verify: Option<&str>,
    host: &Host,
) -> Option<String> {
    let mut steps = Vec::new();
    for folder in [&String::new()].into_iter().chain(installed_in) {
        let own = workspace.join(folder);
        let theirs = users.join(folder);
        let project = Project::new(&own);
        let python = python(&project, &Project::new(&theirs), verify.unwrap_or_default(), host);
        let others = OTHER_MANIFESTS.iter().filter(|(manifest, _)| project.has(manifest));
        let others = others.map(|(_, command)| (String::new(), (*command).to_owned()));
        for (way_up, command) in node(&project).into_iter().chain(python).chain(others) {
            let step = match joined(folder, &way_up) {
                place if place.is_empty() => command,
                place => format!("cd {} && {command}", shlex::try_quote(&place).ok()?),
            };
            if !steps.contains(&step) {
                steps.push(step);
            }
        }
    }
    match &steps[..] {
        [] | [_] => steps.pop(),
        several => Some(format!("({})", several.join(") && ("))),
    }
}

/// A detected setup, for when its dependencies are installed and only its scripts have to run again.
/// `npm ci` is the one command that would first remove them all.
pub(crate) fn repeated_setup(setup: &str) -> String {
    setup.replace("npm ci", "npm rebuild && npm install --no-save --no-audit --no-fund")
}

/// Whether the setup makes a Python environment by a lockfile.
pub(crate) fn has_managed_environment(folder: &Path) -> bool {
    let project = Project::new(folder);
    nearest(&project, PYTHON_LOCKS).is_some() && !project.has_plain_environment()
}

/// `folder`, and from there `way_up`.
fn joined(folder: &str, way_up: &str) -> String {
    let parts = Vec::from_iter(folder.split_terminator('/'));
    let steps = way_up.matches("../").count();
    let kept = parts[..parts.len().saturating_sub(steps)].iter().map(|part| format!("{part}/"));
    String::from_iter(kept) + &"../".repeat(steps.saturating_sub(parts.len()))
}

/// The command of the nearest lockfile, with the way up to that.
fn nearest<'a>(
    project: &Project<'_>,
    locks: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Option<(String, String)> {
    let found = locks
        .into_iter()
        .filter_map(|(lockfile, command)| Some((project.way_up_to(lockfile)?, command.to_owned())));
    found.min_by_key(|(way_up, _)| way_up.len())
}

fn node(project: &Project<'_>) -> Option<(String, String)> {
    let locks = NODE_MANAGERS.iter().map(|(lockfile, _, command)| (*lockfile, *command));
    if let Some(locked) = nearest(project, locks) {
        return Some(locked);
    }
    let keys = ["dependencies", "devDependencies", "workspaces"];
    let names_any = |key: &&str| match &project.package[key] {
        serde_json::Value::Object(packages) => !packages.is_empty(),
        other => !other.is_null(),
    };
    let command = match project.node_manager() {
        "npm" => "npm install --no-package-lock".to_owned(),
        manager => format!("{manager} install"),
    };
    keys.iter().any(names_any).then_some((String::new(), command))
}

fn python(
    project: &Project<'_>,
    users: &Project<'_>,
    verify: &str,
    host: &Host,
) -> Option<(String, String)> {
    // A file that does not parse counts as empty. The command that needs it will say why.
    let pyproject = project.text("pyproject.toml").parse::<DocumentMut>().unwrap_or_default();
    if !users.has_plain_environment() {
        if let Some(locked) = nearest(project, PYTHON_LOCKS) {
            return Some(locked);
        }
        if pyproject.get("tool").is_some_and(|tools| tools.get("poetry").is_some()) {
            return Some((String::new(), "poetry install".to_owned()));
        }
    }
    let mut arguments = pip_arguments(project, &pyproject);
    if arguments.is_empty() {
        return None;
    }
    let users_environment = VIRTUAL_ENVIRONMENTS
        .iter()
        .find_map(|name| Some(users.way_up_to(&format!("{name}/pyvenv.cfg"))? + name));
    let has_pytest = find_program("pytest", host.variable("PATH")?.as_ref()).is_some();
    if verify.contains("pytest") && (users_environment.is_some() || !has_pytest) {
        arguments.push("pytest".to_owned());
    }
    // A user without an environment works with the packages of the system.
    let option = if users_environment.is_some() { "" } else { " --system-site-packages" };
    let place = users_environment.unwrap_or(VIRTUAL_ENVIRONMENTS[0].to_owned());
    let arguments = shlex::try_join(arguments.iter().map(String::as_str)).ok()?;
    let make = format!("test -d {place} || {PYTHON} -m venv{option} {place}");
    Some((
        String::new(),
        format!("({make}) && {place}/{PYTHON_PROGRAMS}/python -m pip install {arguments}"),
    ))
}

/// Empty if the project declares no dependency.
fn pip_arguments(project: &Project<'_>, pyproject: &Table) -> Vec<String> {
    let mut files = vec!["requirements.txt".to_owned()];
    for group in TEST_GROUPS {
        files.push(format!("requirements-{group}.txt"));
        files.push(format!("requirements_{group}.txt"));
        files.push(format!("{group}-requirements.txt"));
        files.push(format!("requirements/{group}.txt"));
    }
    let mut arguments = Vec::new();
    for file in files.into_iter().filter(|file| project.has(file)) {
        arguments.extend(["-r".to_owned(), file]);
    }
    let own = |key: &str| pyproject.get("project")?.get(key);
    let has_extra =
        |name: &&str| own("optional-dependencies").is_some_and(|it| it.get(name).is_some());
    let extras = for_tests(TEST_GROUPS.into_iter().filter(has_extra).collect());
    let groups = pyproject.get("dependency-groups");
    let has_group = |name: &&str| groups.is_some_and(|groups| groups.get(name).is_some());
    for group in for_tests(TEST_GROUPS.into_iter().filter(has_group).collect()) {
        let entries = groups.and_then(|groups| groups.get(group)?.as_array());
        arguments
            .extend(entries.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned));
    }
    let needs_others =
        own("dependencies").and_then(Item::as_array).is_some_and(|it| !it.is_empty());
    let is_package = project.has("setup.py") || pyproject.contains_key("build-system");
    if !extras.is_empty() {
        arguments.extend(["-e".to_owned(), format!(".[{}]", extras.join(","))]);
    } else if is_package {
        arguments.extend(["-e".to_owned(), ".".to_owned()]);
    } else if needs_others {
        // An application that is no package cannot be installed itself.
        let names = own("dependencies").and_then(Item::as_array).into_iter().flatten();
        arguments.extend(names.filter_map(Value::as_str).map(str::to_owned));
    }
    arguments
}

/// `dev` has far more than the tests need, so it counts only where they have no group of their own.
fn for_tests(mut groups: Vec<&str>) -> Vec<&str> {
    if groups.len() > 1 {
        groups.retain(|group| *group != "dev");
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIP: &str = "(test -d .venv || python3 -m venv --system-site-packages .venv) && .venv/bin/python -m pip install";

    #[test]
    fn each_language_is_installed_with_or_without_a_lockfile() {
        let app = "[project]\ndependencies = ['flask>=3']\n[dependency-groups]\ndev = ['tox']\ntests = ['freezegun']";
        let library = "[project.optional-dependencies]\ndocs = ['sphinx']\ntest = ['mock']";
        let package = r#"{"dependencies": {"a": "1"}}"#;
        let rows: [(&[(&str, &str)], String); 9] = [
            (&[("Cargo.toml", ""), ("package.json", r#"{"dependencies": {}}"#)], String::new()),
            (&[("pyproject.toml", "[tool.ruff]")], String::new()),
            (&[("package.json", package)], "npm install --no-package-lock".into()),
            (
                &[("requirements.txt", ""), ("requirements-dev.txt", "")],
                format!("{PIP} -r requirements.txt -r requirements-dev.txt"),
            ),
            (&[("pyproject.toml", app)], format!("{PIP} freezegun 'flask>=3'")),
            (&[("pyproject.toml", library)], format!("{PIP} -e '.[test]'")),
            (
                &[("uv.lock", ""), ("package-lock.json", "")],
                "(npm ci) && (uv sync --frozen)".into(),
            ),
            (&[("web/package-lock.json", "")], "cd web/ && npm ci".into()),
            (
                &[("pnpm-lock.yaml", ""), ("web/package.json", package)],
                "pnpm install --frozen-lockfile".into(),
            ),
        ];
        for (files, expected) in rows {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path();
            for name in [".git", "web"] {
                std::fs::create_dir(root.join(name)).unwrap();
            }
            for (name, text) in files {
                std::fs::write(root.join(name), text).unwrap();
            }
            let host =
                Host::new(root, ["HOME", "PATH"].map(|name| (name.into(), root.into()))).unwrap();
            let found = setup(root, root, &["web/".to_owned()], None, &host);
            let expected = match cfg!(windows) {
                true => expected.replace("python3", "python").replace("/bin/", "/Scripts/"),
                false => expected.to_owned(),
            };
            assert_eq!(found.unwrap_or_default(), expected);
        }
    }
}
