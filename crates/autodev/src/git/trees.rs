//! Makes trees out of trees. No file on disk is read or written.

use super::ids::{CommitId, TreeId};
use super::names;
use super::overlap::both;
use super::repository::{Change, Git, MAX_PATHS_AS_ARGUMENTS};
use crate::error::Result;

const FILE: &str = "100644";
const PROGRAM: &str = "100755";
const FOLDER: &str = "040000";

pub(crate) enum Merge {
    Clean(TreeId),
    /// With the paths, where git names any.
    Conflict(Vec<String>),
}

/// A file, a link or a submodule in a tree.
pub(crate) struct Entry {
    pub(crate) path: String,
    pub(crate) object: String,
    mode: String,
}

impl Entry {
    /// Reads a line of `git ls-tree`.
    fn parse(line: &str) -> Option<Self> {
        let (facts, path) = line.split_once('\t')?;
        let [mode, _, object] = facts.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self { path: path.to_owned(), object: object.to_owned(), mode: mode.to_owned() })
    }

    pub(crate) fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub(crate) fn is_regular(&self) -> bool {
        self.mode.starts_with("100")
    }
}

pub(crate) fn files(git: &Git, tree: &TreeId) -> Result<Vec<Entry>> {
    let lines = git.list(&["ls-tree", "-r", "-z", tree])?;
    Ok(lines.iter().filter_map(|line| Entry::parse(line)).collect())
}

/// Whether any of `words` is in one of `paths`, or without those in any file of `tree`.
pub(crate) fn mentions(git: &Git, tree: &TreeId, words: &[&str], paths: &[String]) -> Result<bool> {
    let mut arguments =
        vec!["grep", "--quiet", "--fixed-strings", "--word-regexp", "-f", "-", tree, "--"];
    arguments.extend(paths.iter().map(String::as_str));
    Ok(git.ask(&arguments, words.join("\n").as_bytes())?.0)
}

/// A line that a search has found.
pub(crate) struct Hit {
    pub(crate) path: String,
    pub(crate) line: String,
}

/// Each line of `paths` that has `text` in it.
pub(crate) fn lines_with(
    git: &Git,
    tree: &TreeId,
    text: &str,
    paths: &[String],
) -> Result<Vec<Hit>> {
    let mut hits = Vec::new();
    for some in paths.chunks(MAX_PATHS_AS_ARGUMENTS) {
        hits.extend(search(git, tree, text, "--no-word-regexp", some)?);
    }
    Ok(hits)
}

/// Each line in `tree` that has one of `words` as a whole word.
pub(crate) fn lines_naming(git: &Git, tree: &TreeId, words: &[&str]) -> Result<Vec<Hit>> {
    if words.is_empty() {
        return Ok(Vec::new());
    }
    search(git, tree, &words.join("\n"), "--word-regexp", &[])
}

/// Each line in `tree` that has one of `texts`.
pub(crate) fn lines_holding(git: &Git, tree: &TreeId, texts: &[&str]) -> Result<Vec<Hit>> {
    if texts.is_empty() {
        return Ok(Vec::new());
    }
    search(git, tree, &texts.join("\n"), "--no-word-regexp", &[])
}

/// Those of `paths` that have one of `texts`, binary files included.
pub(crate) fn files_with(
    git: &Git,
    tree: &TreeId,
    texts: &[String],
    paths: &[String],
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for some in paths.chunks(MAX_PATHS_AS_ARGUMENTS) {
        let mut arguments = vec![
            "grep",
            "-z",
            "-l",
            "--text",
            "--no-color",
            "--fixed-strings",
            "-f",
            "-",
            tree,
            "--",
        ];
        arguments.extend(some.iter().map(String::as_str));
        let listing = names::from_bytes(&git.ask(&arguments, texts.join("\n").as_bytes())?.1);
        found.extend(
            listing
                .split_terminator('\0')
                .filter_map(|hit| Some(hit.get(tree.len() + 1..)?.to_owned())),
        );
    }
    Ok(found)
}

/// The size in bytes of each of `paths` that is a file.
pub(crate) fn sizes(
    git: &Git,
    tree: &TreeId,
    paths: &[String],
) -> Result<std::collections::BTreeMap<String, u64>> {
    let mut sizes = std::collections::BTreeMap::new();
    for some in paths.chunks(MAX_PATHS_AS_ARGUMENTS) {
        let mut arguments = vec!["ls-tree", "-l", "-z", tree, "--"];
        arguments.extend(some.iter().map(String::as_str));
        for (facts, path) in git.list(&arguments)?.iter().filter_map(|line| line.split_once('\t')) {
            let size = facts.rsplit(' ').next().and_then(|size| size.parse().ok());
            sizes.extend(size.map(|size| (path.to_owned(), size)));
        }
    }
    Ok(sizes)
}

