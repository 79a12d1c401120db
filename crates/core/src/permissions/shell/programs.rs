//! What we know about common programs: which only read, which change files, which are dangerous.

use super::git;
use super::syntax::{Word, WordKind};
use crate::permissions::need::Risk;

/// What a program does with the files among its arguments.
pub(super) enum Operands {
    NotFiles,
    Read,
    ReadRecursively,
    Altered(Vec<Word>),
    Unknown,
}

/// Programs that change nothing, unless they get one of these options. With one, they write, start
/// another program, or read files that their arguments do not name.
const READERS: &[(&str, &[&str])] = &[
    ("cat", &[]),
    ("cd", &[]),
    ("cmp", &[]),
    ("cut", &[]),
    ("df", &[]),
    ("du", &["--files0-from"]),
    ("head", &[]),
    ("jq", &[]),
    ("ls", &[]),
    ("md5sum", &[]),
    ("nl", &[]),
    ("od", &[]),
    ("readlink", &[]),
    ("realpath", &[]),
    ("sha256sum", &[]),
    ("stat", &[]),
    ("tac", &[]),
    ("tail", &[]),
    ("wc", &["--files0-from"]),
    ("diff", &["-l", "-r", "--paginate", "--recursive"]),
    (
        "file",
        &[
            "-C",
            "-Z",
            "-f",
            "-p",
            "-z",
            "--compile",
            "--files-from",
            "--preserve-date",
            "--uncompress",
        ],
    ),
    ("grep", &["-R", "-d", "--dereference-recursive", "--directories"]),
    (
        "rg",
        &[
            "-.",
            "-L",
            "-g",
            "-u",
            "-z",
            "--follow",
            "--glob",
            "--hidden",
            "--hostname-bin",
            "--iglob",
            "--no-ignore",
            "--pre",
            "--search-zip",
            "--unrestricted",
        ],
    ),
    (
        "sort",
        &["-T", "-o", "--compress-program", "--files0-from", "--output", "--temporary-directory"],
    ),
    ("test", &["-v"]),
    ("tree", &["-R", "-o"]),
];

/// Programs that change nothing and open no files.
const PRINTERS: &[&str] = &[
    ":", "basename", "dirname", "echo", "exit", "false", "id", "nproc", "pwd", "seq", "sleep",
    "tr", "true", "type", "uname", "which", "whoami",
];

const ALTER_ALL: &[&str] = &[
    "chgrp", "chmod", "chown", "ln", "mkdir", "mv", "rm", "rmdir", "shred", "tee", "touch",
    "truncate", "unlink",
];
const ALTER_LAST: &[&str] = &["cp", "install", "rsync"];

/// A reason, and the beginnings of the commands that it applies to.
const DANGERS: &[(&str, &[&str])] = &[
    ("runs with another user's rights", &["doas", "pkexec", "su", "sudo"]),
    ("can destroy data for good", &["dd", "fdisk", "mkfs", "parted", "shred", "wipefs"]),
    (
        "acts on the whole machine",
        &[
            "crontab",
            "halt",
            "launchctl",
            "mount",
            "poweroff",
            "reboot",
            "shutdown",
            "systemctl",
            "umount",
        ],
    ),
    ("can end processes that are not ours", &["killall", "pkill"]),
    (
        "acts on another machine",
        &[
            "kubectl apply",
            "kubectl delete",
            "scp",
            "sftp",
            "ssh",
            "terraform apply",
            "terraform destroy",
        ],
    ),
    (
        "publishes",
        &[
            "cargo publish",
            "docker push",
            "gem push",
            "gh pr merge",
            "gh release",
            "gh repo delete",
            "npm publish",
            "npm unpublish",
            "pnpm publish",
            "poetry publish",
            "twine upload",
            "uv publish",
            "yarn publish",
        ],
    ),
    ("can change codeauto's own rights", &["codeauto"]),
];

/// Folders that a build makes again, so that deleting them loses nothing.
const BUILD_OUTPUT: &[&str] = &[
    ".mypy_cache",
    ".next",
    ".pytest_cache",
    ".ruff_cache",
    "__pycache__",
    "build",
    "coverage",
    "dist",
    "node_modules",
    "target",
];

