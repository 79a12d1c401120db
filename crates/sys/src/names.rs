//! Names that systems spell differently.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The folder of a Python environment that has its programs.
pub const PYTHON_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
/// On Windows, `python3` is often only a link to a shop.
pub const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
/// The programs that run a script in a language which is not that of [`shell`](crate::process::shell).
pub const OTHER_SHELLS: &[&str] =
    if cfg!(windows) { &["cmd", "powershell", "pwsh", "wsl"] } else { &[] };

/// The one spelling of a variable's name. On Windows, `Path` is `PATH`.
pub fn variable(name: &OsStr) -> OsString {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() }
}

/// The one spelling of a program's name, without its folder.
pub fn program(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let name = if cfg!(windows) { name.to_lowercase() } else { name.into_owned() };
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ".bat"] } else { &[".exe"] };
    endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name).to_owned()
}

/// What a path in a script means to the system. `None` if only the shell knows, as with Git Bash's `/tmp`.
pub fn path_in_script(text: &str) -> Option<PathBuf> {
    let Some(rest) = text.strip_prefix('/').filter(|_| cfg!(windows)) else {
        return Some(text.into());
    };
    let (drive, rest) = rest.split_once('/').unwrap_or((rest, ""));
    let is_drive = drive.len() == 1 && drive.starts_with(|c: char| c.is_ascii_alphabetic());
    is_drive.then(|| format!("{drive}:/{rest}").into())
}

#[cfg(all(test, windows))]
mod tests {
    use super::*;

    #[test]
    fn windows_has_several_spellings_for_one_thing() {
        assert_eq!(variable("Path".as_ref()), "PATH");
        assert_eq!(program(r"C:\bin\RM.Exe".as_ref()), "rm");
        assert_eq!(path_in_script("/c/Users/a"), Some("c:/Users/a".into()));
        assert_eq!(path_in_script("/tmp/a"), None);
    }
}