fn search(
    git: &Git,
    tree: &TreeId,
    texts: &str,
    option: &str,
    paths: &[String],
) -> Result<Vec<Hit>> {
    let mut arguments = vec!["grep", "-z", "-I", "--no-color", "--no-line-number", "--no-column"];
    arguments.extend(["--fixed-strings", option, "-f", "-", tree, "--"]);
    arguments.extend(paths.iter().map(String::as_str));
    let prefix = format!("{tree}:");
    let mut hits = Vec::new();
    for hit in names::from_bytes(&git.ask(&arguments, texts.as_bytes())?.1).lines() {
        if let Some((path, line)) = hit.strip_prefix(&prefix).unwrap_or(hit).split_once('\0') {
            hits.push(Hit { path: path.to_owned(), line: line.to_owned() });
        }
    }
    Ok(hits)
}

/// `base`, with one text in the place of each of `paths`.
pub(crate) fn overwrite(git: &Git, base: &TreeId, paths: &[String], text: &str) -> Result<TreeId> {
    let blob = write_blob(git, text)?;
    let entries = Vec::from_iter(paths.iter().map(|path| format!("{FILE} {blob}\t{path}")));
    with_entries(git, base, &entries)
}

/// `base`, with `paths` as they are in `source`. Those that `source` lacks are removed.
pub(crate) fn take(git: &Git, base: &TreeId, source: &TreeId, paths: &[String]) -> Result<TreeId> {
    if paths.is_empty() {
        return Ok(base.clone());
    }
    let listing = git.list(&["diff-tree", "-r", "-z", "--no-renames", "--raw", base, source])?;
    let mut entries = Vec::new();
    for [facts, path] in listing.as_chunks().0 {
        // For a file that `source` lacks the mode is 0, which removes it.
        if let [_, mode, _, object, _] = facts.split(' ').collect::<Vec<_>>()[..]
            && paths.contains(path)
        {
            entries.push(format!("{mode} {object}\t{path}"));
        }
    }
    with_entries(git, base, &entries)
}

/// `base`, with each text as the file whose path stands before it.
pub(crate) fn with_texts(git: &Git, base: &TreeId, texts: &[(String, String)]) -> Result<TreeId> {
    let mut tree = base.clone();
    for (path, text) in texts {
        (tree, _) = with_blob(git, Some(&tree), path, || write_blob(git, text))?;
    }
    Ok(tree)
}

/// `base`, with a file that has these bytes on disk. `git` has a work tree, whose attributes say how
/// such a file is stored.
pub(crate) fn with_file(git: &Git, base: &TreeId, path: &str, bytes: &[u8]) -> Result<TreeId> {
    let hashing = ["hash-object", "-w", "--stdin", &format!("--path={path}")];
    let (tree, replaces_file) = with_blob(git, Some(base), path, || git.run_on(&hashing, bytes))?;
    if replaces_file {
        let change = Change { old: Some(path.to_owned()), new: Some(path.to_owned()) };
        git.remember([base.clone(), tree.clone()], vec![change]);
    }
    Ok(tree)
}

/// `tree` with the blob that `write` makes at `path`, and whether that replaces a file. Only the folders
/// on the way are read, so this is quick in any project.
fn with_blob(
    git: &Git,
    tree: Option<&TreeId>,
    path: &str,
    write: impl FnOnce() -> Result<String> + Send,
) -> Result<(TreeId, bool)> {
    let (name, rest) = path.split_once('/').unwrap_or((path, ""));
    let list = || tree.map_or(Ok(Vec::new()), |tree| git.list(&["ls-tree", "-z", tree]));
    let mut lines;
    let replaces_file;
    if rest.is_empty() {
        let blob;
        (blob, lines) = both(write, list)?;
        let old = remove_entry(&mut lines, name);
        replaces_file = old.as_ref().is_some_and(Entry::is_regular);
        let is_program = old.is_some_and(|old| old.mode == PROGRAM);
        let mode = if is_program { PROGRAM } else { FILE };
        lines.push(format!("{mode} blob {blob}\t{name}"));
    } else {
        lines = list()?;
        let old = remove_entry(&mut lines, name).filter(|old| old.mode == FOLDER);
        let old = old.map(|old| TreeId::new(old.object));
        let folder;
        (folder, replaces_file) = with_blob(git, old.as_ref(), rest, write)?;
        lines.push(format!("{FOLDER} tree {folder}\t{name}"));
    }
    // A partial clone need not have the other files of the folder.
    let new = git.run_on(&["mktree", "-z", "--missing"], &names::join(&lines))?;
    Ok((TreeId::new(new), replaces_file))
}