/// Programs whose first argument says what they do.
const HAVE_SUBCOMMANDS: &[&str] = &[
    "apt",
    "brew",
    "bun",
    "bundle",
    "cargo",
    "deno",
    "docker",
    "dotnet",
    "gem",
    "gh",
    "go",
    "gradle",
    "gradlew",
    "just",
    "kubectl",
    "make",
    "mvn",
    "mvnw",
    "npm",
    "npx",
    "pip",
    "pip3",
    "pnpm",
    "poetry",
    "terraform",
    "uv",
    "yarn",
];
const INTERPRETERS: &[&str] =
    &["bash", "node", "perl", "php", "python", "python3", "ruby", "sh", "zsh"];
/// Programs that other arguments would make do anything at all.
const NO_SAFE_PREFIX: &[&str] =
    &[".", "awk", "curl", "env", "eval", "find", "rm", "rsync", "sed", "source", "wget", "xargs"];

/// `arguments` have their patterns expanded.
pub(super) fn classify(name: &str, arguments: &[Word]) -> (Risk, Operands) {
    // After `--`, a word is an operand whatever it begins with.
    let end = arguments.iter().position(|word| word.text == "--").unwrap_or(arguments.len());
    let before = arguments[..end].iter().filter(|word| !word.is_option());
    let operands: Vec<_> = before.chain(arguments.iter().skip(end + 1)).cloned().collect();
    let has = |options: &[&str]| has_option(arguments, options);
    let has_word =
        |words: &[&str]| arguments.iter().any(|word| words.contains(&word.text.as_str()));
    let option_values = || {
        let values =
            arguments.iter().filter_map(|word| Some((word.text.split_once('=')?.1, word.kind)));
        values.map(|(text, kind)| Word { text: text.to_owned(), kind }).collect::<Vec<_>>()
    };
    let danger = danger(name, arguments).map(Risk::Dangerous);
    let changing = |targets| (danger.unwrap_or(Risk::Ordinary), Operands::Altered(targets));
    match name {
        "git" => git::Call::parse(arguments).classify(),
        "printf" if !arguments.first().is_some_and(may_set_variable) => {
            (Risk::ReadOnly, Operands::NotFiles)
        }
        "command" if has_option(&arguments[..arguments.len().min(1)], &["-v", "-V"]) => {
            (Risk::ReadOnly, Operands::NotFiles)
        }
        "date"
            if !has(&["-s", "--set"]) && operands.iter().all(|word| word.text.starts_with('+')) =>
        {
            (Risk::ReadOnly, Operands::Read)
        }
        "uniq" if operands.len() < 2 => (Risk::ReadOnly, Operands::Read),
        "find" if has_word(&["-delete"]) => {
            (Risk::Dangerous("deletes whatever it finds"), Operands::Unknown)
        }
        "find"
            if !has_word(&[
                "-exec",
                "-execdir",
                "-files0-from",
                "-fls",
                "-fprint",
                "-fprint0",
                "-fprintf",
                "-ok",
                "-okdir",
            ]) =>
        {
            (Risk::ReadOnly, Operands::Read)
        }
        "sed" if prints_lines(arguments) => (Risk::ReadOnly, Operands::Read),
        "sed" if has(&["-i", "--in-place"]) => changing(operands.into_iter().skip(1).collect()),
        "dd" => changing(option_values()),
        "rm" if has(&["-r", "-R", "--recursive"]) && !operands.iter().all(is_build_output) => (
            Risk::Dangerous("deletes recursively, unlike a plain rm of named files"),
            Operands::Altered(operands),
        ),
        _ if PRINTERS.contains(&name) => (Risk::ReadOnly, Operands::NotFiles),
        _ if ALTER_LAST.contains(&name) && !has(&["-t", "--target-directory"]) => {
            changing(operands.last().cloned().into_iter().collect())
        }
        _ if ALTER_ALL.contains(&name) || ALTER_LAST.contains(&name) => {
            let targets = if has(&["--target-directory"]) {
                [operands, option_values()].concat()
            } else {
                operands
            };
            changing(targets)
        }
        _ => match READERS.iter().find(|(reader, _)| *reader == name) {
            Some((_, unsafe_options)) if !has(unsafe_options) => {
                let recurses = name == "rg" || (name == "grep" && has(&["-r", "--recursive"]));
                (Risk::ReadOnly, if recurses { Operands::ReadRecursively } else { Operands::Read })
            }
            _ => (
                danger.or_else(|| data_loss(name, arguments)).unwrap_or(Risk::Ordinary),
                Operands::Unknown,
            ),
        },
    }
}

fn data_loss(name: &str, arguments: &[Word]) -> Option<Risk> {
    let words =
        Vec::from_iter([name].into_iter().chain(arguments.iter().map(|word| word.text.as_str())));
    super::data_loss::destroys_data(&words).then_some(Risk::Dangerous(super::data_loss::REASON))
}

