//! The variables that make test runners name each test, so that the user's command can stay as it is.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use codeauto_sys::fs::write_preserving;

use super::Checker;
use crate::error::{At, Error, Result};
use crate::git::file_name;

const REPORTERS: [(&str, &str); 2] = [
    ("node.cjs", include_str!("reporters/node.cjs")),
    ("sitecustomize.py", include_str!("reporters/sitecustomize.py")),
];

/// Our reporters write to the folder `results`. `only` are the test files to run, from the workspace.
/// Where it is empty, or a runner cannot choose, all tests run.
pub(super) fn variables(
    checker: &Checker,
    script: &str,
    results: &Path,
    only: &[String],
) -> Result<Vec<(&'static str, OsString)>> {
    let mut variables = Vec::new();
    let mut add = |name, option: &str| {
        let mut value = users_value(checker, name);
        value.extend([" ".as_ref(), std::ffi::OsStr::new(option)]);
        variables.push((name, value));
    };
    // A command that reads or stores its runner's output must find there what it always does.
    let is_output_read = script.replace("||", "").replace("2>&1", "").contains(['|', '>', '`'])
        || script.contains("$(");
    if !is_output_read {
        add("PYTEST_ADDOPTS", &format!("-rpsxXEf{}", pytest_selection(&checker.workspace, only)));
        add("GOFLAGS", "-test.v");
    }
    // The user's own report takes the place of ours.
    if checker.test_report.is_some() {
        return Ok(variables);
    }
    let folder = install_reporters(&checker.home)?;
    let preload = serde_json::Value::from(folder.join(REPORTERS[0].0).to_string_lossy());
    add("NODE_OPTIONS", &format!("--require {preload}"));
    let users_path = users_value(checker, "PYTHONPATH");
    let others = std::env::split_paths(&users_path).filter(|_| !users_path.is_empty());
    let python_path = std::env::join_paths([folder].into_iter().chain(others))
        .map_err(|error| Error::Failed(format!("PYTHONPATH: {error}")))?;
    let only = only.iter().map(|path| format!("{}\n", checker.workspace.join(path).display()));
    variables.extend([
        ("PYTHONPATH", python_path),
        ("CODEAUTO_RESULTS", results.into()),
        ("CODEAUTO_ONLY", only.collect::<String>().into()),
    ]);
    Ok(variables)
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

/// They lie where the sandbox lets no command write.
fn install_reporters(home: &Path) -> Result<PathBuf> {
    let folder = home.join("cache/reporters");
    for (name, source) in REPORTERS {
        let file = folder.join(name);
        if !std::fs::read(&file).is_ok_and(|bytes| bytes == source.as_bytes()) {
            write_preserving(&file, source.as_bytes()).at(&file)?;
        }
    }
    Ok(folder)
}

/// What the variable would hold without us.
fn users_value(checker: &Checker, name: &str) -> OsString {
    if let Some((_, value)) = checker.variables.iter().find(|(other, _)| *other == name) {
        return value.clone();
    }
    let value = checker.shell.variable(name).map(str::to_owned);
    value.or_else(|| go_setting(checker, name)).unwrap_or_default().into()
}

/// What `go env -w` has stored. Go would drop that for a variable of the same name.
fn go_setting(checker: &Checker, name: &str) -> Option<String> {
    let path = |variable| checker.shell.variable(variable).map(PathBuf::from);
    let folder = if cfg!(target_os = "macos") {
        path("HOME").map(|home| home.join("Library/Application Support"))
    } else {
        path("XDG_CONFIG_HOME").or(path("HOME").map(|home| home.join(".config")))
    };
    let file = path("GOENV").or(folder.map(|folder| folder.join("go/env")))?;
    // Go too takes a file that it cannot read for an empty one.
    let settings = std::fs::read_to_string(file).ok()?;
    settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
}
