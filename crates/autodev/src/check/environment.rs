//! The variables that make test runners name each test, so that the user's command can stay as it is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::error::{Error, Result};
use crate::git::file_name;

/// Node counts no file in such a folder towards a project's coverage.
const NODE_REPORTER: &str = "node_modules/node.cjs";

const PYTEST_OPTION: &str = "-rpsxXEf";
const GO_OPTION: &str = "-test.v";

/// A runner that does not know one of our options names it, as pytest does with `-p no:terminal`. The check
/// then has to run without any.
pub(super) fn refuses_our_options(output: &str) -> bool {
    [PYTEST_OPTION, GO_OPTION, "NODE_OPTIONS", NODE_REPORTER].iter().any(|it| output.contains(it))
}

pub(super) struct Reporting<'a> {
    pub(super) workspace: &'a Path,
    /// codeauto's own folder.
    pub(super) home: &'a Path,
    /// Where our reporters write. `None` if the user's own report takes their place.
    pub(super) results: Option<&'a Path>,
    /// What a variable would hold without us.
    pub(super) users_value: &'a dyn Fn(&str) -> OsString,
}

impl Reporting<'_> {
    /// `only` are the test files to run, from the workspace. Where it is empty, or a runner cannot
    /// choose, all tests run.
    pub(super) fn variables(
        &self,
        script: &str,
        only: &[String],
    ) -> Result<Vec<(&'static str, OsString)>> {
        let mut variables = Vec::new();
        // A command that reads or stores its runner's output must find there what it always does.
        let is_output_read = script.replace("||", "").replace("2>&1", "").contains(['|', '>', '`'])
            || script.contains("$(");
        if !is_output_read {
            let selection = pytest_selection(self.workspace, only);
            variables
                .push(self.with_option("PYTEST_ADDOPTS", &format!("{PYTEST_OPTION}{selection}")));
            variables.push(self.with_option("GOFLAGS", GO_OPTION));
        }
        let Some(results) = self.results else { return Ok(variables) };
        let folder = install_reporters(self.home)?;
        let preload = serde_json::Value::from(folder.join(NODE_REPORTER).to_string_lossy());
        variables.push(self.with_option("NODE_OPTIONS", &format!("--require {preload}")));
        let users_path = (self.users_value)("PYTHONPATH");
        let others = std::env::split_paths(&users_path).filter(|_| !users_path.is_empty());
        let python_path = std::env::join_paths([folder].into_iter().chain(others))
            .map_err(|error| Error::Failed(format!("PYTHONPATH: {error}")))?;
        let only = only.iter().map(|path| format!("{}\n", self.workspace.join(path).display()));
        variables.extend([
            ("PYTHONPATH", python_path),
            ("CODEAUTO_RESULTS", results.into()),
            ("CODEAUTO_ONLY", only.collect::<String>().into()),
        ]);
        Ok(variables)
    }

    fn with_option(&self, name: &'static str, option: &str) -> (&'static str, OsString) {
        let mut value = (self.users_value)(name);
        value.push(" ");
        value.push(option);
        (name, value)
    }
}

/// `testpaths` spares pytest the other files, unless the command names its own. Then `-k` still chooses.
fn pytest_selection(workspace: &Path, only: &[String]) -> String {
    let paths = Vec::from_iter(only.iter().map(|path| workspace.join(path).display().to_string()));
    let is_plain = |path: &String| {
        path.ends_with(".py") && path.chars().all(|c| c.is_alphanumeric() || "/_.-".contains(c))
    };
    if paths.is_empty() || !paths.iter().all(is_plain) {
        return String::new();
    }
    let names = Vec::from_iter(only.iter().map(|path| file_name(path)));
    format!(" -o 'testpaths={}' -k '{}'", paths.join(" "), names.join(" or "))
}

/// It lies where the sandbox lets no command write.
pub(crate) fn reporters_folder(home: &Path) -> PathBuf {
    home.join("cache/reporters")
}

pub(crate) fn install_reporters(home: &Path) -> Result<PathBuf> {
    let folder = reporters_folder(home);
    // Python's coverage counts no code whose file has a name in angle brackets.
    let python = serde_json::Value::from(include_str!("reporters/sitecustomize.py"));
    let python = format!("exec(compile({python}, '<codeauto>', 'exec'))  # pragma: no cover\n");
    let node = include_str!("reporters/node.cjs");
    for (name, source) in [(NODE_REPORTER, node), ("sitecustomize.py", &python)] {
        let file = folder.join(name);
        if !std::fs::read(&file).is_ok_and(|bytes| bytes == source.as_bytes()) {
            disk::write(&file, source.as_bytes())?;
        }
    }
    Ok(folder)
}
