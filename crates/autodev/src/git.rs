//! Runs the `git` program. Paths start at the repository's root, and have `/` between their parts.

mod ids;
mod trees;

use std::path::{Component, Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex};

use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::digest;
use codeauto_sys::lock;
use codeauto_sys::process::{output_with_input, split_nul_ended};
use codeauto_sys::worktree::{self, has_file};

pub(crate) use self::ids::{CommitId, Revision, TreeId, id_type};
pub(crate) use self::trees::Merge;
use crate::error::{At, Error, Result, refuse};

const MAX_TEXT_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(crate) struct Git {
    pub(crate) root: PathBuf,
    /// From the root to the workspace: empty, or ending in `/`.
    pub(crate) prefix: String,
    host: Host,
    /// Takes the place of the checkout's index.
    index: Option<PathBuf>,
    /// The last answer of [`changes`](Self::changes), which several steps ask for in a row.
    last_changes: Arc<Mutex<Option<Difference>>>,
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

/// The paths that differ from the last commit, by what git makes of them.
#[derive(Default)]
pub(crate) struct Status {
    pub(crate) tracked: Vec<String>,
    pub(crate) untracked: Vec<String>,
    /// A folder that is ignored as a whole ends in `/`.
    pub(crate) ignored: Vec<String>,
}

impl Status {
    pub(crate) fn paths(&self) -> impl Iterator<Item = &String> {
        self.tracked.iter().chain(&self.untracked).chain(&self.ignored)
    }
}

impl Git {
    pub(crate) fn open(host: &Host) -> Result<Self> {
        let git = Self {
            root: host.workspace.clone(),
            prefix: String::new(),
            host: host.clone(),
            index: None,
            last_changes: Arc::default(),
        };
        let place = git.run(&["rev-parse", "--show-toplevel", "--show-prefix"]).or_else(|error| {
            refuse(format!("autodev works in a git repository. Run git init and make a first commit. ({error})"))
        })?;
        let (root, prefix) = place.split_once('\n').unwrap_or((&place, ""));
        Ok(Self {
            root: codeauto_sys::fs::resolve(Path::new(root)).at(Path::new(root))?,
            prefix: prefix.to_owned(),
            ..git
        })
    }

    pub(crate) fn at(&self, root: &Path) -> Self {
        Self { root: root.to_owned(), ..self.clone() }
    }

    pub(crate) fn workspace(&self) -> PathBuf {
        self.root.join(&self.prefix)
    }

    pub(crate) fn host(&self) -> &Host {
        &self.host
    }

    /// Where a checkout of our own goes.
    pub(crate) fn place_for_worktree(&self, name: &str) -> PathBuf {
        let project = format!(
            "{}-{}",
            self.root.file_name().unwrap_or_default().display(),
            &digest(self.root.as_os_str().as_encoded_bytes())[..8]
        );
        self.host.home.join("worktrees").join(project).join(name)
    }

    pub(crate) fn signs_commits(&self) -> bool {
        self.try_run(&["config", "--type=bool", "commit.gpgSign"])
            .is_some_and(|signs| signs == "true")
    }

    /// Whether a commit may run a program of the project's, which could change its files.
    pub(crate) fn has_hooks(&self, folder: &Path) -> bool {
        let is_hook =
            |file: std::fs::DirEntry| !file.file_name().to_string_lossy().ends_with(".sample");
        folder.read_dir().into_iter().flatten().flatten().any(is_hook)
            || self.try_run(&["config", "--get-regexp", r"^hook\."]).is_some()
    }

    pub(crate) fn is_ignored(&self, path: &str) -> bool {
        self.output(self.command().args(["check-ignore", "--", path]), b"").is_ok()
    }

    /// Where git keeps one of its own files, such as `index` or `hooks`.
    pub(crate) fn path_of(&self, name: &str) -> Result<PathBuf> {
        Ok(self.paths_of(&[name])?.swap_remove(0))
    }

    pub(crate) fn paths_of(&self, names: &[&str]) -> Result<Vec<PathBuf>> {
        let arguments = names.iter().flat_map(|name| ["--git-path", name]);
        let paths = text(self.output(self.command().arg("rev-parse").args(arguments), b"")?);
        Ok(paths.split('\n').map(|path| self.root.join(path)).collect())
    }

    /// No hook runs: they are for commits, and may be the model's work.
    pub(crate) fn run(&self, arguments: &[&str]) -> Result<String> {
        self.run_with_input(arguments, b"").map(text)
    }

    /// For questions to which failure is an answer.
    pub(crate) fn try_run(&self, arguments: &[&str]) -> Option<String> {
        self.run(arguments).ok()
    }

    pub(crate) fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.output(self.plumbing().args(arguments), input)
    }

    /// For the commands that say no with exit code 1. Any other failure is an error.
    fn succeeds(&self, arguments: &[&str], input: &[u8]) -> Result<bool> {
        let Output { status, stderr, .. } = execute(self.plumbing().args(arguments), input)?;
        match status.code() {
            Some(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(Error::Failed(format!("git failed: {}", text(stderr)))),
        }
    }

    fn plumbing(&self) -> Command {
        let mut command = self.command();
        // `core.safecrlf` refuses to stage a file whose line ends git would convert.
        for setting in ["core.hooksPath=/dev/null", "core.quotePath=false", "core.safecrlf=false"] {
            command.args(["-c", setting]);
        }
        command.args(["--literal-pathspecs", "--no-replace-objects"]);
        command
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .env_clear()
            .envs(&self.host.variables)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .current_dir(&self.root);
        for name in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
            command.env_remove(name);
        }
        command.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        command
    }

    fn output(&self, command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
        let Output { status, stdout, stderr } = execute(command, input)?;
        if status.success() {
            Ok(stdout)
        } else {
            Err(Error::Failed(format!("git failed: {}", text(stderr))))
        }
    }

    pub(crate) fn resolve(&self, revision: &str) -> Option<CommitId> {
        self.try_run(&["rev-parse", "--quiet", "--verify", revision]).map(CommitId::new)
    }

    /// The last commit that the two have in common.
    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Option<CommitId> {
        self.try_run(&["merge-base", one, other]).map(CommitId::new)
    }

    pub(crate) fn delete_ref(&self, name: &str) -> Result<()> {
        self.run(&["update-ref", "-d", name]).map(drop)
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
        let log = [
            "log",
            "-z",
            "--reverse",
            "--topo-order",
            "--no-show-signature",
            "--format=%H %P%n%B",
            &range,
            "--",
        ];
        let parse = |entry: &String| {
            let (ids, message) = entry.split_once('\n')?;
            let mut ids = ids.split_whitespace().map(CommitId::new);
            Some(Commit { id: ids.next()?, parents: ids.collect(), message: message.to_owned() })
        };
        Ok(split_nul_ended(&self.run_with_input(&log, b"")?).iter().filter_map(parse).collect())
    }

    /// `None` if `HEAD` is detached.
    pub(crate) fn branch(&self) -> Option<String> {
        self.try_run(&["symbolic-ref", "--quiet", "HEAD"])?
            .strip_prefix("refs/heads/")
            .map(str::to_owned)
    }

    pub(crate) fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> bool {
        self.try_run(&["merge-base", "--is-ancestor", older, newer]).is_some()
    }

    pub(crate) fn status(&self) -> Result<Status> {
        let arguments = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignored=matching",
            "--ignore-submodules=untracked",
        ];
        let mut status = Status::default();
        for (code, path) in split_nul_ended(&self.run_with_input(&arguments, b"")?)
            .iter()
            .filter_map(|entry| entry.split_at_checked(3))
        {
            let list = match code {
                "?? " => &mut status.untracked,
                "!! " => &mut status.ignored,
                _ => &mut status.tracked,
            };
            list.push(path.to_owned());
        }
        Ok(status)
    }

    /// Stages `paths` as they are on disk, and returns the index as a tree.
    pub(crate) fn stage(&self, paths: &[String]) -> Result<TreeId> {
        let is_present = |path: &str| has_file(&self.root, path);
        worktree::stage(paths, is_present, |arguments, input| self.run_with_input(arguments, input))
            .map(TreeId::new)
    }

    /// Makes the staged `paths` what they are in `tree`, in the index and on disk.
    pub(crate) fn restore(&self, tree: &TreeId, paths: &[String]) -> Result<()> {
        worktree::restore(tree, paths, |arguments, input| self.run_with_input(arguments, input))
    }

    /// Makes the checkout, which is staged as `from`, the tree `to`.
    pub(crate) fn switch_tree(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        self.restore(to, &self.changed_paths(from, to)?)
    }

    pub(crate) fn changes(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let trees = [from.clone(), to.clone()];
        if let Some(last) = lock(&self.last_changes).as_ref().filter(|last| last.trees == trees) {
            return Ok(last.changes.clone());
        }
        let mut fields = split_nul_ended(
            &self
                .run_with_input(&["diff-tree", "-r", "-z", "-M", "--name-status", from, to], b"")?,
        )
        .into_iter();
        let mut changes = Vec::new();
        while let (Some(kind), path) = (fields.next(), fields.next()) {
            changes.push(match kind.as_bytes().first() {
                Some(b'A') => Change { old: None, new: path },
                Some(b'D') => Change { old: path, new: None },
                Some(b'R') => Change { old: path, new: fields.next() },
                _ => Change { old: path.clone(), new: path },
            });
        }
        // A name may mean another tree the next time.
        if trees.iter().all(|tree| tree.chars().all(|c| c.is_ascii_hexdigit())) {
            *lock(&self.last_changes) = Some(Difference { trees, changes: changes.clone() });
        }
        Ok(changes)
    }

    pub(crate) fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<String>> {
        Ok(self.changes(from, to)?.iter().flat_map(Change::paths).cloned().collect())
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

    /// The id and the size of the file at `path` in `tree`.
    pub(crate) fn find_blob(&self, tree: &TreeId, path: &str) -> Result<Option<(String, u64)>> {
        if !is_within(path) || path.is_empty() {
            return Ok(None);
        }
        let entry = self.run(&["ls-tree", "-l", tree, "--", path.trim_end_matches('/')])?;
        Ok(match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "blob", id, size, ..] => size.parse().ok().map(|size| (id.to_owned(), size)),
            _ => None,
        })
    }

    pub(crate) fn read_blob(&self, id: &str) -> Result<Vec<u8>> {
        self.run_with_input(&["cat-file", "blob", id], b"")
    }
}

/// The span has only the subcommand, because other arguments hold paths and messages.
fn execute(command: &mut Command, input: &[u8]) -> Result<Output> {
    let is_subcommand = |word: &&str| !word.starts_with('-') && !word.contains('=');
    let name = command.get_args().filter_map(|word| word.to_str()).find(is_subcommand);
    let _span = tracing::info_span!("git", command = name).entered();
    output_with_input(command, input).at(Path::new("git"))
}

/// The hook of this name, if git would run it.
pub(crate) fn hook_in(folder: &Path, name: &str) -> Option<PathBuf> {
    let hook = folder.join(name);
    (hook.is_file() && (cfg!(windows) || codeauto_sys::fs::is_executable(&hook))).then_some(hook)
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a path from the repository's root stays in the repository.
pub(crate) fn is_within(path: &str) -> bool {
    !path.contains('\0')
        && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end().to_owned()
}
