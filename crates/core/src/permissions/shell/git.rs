//! Which uses of git only read, and which can lose work.

use std::path::{Path, PathBuf};

use super::programs::{Operands, has_option};
use super::syntax::{Word, WordKind};
use crate::base::host::main_checkout;
use crate::permissions::need::Risk;

const READING: &[&str] = &[
    "blame",
    "cat-file",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "status",
];
/// Options with which those write files, start programs or look beyond what git tracks.
const NOT_JUST_READING: &[&str] = &[
    "-O",
    "--ext-diff",
    "--filters",
    "--help",
    "--show-signature",
    "--textconv",
    "--no-index",
    "--open-files-in-pager",
    "--output",
];
/// All that `branch`, `tag` and `remote` may be given if they are to print a list.
const LISTING: &[&str] = &["-a", "-l", "-r", "-v", "-vv", "--all", "--list", "--show-current"];
const CONFIG_QUERIES: &[&str] =
    &["get", "list", "-l", "--get", "--get-all", "--get-regexp", "--list"];
const CONFIG_VIEWS: &[&str] = &[
    "-z",
    "--bool",
    "--global",
    "--int",
    "--local",
    "--name-only",
    "--show-origin",
    "--show-scope",
    "--system",
    "--worktree",
];
const VALUED_GLOBAL_OPTIONS: &[&str] =
    &["-C", "-c", "--config-env", "--git-dir", "--namespace", "--work-tree"];

pub(super) const LOSES_WORK: &str = "can discard uncommitted work";
const REWRITES: &str = "can lose commits";

/// A subcommand, the arguments that make it dangerous (none: it always is), and why.
const DANGERS: &[(&str, &[&str], &str)] = &[
    ("branch", &["-D", "-M", "-f", "--force"], REWRITES),
    (
        "checkout",
        &["--", "-B", "-f", "-p", "--force", "--patch", "--pathspec-from-file"],
        LOSES_WORK,
    ),
    ("checkout-index", &["-f", "--force"], LOSES_WORK),
    ("clean", &[], LOSES_WORK),
    ("config", &[], "can change what git runs"),
    ("filter-branch", &[], REWRITES),
    ("gc", &["--prune"], REWRITES),
    ("push", &[], "changes a remote repository"),
    ("read-tree", &["-u"], LOSES_WORK),
    ("reflog", &["delete", "expire"], REWRITES),
    ("reset", &["--hard", "--merge"], LOSES_WORK),
    ("restore", &[], LOSES_WORK),
    ("rm", &["-f", "--force"], LOSES_WORK),
    ("stash", &["clear", "drop"], LOSES_WORK),
    ("submodule", &["deinit", "-f", "--force"], LOSES_WORK),
    ("switch", &["-C", "-f", "--discard-changes", "--force"], LOSES_WORK),
    ("update-ref", &[], REWRITES),
    ("worktree", &["remove"], LOSES_WORK),
];

/// Parts of configuration keys whose values git runs.
const PROGRAM_KEYS: &[&str] =
    &["[filter", "[include", "command", "external", "fsmonitor", "program", "textconv"];

pub(super) struct Call<'a> {
    /// Where `-C` leads.
    pub(super) folder: PathBuf,
    /// The subcommand and its arguments.
    pub(super) rest: &'a [Word],
    /// Options before the subcommand change git's configuration.
    reconfigured: bool,
}

impl<'a> Call<'a> {
    pub(super) fn parse(arguments: &'a [Word]) -> Self {
        let mut call = Self { folder: PathBuf::new(), rest: arguments, reconfigured: false };
        while let Some((option, after)) =
            call.rest.split_first().filter(|(word, _)| word.is_option())
        {
            let value =
                after.first().filter(|_| VALUED_GLOBAL_OPTIONS.contains(&option.text.as_str()));
            match (option.text.as_str(), value) {
                ("-C", Some(folder)) => call.folder.push(&folder.text),
                ("--no-pager" | "--version", _) => {}
                _ => call.reconfigured = true,
            }
            call.rest = &after[usize::from(value.is_some())..];
        }
        call
    }

