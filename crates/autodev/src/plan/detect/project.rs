//! What a project's files say of how it is worked with.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;

use codeauto_core::internal::user_file::read_text;
use codeauto_sys::names::PYTHON_PROGRAMS;

use crate::plan::command::does_nothing;
use crate::plan::makefile;
use serde_json::Value;

/// A lockfile, its package manager, and how that installs exactly what is locked.
pub(super) const NODE_MANAGERS: &[(&str, &str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm", "npm ci"),
];
pub(crate) const VIRTUAL_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];

pub(super) struct Project<'a> {
    workspace: &'a Path,
    /// `package.json`, or null.
    pub(super) package: Value,
}

impl<'a> Project<'a> {
    pub(super) fn new(workspace: &'a Path) -> Self {
        let mut project = Self { workspace, package: Value::Null };
        project.package = serde_json::from_str(&project.text("package.json")).unwrap_or_default();
        project
    }

    pub(super) fn has(&self, file: &str) -> bool {
        self.workspace.join(file).exists()
    }

    /// Empty if it cannot be read: the command that needs it will say why.
    pub(super) fn text(&self, file: &str) -> String {
        read_text(&self.workspace.join(file)).ok().flatten().unwrap_or_default()
    }

    /// `../` as often as it takes to get to the folder that has `file`, within the repository.
    pub(super) fn way_up_to(&self, file: &str) -> Option<String> {
        let depth = self.workspace.ancestors().position(|folder| folder.join(".git").exists());
        (0..=depth.unwrap_or(0))
            .map(|steps| "../".repeat(steps))
            .find(|way_up| self.has(&format!("{way_up}{file}")))
    }

    pub(super) fn node_manager(&self) -> &'static str {
        let declared =
            self.package["packageManager"].as_str().and_then(|name| name.split('@').next());
        let is_used = |(lockfile, manager, _): &&(&str, &str, &str)| match declared {
            Some(declared) => declared == *manager,
            None => self.way_up_to(lockfile).is_some(),
        };
        NODE_MANAGERS.iter().find(is_used).map_or("npm", |(_, manager, _)| manager)
    }

    pub(super) fn has_script(&self, name: &str) -> bool {
        self.package["scripts"][name].as_str().is_some_and(|script| !does_nothing(script))
    }

    pub(super) fn script(&self, name: &str) -> String {
        match self.node_manager() {
            // `bun test` is bun's own runner, not the script.
            manager if name == "test" && manager != "bun" => format!("{manager} test"),
            manager => format!("{manager} run {name}"),
        }
    }

    pub(super) fn makefile(&self) -> String {
        let file = makefile::FILE_NAMES.into_iter().find(|file| self.has(file));
        file.map(|file| self.text(file)).unwrap_or_default()
    }

    pub(super) fn has_target(&self, name: &str) -> bool {
        let text = self.makefile();
        let script = makefile::script_of(&text, name);
        makefile::has_target(&text, name) && (script.is_empty() || !does_nothing(&script))
    }

    /// The texts of the files at the top and in `test` and `tests` whose names `is_test` takes.
    pub(super) fn tests(&self, is_test: fn(&str) -> bool) -> Vec<(&'static str, String)> {
        let mut found = Vec::new();
        for folder in [".", "test", "tests"] {
            for entry in self.workspace.join(folder).read_dir().into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                found.extend(
                    is_test(&name).then(|| (folder, self.text(&format!("{folder}/{name}")))),
                );
            }
        }
        found
    }

    /// Whether the user made an environment with `python -m venv`. They then work with pip, whichever
    /// lockfile the project has.
    pub(super) fn has_plain_environment(&self) -> bool {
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
    pub(super) fn python(&self, command: &str) -> String {
        let mut interpreters = VIRTUAL_ENVIRONMENTS
            .iter()
            .map(|name| format!("{name}/{PYTHON_PROGRAMS}/python{EXE_SUFFIX}"));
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
