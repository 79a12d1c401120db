//! Finds the commands that test a project, check it in other ways, and install its dependencies.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use codeauto_core::internal::user_file::read_text;
use serde_json::Value;

use crate::error::{Result, refuse};
use crate::plan::Tool;

/// A lockfile, its package manager, and how that installs exactly what is locked.
const NODE_MANAGERS: &[(&str, &str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm", "npm ci"),
];
const PYTHON_SETUPS: &[(&str, &str)] =
    &[("uv.lock", "uv sync --frozen"), ("poetry.lock", "poetry install")];
const OTHER_SETUPS: &[(&str, &str)] =
    &[("Gemfile.lock", "bundle install"), ("composer.lock", "composer install")];
pub(crate) const VIRTUAL_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];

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

/// What installs the dependencies in a fresh checkout. In a monorepo, that happens at its root.
pub(crate) fn setup(workspace: &Path) -> Option<String> {
    let project = Project::new(workspace);
    let node = NODE_MANAGERS.iter().map(|(lockfile, _, setup)| (*lockfile, *setup));
    let python = if project.has_plain_environment() { &[] } else { PYTHON_SETUPS };
    let locked = node.chain(python.iter().chain(OTHER_SETUPS).copied());
    let found = locked.filter_map(|(lockfile, setup)| Some((project.way_up_to(lockfile)?, setup)));
    let has_dependencies = ["dependencies", "devDependencies", "workspaces"]
        .iter()
        .any(|key| !project.package[key].is_null());
    match found.min_by_key(|(way_up, _)| way_up.len()) {
        Some((way_up, setup)) if way_up.is_empty() => Some(setup.to_owned()),
        Some((way_up, setup)) => Some(format!("cd {way_up} && {setup}")),
        None => has_dependencies.then(|| "npm install --no-package-lock".to_owned()),
    }
}

/// Whether the setup makes a Python environment of its own in a copy of `folder`.
pub(crate) fn has_managed_environment(folder: &Path) -> bool {
    let project = Project::new(folder);
    PYTHON_SETUPS.iter().any(|(lockfile, _)| project.has(lockfile))
        && !project.has_plain_environment()
}

/// What installs them in the user's own checkout, where nothing that they have installed may be removed.
pub(crate) fn install(workspace: &Path) -> Option<String> {
    let project = Project::new(workspace);
    if let Some(setup) = setup(workspace) {
        let npm = if project.way_up_to("node_modules").is_some() {
            "npm install --no-save"
        } else {
            "npm ci"
        };
        return Some(setup.replace("npm ci", npm).replace("uv sync", "uv sync --inexact"));
    }
    let pip = project.python("pip install");
    let files = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"];
    let mut arguments: Vec<_> =
        files.iter().filter(|file| project.has(file)).map(|file| format!("-r {file}")).collect();
    if project.has("setup.py") || project.text("pyproject.toml").contains("[project") {
        arguments.push("-e .".to_owned());
    }
    // Without an environment of the project's own, pip would install for the whole machine.
    (pip.contains("venv/") && !arguments.is_empty())
        .then(|| format!("{pip} {}", arguments.join(" ")))
}

struct Project<'a> {
    workspace: &'a Path,
    /// `package.json`, or null.
    package: Value,
}

impl<'a> Project<'a> {
    fn new(workspace: &'a Path) -> Self {
        let mut project = Self { workspace, package: Value::Null };
        project.package = serde_json::from_str(&project.text("package.json")).unwrap_or_default();
        project
    }

    fn has(&self, file: &str) -> bool {
        self.workspace.join(file).exists()
    }

    /// Empty if it cannot be read: the command that needs it will say why.
    fn text(&self, file: &str) -> String {
        read_text(&self.workspace.join(file)).ok().flatten().unwrap_or_default()
    }

    /// `../` as often as it takes to get to the folder that has `file`, within the repository.
    fn way_up_to(&self, file: &str) -> Option<String> {
        let depth = self.workspace.ancestors().position(|folder| folder.join(".git").exists());
        (0..=depth.unwrap_or(0))
            .map(|steps| "../".repeat(steps))
            .find(|way_up| self.has(&format!("{way_up}{file}")))
    }

    fn node_manager(&self) -> &'static str {
        let declared =
            self.package["packageManager"].as_str().and_then(|name| name.split('@').next());
        let is_used = |(lockfile, manager, _): &&(&str, &str, &str)| match declared {
            Some(declared) => declared == *manager,
            None => self.way_up_to(lockfile).is_some(),
        };
        NODE_MANAGERS.iter().find(is_used).map_or("npm", |(_, manager, _)| manager)
    }

    fn has_script(&self, name: &str) -> bool {
        self.package["scripts"][name]
            .as_str()
            .is_some_and(|script| !script.contains("no test specified"))
    }

    fn script(&self, name: &str) -> String {
        match self.node_manager() {
            // `bun test` is bun's own runner, not the script.
            manager if name == "test" && manager != "bun" => format!("{manager} test"),
            manager => format!("{manager} run {name}"),
        }
    }

    fn has_target(&self, name: &str) -> bool {
        let file = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|file| self.has(file));
        let makefile = file.map(|file| self.text(file)).unwrap_or_default();
        makefile.lines().filter_map(|line| line.split_once(':')).any(|(targets, rest)| {
            !targets.starts_with('\t')
                && !rest.starts_with('=')
                && targets.split(' ').any(|target| target == name)
        })
    }

    /// Whether the user made an environment with `python -m venv`. They then work with pip, whichever
    /// lockfile the project has.
    fn has_plain_environment(&self) -> bool {
        VIRTUAL_ENVIRONMENTS.iter().any(|name| {
            let file = format!("{name}/pyvenv.cfg");
            let Some(way_up) = self.way_up_to(&file) else { return false };
            let settings = self.text(&format!("{way_up}{file}"));
            !settings
                .lines()
                .any(|line| line.starts_with("uv =") || line.starts_with("virtualenv ="))
        })
    }

    /// A Python tool's command, in the project's environment.
    fn python(&self, command: &str) -> String {
        let mut interpreters = VIRTUAL_ENVIRONMENTS.iter().map(|name| format!("{name}/bin/python"));
        let is_poetry =
            self.has("poetry.lock") || self.text("pyproject.toml").contains("[tool.poetry");
        if self.way_up_to("uv.lock").is_some() && !self.has_plain_environment() {
            format!("uv run {command}")
        } else if is_poetry && !self.has_plain_environment() {
            format!("poetry run {command}")
        } else if let Some(python) =
            interpreters.find_map(|python| Some(self.way_up_to(&python)? + &python))
        {
            format!("{python} -m {command}")
        } else {
            command.to_owned()
        }
    }
}
