//! Starts git in one repository, and reads its objects and refs.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};

use codeauto_core::internal::host::{GIT_PLACES, Host};
use codeauto_sys::lock;
use codeauto_sys::process::{find_program, output_with_input, pipe_with_input};

use super::ids::{CommitId, TreeId};
use super::names;
use crate::error::{Error, Result, refuse};

/// More paths than this might not fit on a command line.
pub(super) const MAX_PATHS_AS_ARGUMENTS: usize = 100;

const MAX_TEXT_BYTES: u64 = 4 << 20;
/// All workers share them.
const REMEMBERED_DIFFERENCES: usize = 128;
const MAX_REMEMBERED_CHANGES: usize = 1_000;

/// No hook runs: they are for commits. `core.safecrlf` refuses to stage a file whose line ends git
/// would convert.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "core.longpaths=true",
    "core.quotePath=false",
    "core.safecrlf=false",
];

#[derive(Clone)]
pub(crate) struct Git {
    /// Where git is started.
    pub(crate) root: PathBuf,
    /// From the root to the folder that the user works in: empty, or ending in `/`.
    pub(crate) prefix: String,
    host: Arc<Host>,
    /// A program starts sooner by its whole path.
    program: Arc<Path>,
    /// Such as `GIT_DIR`. Of two with one name, the later counts.
    variables: Vec<(&'static str, OsString)>,
    /// The last answers of [`changes`](Self::changes), which several steps of an item ask for.
    last_changes: Arc<Mutex<VecDeque<Difference>>>,
}

struct Difference {
    trees: [TreeId; 2],
    changes: Vec<Change>,
}

/// How a path differs between two trees.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Change {
    /// `None` for a new file.
    pub(crate) old: Option<String>,
    /// `None` for a deleted file.
    pub(crate) new: Option<String>,
}

impl Change {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &String> {
        self.new.iter().chain(self.old.iter().filter(|old| self.new.as_ref() != Some(old)))
    }
}

pub(crate) struct Commit {
    pub(crate) id: CommitId,
    pub(crate) parents: Vec<CommitId>,
    pub(crate) message: String,
}

impl Git {
    /// Git as the user would start it in their workspace.
    pub(crate) fn new(host: &Host) -> Self {
        let program = host.variable("PATH").and_then(|path| find_program("git", path.as_ref()));
        Self {
            program: program.unwrap_or("git".into()).into(),
            root: host.workspace.clone(),
            prefix: String::new(),
            host: Arc::new(host.clone()),
            variables: Vec::new(),
            last_changes: Arc::default(),
        }
    }

    pub(crate) fn at(&self, root: &Path) -> Self {
        Self { root: root.to_owned(), ..self.clone() }
    }

    pub(crate) fn with(mut self, variable: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((variable, value.into()));
        self
    }

    pub(crate) fn workspace(&self) -> PathBuf {
        self.root.join(&self.prefix)
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&*self.program);
        command.current_dir(&self.root).env_clear().envs(&self.host.variables);
        for name in GIT_PLACES {
            command.env_remove(name);
        }
        command.env("GIT_OPTIONAL_LOCKS", "0").envs(self.variables.iter().cloned());
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        command.args(["--literal-pathspecs", "--no-replace-objects"]);
        command.args(arguments.iter().map(|argument| names::to_os(argument)));
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Result<String> {
        self.run_on(arguments, b"")
    }

    /// For questions to which failure is an answer.
    pub(crate) fn try_run(&self, arguments: &[&str]) -> Option<String> {
        self.run(arguments).ok()
    }

    pub(crate) fn run_on(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        Ok(text(&self.bytes(arguments, input)?))
    }

    /// For the commands that have `-z`.
    pub(crate) fn list(&self, arguments: &[&str]) -> Result<Vec<String>> {
        Ok(names::split(&self.bytes(arguments, b"")?))
    }