    /// Whether this is a `checkout` of files, which overwrites their edits, and not one of a branch.
    pub(super) fn checks_out_files(&self, exists: impl Fn(&Path) -> bool) -> bool {
        let Some((subcommand, arguments)) = self.rest.split_first() else { return false };
        let makes_branch = has_option(arguments, &["-b", "--orphan"]);
        let may_be_path = |word: &Word| {
            word.kind != WordKind::Literal
                || word.text.contains(['*', '?', '[', ':'])
                || exists(&self.folder.join(&word.text))
        };
        subcommand.text == "checkout" && !makes_branch && arguments.iter().any(may_be_path)
    }

    pub(super) fn classify(&self) -> (Risk, Operands) {
        let Some((subcommand, arguments)) = self.rest.split_first() else {
            return (Risk::ReadOnly, Operands::NotFiles);
        };
        let subcommand = subcommand.text.as_str();
        let all_in =
            |allowed: &[&str]| arguments.iter().all(|word| allowed.contains(&word.text.as_str()));
        let only_reads = match subcommand {
            "branch" | "remote" | "tag" => all_in(LISTING),
            "stash" | "worktree" => !arguments.is_empty() && all_in(&["list"]),
            "config" => only_reads_config(arguments),
            "grep" if has_option(arguments, &["--untracked"]) => false,
            _ => READING.contains(&subcommand) && !has_option(arguments, NOT_JUST_READING),
        };
        let is_given = |sign: &&str| {
            arguments.iter().any(|word| word.text == *sign)
                || (sign.len() > 1 && sign.starts_with('-') && has_option(arguments, &[sign]))
        };
        let danger = DANGERS.iter().find(|(name, signs, _)| {
            *name == subcommand && (signs.is_empty() || signs.iter().any(is_given))
        });
        match danger {
            _ if only_reads && !self.reconfigured => (Risk::ReadOnly, Operands::Read),
            _ if self.rest[0].kind == WordKind::Dynamic => {
                (Risk::Dangerous("may be any git command"), Operands::Unknown)
            }
            Some((_, _, reason)) => (Risk::Dangerous(reason), Operands::Unknown),
            None if self.folder.as_os_str().is_empty() => (Risk::Ordinary, Operands::Unknown),
            None => (
                Risk::Ordinary,
                Operands::Altered(vec![Word::literal(self.folder.to_string_lossy())]),
            ),
        }
    }
}

/// Git stops reading options at the key, so in `config KEY VALUE --get` the last word asks nothing.
fn only_reads_config(arguments: &[Word]) -> bool {
    let mut others = arguments.iter().filter(|word| !CONFIG_VIEWS.contains(&word.text.as_str()));
    others.next().is_some_and(|first| CONFIG_QUERIES.contains(&first.text.as_str()))
        && !others.any(Word::is_option)
}

pub(super) fn has_dangerous_forms(subcommand: &str) -> bool {
    DANGERS.iter().any(|(name, ..)| *name == subcommand)
}

/// Whether even `git status` in `folder` might run a program of the project's choosing. An unpacked
/// archive brings its own `.git/config`, and a clone can hold a bare repository.
pub(super) fn may_start_programs(folder: &Path) -> bool {
    let Ok(folder) = codeauto_sys::fs::resolve(folder) else { return true };
    let mut below_checkout = folder.ancestors().take_while(|folder| !folder.join(".git").exists());
    if below_checkout.any(|folder| folder.join("HEAD").is_file()) {
        return true;
    }
    main_checkout(&folder).is_some_and(|checkout| {
        match std::fs::read(checkout.join(".git/config")) {
            Ok(config) => {
                let config = String::from_utf8_lossy(&config).to_lowercase();
                let mut keys = config.lines().filter_map(|line| line.split(['=', '"']).next());
                keys.any(|key| PROGRAM_KEYS.iter().any(|part| key.contains(part)))
            }
            Err(_) => true,
        }
    })
}
