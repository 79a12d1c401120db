//! A scratch workspace and home, and the program under test with nothing of the real environment.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Reply, Server};

pub struct Project {
    program: PathBuf,
    root: TempDir,
    variables: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Whether this machine lets bubblewrap make the namespaces of a run.
pub fn seal_works() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let arguments =
            "--unshare-user --unshare-net --unshare-pid --dev-bind / / --proc /proc true";
        Command::new("bwrap")
            .args(arguments.split(' '))
            .output()
            .is_ok_and(|it| it.status.success())
    });
    *WORKS
}

impl Project {
    pub const KEY: &str = "sk-test-0123456789abcdef";

    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self::below(&std::env::temp_dir(), program)
    }

    pub fn below(folder: &Path, program: impl Into<PathBuf>) -> Self {
        let root = tempfile::tempdir_in(folder.canonicalize().unwrap()).unwrap();
        let mut project = Self { program: program.into(), root, variables: BTreeMap::new() };
        let user_home = project.root.path().join("home");
        for folder in [&project.path(""), &user_home] {
            fs::create_dir(folder).unwrap();
        }
        project
            .set("HOME", &user_home.to_string_lossy())
            .set("PATH", &std::env::var("PATH").unwrap());
        // Nothing listens on the discard port, so a test without a server can reach no model.
        project.set("CODEAUTO_BASE_URL", "http://127.0.0.1:9").set("GIT_CONFIG_NOSYSTEM", "1");
        // Scripts and tests tell each other things through files beside the workspace.
        let root = project.root.path().to_string_lossy().into_owned();
        project.set("CODEAUTO_SANDBOX_WRITABLE", &root);
        if !seal_works() {
            project
                .write("~/.codeauto/accepted-sandbox.json", r#"{"version": 1, "backend": "off"}"#);
            project.sh("chmod 600 ~/.codeauto/*");
        }
        // No test depends on whether this machine has a browser, unless it asks for one.
        project.set("CHROME_PATH", "/no-browser");
        // A reflection would take a reply that a script has for something else.
        project.set("CODEAUTO_REFLECTION", "false");
        project
    }

    pub fn set(&mut self, variable: &str, value: &str) -> &mut Self {
        self.variables.insert(variable.to_owned(), value.to_owned());
        self
    }

    /// Lets the program find this machine's Chromium, and returns whether there is one.
    pub fn use_browser(&mut self) -> bool {
        let found = self.sh("command -v python3 > /dev/null && (command -v google-chrome || command -v chromium) || true");
        assert!(!found.is_empty() || std::env::var_os("CODEAUTO_TEST_NEEDS_BROWSER").is_none());
        self.variables.remove("CHROME_PATH");
        !found.is_empty()
    }

    /// Starts a server that plays `replies`, and points the program at it.
    pub fn serve(&mut self, replies: impl IntoIterator<Item = Reply>) -> Server {
        self.use_server(Server::playing(replies))
    }

    pub fn use_server(&mut self, server: Server) -> Server {
        self.set("CODEAUTO_BASE_URL", &server.url())
            .set("CODEAUTO_AUTH_TOKEN", Self::KEY)
            .set("CODEAUTO_MODEL", "claude-sonnet-5");
        server
    }

    /// A path in the workspace, or after `~/` in the home folder.
    pub fn path(&self, path: &str) -> PathBuf {
        let path = path
            .strip_prefix("~/")
            .map_or_else(|| Path::new("work").join(path), |rest| Path::new("home").join(rest));
        self.root.path().join(path).components().collect()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// Runs a script in the workspace, and returns its trimmed output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Output::of(self.command_of("sh").args(["-ec", script]).spawn().unwrap())
            .succeeded()
            .trim_end()
            .to_owned()
    }

    /// Makes the workspace a repository with one commit of all its files.
    pub fn commit_all(&self) -> &Self {
        self.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n");
        self.sh("git init -qb main && git add -A && git commit -qm start --allow-empty");
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command_of(&self.program);
        command.args(arguments);
        command
    }

    pub fn command_of(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(&self.variables).current_dir(self.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(self.command(arguments).spawn().unwrap())
    }

    pub fn pipe(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        // A program that refuses to start reads nothing.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        Output::of(child)
    }

    /// Whether the process whose id is in the file `path` still runs.
    pub fn is_running(&self, path: &str) -> bool {
        let state = self.sh(&format!("ps -o stat= -p {} || true", self.read(path).trim()));
        !state.is_empty() && !state.contains('Z')
    }
}

impl Output {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Asserts exit code 0, and returns stdout.
    #[track_caller]
    pub fn succeeded(self) -> String {
        self.exited(0).stdout
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            Some(code),
            "\n--- stdout\n{}--- stderr\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }
}