    pub(crate) fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let output = self.execute(arguments, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(failure(&output)) }
    }

    /// For the commands that say no with exit code 1. Returns their answer and their output.
    pub(crate) fn ask(&self, arguments: &[&str], input: &[u8]) -> Result<(bool, Vec<u8>)> {
        let output = self.execute(arguments, input)?;
        match output.status.code() {
            Some(0) => Ok((true, output.stdout)),
            Some(1) => Ok((false, output.stdout)),
            _ => Err(failure(&output)),
        }
    }

    /// Runs a command here, and gives its output to `other`.
    pub(crate) fn pipe(&self, arguments: &[&str], input: &[u8], other: Command) -> Result<()> {
        let _span = tracing::info_span!("git", command = arguments.first()).entered();
        let outputs =
            pipe_with_input(self.command(arguments), other, input).map_err(not_started)?;
        // A reader that fails takes the writer with it, which then has nothing to say.
        let failed = outputs.iter().filter(|output| !output.status.success());
        failed.max_by_key(|output| output.stderr.len()).map_or(Ok(()), |it| Err(failure(it)))
    }

    /// The span has only the subcommand, because other arguments hold paths and messages.
    fn execute(&self, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let name = arguments.iter().find(|word| !word.starts_with('-') && !word.contains('='));
        let _span = tracing::info_span!("git", command = name).entered();
        output_with_input(&mut self.command(arguments), input).map_err(not_started)
    }

    /// Those of `paths` that git's rules ignore.
    pub(crate) fn ignored(&self, paths: &[String]) -> Result<Vec<String>> {
        // The `./` keeps a name that begins with a colon from being read as a pattern.
        let dotted = Vec::from_iter(paths.iter().map(|path| format!("./{path}")));
        let arguments = ["--no-literal-pathspecs", "check-ignore", "-z", "--stdin"];
        let (_, output) = self.ask(&arguments, &names::join(&dotted))?;
        let found = names::split(&output);
        Ok(found.iter().filter_map(|path| path.strip_prefix("./")).map(str::to_owned).collect())
    }

    pub(crate) fn is_ignored(&self, path: &str) -> bool {
        self.ignored(&[path.to_owned()]).is_ok_and(|ignored| !ignored.is_empty())
    }

    pub(crate) fn resolve(&self, revision: &str) -> Option<CommitId> {
        self.try_run(&["rev-parse", "--quiet", "--verify", revision]).map(CommitId::new)
    }

    /// The hash of the tree that `name` stands for. Unlike a name, it can be compared.
    pub(crate) fn tree_of(&self, name: &str) -> Result<TreeId> {
        self.run(&["rev-parse", "--verify", &format!("{name}^{{tree}}")]).map(TreeId::new)
    }

    /// The last commit that the two have in common.
    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Option<CommitId> {
        self.try_run(&["merge-base", one, other]).map(CommitId::new)
    }

    pub(crate) fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> bool {
        older == newer || self.try_run(&["merge-base", "--is-ancestor", older, newer]).is_some()
    }

    /// The commit that a user means by `name`.
    pub(crate) fn commit_named(&self, name: &str) -> Result<CommitId> {
        match self.resolve(&format!("{name}^{{commit}}")) {
            Some(commit) if !name.starts_with(['-', '^']) => Ok(commit),
            _ => refuse(format!(
                "there is no branch or commit {name}. Fetch it first, or see git branch --all."
            )),
        }
    }

    /// Those that `tip` has and `base` has not, each after its parents.
    pub(crate) fn commits(&self, base: &CommitId, tip: &CommitId) -> Result<Vec<Commit>> {
        let range = format!("{base}..{tip}");
        let order = ["--reverse", "--topo-order"];
        let format = ["-z", "--no-show-signature", "--format=%H %P%n%B"];
        let mut commits = Vec::new();
        for entry in self.list(&[&["log"][..], &order, &format, &[&range, "--"]].concat())? {
            let Some((ids, message)) = entry.split_once('\n') else { continue };
            let mut ids = ids.split_whitespace().map(CommitId::new);
            let Some(id) = ids.next() else { continue };
            commits.push(Commit { id, parents: ids.collect(), message: message.to_owned() });
        }
        Ok(commits)
    }

    pub(crate) fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let trees = [from.clone(), to.clone()];
        if let Some(last) = lock(&self.last_changes).iter().find(|last| last.trees == trees) {
            return Ok(last.changes.clone());
        }
        let listing = ["diff-tree", "-r", "-z", "-M", "--name-status", from, to];
        let mut fields = self.list(&listing)?.into_iter();
        let mut changes = Vec::new();
        while let Some(kind) = fields.next() {
            let path = fields.next();
            changes.push(match kind.as_bytes().first() {
                Some(b'A') => Change { old: None, new: path },
                Some(b'D') => Change { old: path, new: None },
                Some(b'R') => Change { old: path, new: fields.next() },
                _ => Change { old: path.clone(), new: path },
            });
        }
        self.remember(trees, changes.clone());
        Ok(changes)
    }

    /// Spares [`changes`](Self::changes) the call to git for these two trees.
    pub(super) fn remember(&self, trees: [TreeId; 2], changes: Vec<Change>) {
        // A name may mean another tree the next time.
        let are_hashes = trees.iter().all(|tree| tree.chars().all(|c| c.is_ascii_hexdigit()));
        if are_hashes && changes.len() <= MAX_REMEMBERED_CHANGES {
            let mut last = lock(&self.last_changes);
            last.push_front(Difference { trees, changes });
            last.truncate(REMEMBERED_DIFFERENCES);
        }
    }

    pub(crate) fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        Ok(self.changes(from, to)?.iter().flat_map(Change::paths).cloned().collect())
    }

    /// The paths that differ, and a line such as "2 files changed, 5 insertions(+)".
    pub(crate) fn summary(&self, from: &TreeId, to: &TreeId) -> Result<(Vec<String>, String)> {
        let listing = ["diff-tree", "-r", "-z", "-M", "--raw", "--shortstat", from, to];
        let mut fields = self.list(&listing)?;
        let stat = fields.pop().unwrap_or_default().trim().to_owned();
        // Each change is a field of facts, and then its path. A rename has two.
        let mut fields = fields.into_iter();
        let mut paths = Vec::new();
        while let Some(facts) = fields.next() {
            let is_rename = facts.contains(" R");
            paths.extend(fields.by_ref().take(if is_rename { 2 } else { 1 }));
        }
        Ok((paths, stat))
    }

    /// What a commit changed, but for the file `left_out`.
    pub(crate) fn patch(&self, commit: &str, left_out: &str) -> Result<String> {
        let paths = format!(":(top,exclude,literal){left_out}");
        let diff = ["--no-literal-pathspecs", "diff-tree", "-p", "-M", "--no-commit-id"];
        self.run(&[&diff[..], &[commit, "--", &paths]].concat())
    }

    /// The text of `path` in `tree`, if it is a file there. For a huge one, its hash stands in.
    pub(crate) fn read(&self, tree: &TreeId, path: &str) -> Result<Option<String>> {
        Ok(match self.find_blob(tree, path)? {
            Some((id, size)) if size > MAX_TEXT_BYTES => Some(id),
            Some((id, _)) => Some(String::from_utf8_lossy(&self.read_blob(&id)?).into_owned()),
            None => None,
        })
    }

    /// The file at `path` in `tree` as a checkout would write it, which filters may change.
    pub(crate) fn read_filtered(&self, tree: &TreeId, path: &str) -> Result<Option<Vec<u8>>> {
        let Some((id, _)) = self.find_blob(tree, path)? else { return Ok(None) };
        self.bytes(&["cat-file", "--filters", &format!("--path={path}"), &id], b"").map(Some)
    }

    /// The id and the size of the file at `path` in `tree`.
    pub(crate) fn find_blob(&self, tree: &TreeId, path: &str) -> Result<Option<(String, u64)>> {
        if !names::is_within(path) || path.is_empty() {
            return Ok(None);
        }
        let entry = self.run(&["ls-tree", "-l", tree, "--", path.trim_end_matches('/')])?;
        Ok(match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "blob", id, size, ..] => size.parse().ok().map(|size| (id.to_owned(), size)),
            _ => None,
        })
    }

    pub(crate) fn read_blob(&self, id: &str) -> Result<Vec<u8>> {
        self.bytes(&["cat-file", "blob", id], b"")
    }
}

fn not_started(error: std::io::Error) -> Error {
    Error::Failed(format!("git cannot be started: {error}"))
}

fn failure(output: &Output) -> Error {
    Error::Failed(format!("git failed: {}", text(&output.stderr)))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}