fn danger(name: &str, arguments: &[Word]) -> Option<&'static str> {
    // `mkfs.ext4` is `mkfs`.
    let name = name.split('.').next().unwrap_or(name);
    let command = format!("{name} {} ", super::join(without_global_options(name, arguments)));
    let begins_with = |beginning: &&str| {
        command.strip_prefix(*beginning).is_some_and(|rest| rest.starts_with(' '))
    };
    DANGERS.iter().find(|(_, commands)| commands.iter().any(begins_with)).map(|(reason, _)| *reason)
}

/// Whether any of `options` is given: alone, in a cluster such as `-rf`, or abbreviated.
pub(super) fn has_option(arguments: &[Word], options: &[&str]) -> bool {
    let is =
        |word: &Word, option: &str| match (word.text.strip_prefix("--"), option.strip_prefix("--"))
        {
            (Some(given), Some(long)) => {
                let given = given.split('=').next().unwrap_or(given);
                !given.is_empty()
                    && (long.starts_with(given) || given.starts_with(&format!("{long}-")))
            }
            (None, None) => word.is_option() && word.text.contains(&option[1..]),
            _ => false,
        };
    arguments.iter().any(|word| options.iter().any(|option| is(word, option)))
}

/// The shell's `printf` assigns with `-v`, and with `%n` in its format.
fn may_set_variable(format: &Word) -> bool {
    let is_count = |rest: &str| {
        rest.trim_start_matches(|c: char| !c.is_alphabetic() || "hjlLtz".contains(c))
            .starts_with('n')
    };
    format.is_option()
        || format.kind == WordKind::Dynamic
        || format
            .text
            .split('%')
            .skip(1)
            .any(|rest| is_count(rest.split('\\').next().unwrap_or_default()))
}

/// `sed -n '10,20p' FILE`, the one use of `sed` that is plainly harmless.
fn prints_lines(arguments: &[Word]) -> bool {
    let [quiet, script, files @ ..] = arguments else { return false };
    let is_range = script
        .text
        .strip_suffix('p')
        .is_some_and(|range| range.chars().all(|c| c.is_ascii_digit() || ",$".contains(c)));
    quiet.text == "-n" && is_range && !files.iter().any(Word::is_option)
}

fn is_build_output(word: &Word) -> bool {
    let name = word.text.trim_end_matches('/').rsplit('/').next();
    word.kind == WordKind::Literal && name.is_some_and(|name| BUILD_OUTPUT.contains(&name))
}

/// The arguments from the subcommand on: `tag v1` of `git -C . tag v1`.
pub(super) fn without_global_options<'a>(name: &str, arguments: &'a [Word]) -> &'a [Word] {
    const VALUED: &[&str] = &[
        "-C",
        "--color",
        "--context",
        "--cwd",
        "--dir",
        "--filter",
        "--manifest-path",
        "--namespace",
        "--prefix",
        "--registry",
        "--workspace",
    ];
    if name == "git" {
        return git::Call::parse(arguments).rest;
    }
    let mut rest = arguments;
    while HAVE_SUBCOMMANDS.contains(&name)
        && let Some((first, after)) = rest.split_first()
        && (first.is_option() || first.text.starts_with('+'))
    {
        rest = after.get(usize::from(VALUED.contains(&first.text.as_str()))..).unwrap_or_default();
    }
    rest
}

/// How many arguments belong in the prefix that "always" offers, or `None` if no prefix is safe.
pub(super) fn prefix_length(name: &str, arguments: &[Word]) -> Option<usize> {
    let plain = |index: usize| {
        let word = arguments
            .get(index)
            .filter(|word| word.kind == WordKind::Literal && !word.is_option())?;
        Some(word.text.as_str())
    };
    match name {
        "git" => plain(0).filter(|subcommand| !git::has_dangerous_forms(subcommand)).map(|_| 1),
        _ if NO_SAFE_PREFIX.contains(&name) => None,
        _ if INTERPRETERS.contains(&name) && arguments.first()?.text == "-m" => plain(1).map(|_| 2),
        _ if INTERPRETERS.contains(&name) => plain(0).filter(|file| *file != "-").map(|_| 1),
        _ if !HAVE_SUBCOMMANDS.contains(&name) => Some(0),
        _ if name != "cargo" && name != "go" && matches!(plain(0)?, "run" | "exec")
            || name == "gh" =>
        {
            plain(1).map(|_| 2)
        }
        _ => plain(0).map(|_| 1),
    }
}