/// `lines` are those of `git ls-tree`.
fn remove_entry(lines: &mut Vec<String>, name: &str) -> Option<Entry> {
    let is_it = |line: &String| line.split_once('\t').is_some_and(|(_, other)| other == name);
    let index = lines.iter().position(is_it)?;
    Entry::parse(&lines.remove(index))
}

/// `base`, with the changes that lead `from` one tree `to` another.
pub(crate) fn merge(git: &Git, base: &TreeId, from: &TreeId, to: &TreeId) -> Result<Merge> {
    // Before 2.45, git merges only commits, and finds their base by itself.
    let fork = scratch_commit(git, from, None, "Base")?;
    let ours = scratch_commit(git, base, Some(&fork), "Ours")?;
    let theirs = scratch_commit(git, to, Some(&fork), "Theirs")?;
    merge_commits(git, &ours, &theirs)
}

/// `base`, with what `commit` changes in its first parent. It takes half the calls of [`merge`].
pub(crate) fn cherry_pick(git: &Git, base: &TreeId, commit: &CommitId) -> Result<Merge> {
    let fork = CommitId::new(format!("{commit}^"));
    let ours = scratch_commit(git, base, Some(&fork), "Ours")?;
    merge_commits(git, &ours, commit)
}

/// Puts `paths` in the index as they are on disk, and returns the index as a tree.
pub(crate) fn stage(git: &Git, paths: &[String]) -> Result<TreeId> {
    let arguments = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    git.bytes(&arguments, &names::join(paths))?;
    git.run(&["write-tree"]).map(TreeId::new)
}

/// What `git merge` would come to. It touches no checkout.
pub(crate) fn merge_commits(git: &Git, ours: &str, theirs: &str) -> Result<Merge> {
    Ok(match merge_with_markers(git, ours, theirs)? {
        (tree, None) => Merge::Clean(tree),
        (_, Some(paths)) => Merge::Conflict(paths),
    })
}

/// Also returns the paths that conflict, if the merge is not clean.
pub(super) fn merge_with_markers(
    git: &Git,
    ours: &str,
    theirs: &str,
) -> Result<(TreeId, Option<Vec<String>>)> {
    let arguments =
        ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
    let (is_clean, output) = git.ask(&arguments, b"")?;
    let mut fields = names::split(&output).into_iter();
    let tree = TreeId::new(fields.next().unwrap_or_default());
    Ok((tree, (!is_clean).then(|| fields.collect())))
}

/// A commit that is for no branch, so it needs neither the user's name nor their signature.
pub(crate) fn scratch_commit(
    git: &Git,
    tree: &TreeId,
    parent: Option<&CommitId>,
    message: &str,
) -> Result<CommitId> {
    let mut git = git.clone();
    for variable in ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"] {
        git = git.with(variable, "autodev");
    }
    for variable in ["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"] {
        git = git.with(variable, "");
    }
    let tree = format!("{tree}^{{tree}}");
    let mut arguments = vec!["commit-tree", "--no-gpg-sign", &tree];
    if let Some(parent) = parent {
        arguments.extend(["-p", parent]);
    }
    git.run_on(&arguments, message.as_bytes()).map(CommitId::new)
}

/// What becomes of lines that both sides have changed.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    Theirs,
    Both,
}

/// Our text, with the changes that lead from the base to theirs.
pub(crate) fn merge_texts(
    git: &Git,
    [ours, base, theirs]: [&str; 3],
    keep: Keep,
) -> Result<String> {
    let folder = tempfile::tempdir()?;
    for (name, text) in [("ours", ours), ("base", base), ("theirs", theirs)] {
        fs_err::write(folder.path().join(name), text)?;
    }
    let option = match keep {
        Keep::Theirs => "--theirs",
        Keep::Both => "--union",
    };
    let arguments = ["merge-file", "--stdout", option, "ours", "base", "theirs"];
    let merged = git.at(folder.path()).bytes(&arguments, b"")?;
    Ok(String::from_utf8_lossy(&merged).into_owned())
}

fn write_blob(git: &Git, text: &str) -> Result<String> {
    git.run_on(&["hash-object", "-w", "--stdin"], text.as_bytes())
}

fn with_entries(git: &Git, base: &TreeId, entries: &[String]) -> Result<TreeId> {
    let folder = tempfile::tempdir()?;
    let git = git.clone().with("GIT_INDEX_FILE", folder.path().join("index"));
    git.run(&["read-tree", base])?;
    git.bytes(&["update-index", "--replace", "-z", "--index-info"], &names::join(entries))?;
    git.run(&["write-tree"]).map(TreeId::new)
}
