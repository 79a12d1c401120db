//! Programs that run other programs: `env`, `timeout`, `sudo`, `xargs`, `sh -c` and their like.

use super::syntax::{Command, Word, WordKind};

/// What a wrapper runs.
pub(super) enum Inner {
    Command(Command),
    Script(String),
    /// It is only known when the script runs.
    Hidden,
}

struct Wrapper {
    name: &'static str,
    /// Options whose value is the next word.
    valued_options: &'static [&'static str],
    /// Words between the options and the command.
    operands: usize,
    /// It adds no effect of its own, so only the command inside needs permission.
    transparent: bool,
}

const fn transparent(
    name: &'static str,
    valued_options: &'static [&'static str],
    operands: usize,
) -> Wrapper {
    Wrapper { name, valued_options, operands, transparent: true }
}

const fn acting(
    name: &'static str,
    valued_options: &'static [&'static str],
    operands: usize,
) -> Wrapper {
    Wrapper { name, valued_options, operands, transparent: false }
}

const WRAPPERS: &[Wrapper] = &[
    transparent("builtin", &[], 0),
    transparent("command", &[], 0),
    transparent("env", &["-u", "--unset"], 0),
    transparent("exec", &["-a"], 0),
    transparent("nice", &["-n", "--adjustment"], 0),
    transparent("nohup", &[], 0),
    transparent("stdbuf", &["-i", "-o", "-e"], 0),
    transparent("time", &["-f", "--format"], 0),
    transparent("timeout", &["-k", "-s", "--kill-after", "--signal"], 1),
    transparent(
        "xargs",
        &["-I", "-L", "-P", "-E", "-a", "-d", "-n", "-s", "--max-args", "--max-procs"],
        0,
    ),
    acting("busybox", &[], 0),
    acting("chrt", &[], 1),
    acting("coproc", &[], 0),
    acting("doas", &["-u", "-C"], 0),
    acting("flock", &["-w", "-E", "--timeout"], 1),
    acting("ionice", &["-c", "-n"], 0),
    acting("setsid", &[], 0),
    acting("strace", &["-e", "-o", "-s"], 0),
    acting("sudo", &["-u", "-g", "-p", "-C", "-D", "--user", "--group"], 0),
    acting("taskset", &[], 1),
    acting("unshare", &[], 0),
];

pub(super) const SHELLS: &[&str] = &["ash", "bash", "dash", "fish", "ksh", "sh", "zsh"];

/// What the program `name` runs in turn; nothing if it is no wrapper.
pub(super) fn unwrap(name: &str, arguments: &[Word]) -> Vec<Inner> {
    let without_options =
        || &arguments[arguments.iter().take_while(|word| word.is_option()).count()..];
    match name {
        "eval" => vec![script(without_options())],
        "trap" => without_options().get(..1).map(script).into_iter().collect(),
        "git"
            if arguments
                .iter()
                .any(|word| word.text.starts_with("alias.") && word.text.contains('=')) =>
        {
            vec![Inner::Hidden]
        }
        "find" => found_commands(arguments),
        // These give a name another meaning, or join their words in ways of their own.
        "alias" | "hash" | "parallel" | "watch" => vec![Inner::Hidden],
        "source" | "." => script_file(arguments.first()).into_iter().collect(),
        "script" | "su" => shell_script(arguments).into_iter().collect(),
        _ if codeauto_sys::names::OTHER_SHELLS.contains(&name) => vec![Inner::Hidden],
        _ if SHELLS.contains(&name) => shell_script(arguments).into_iter().collect(),
        _ => {
            let wrapper = WRAPPERS.iter().find(|wrapper| wrapper.name == name);
            wrapper.and_then(|wrapper| wrapper.inner(arguments)).into_iter().collect()
        }
    }
}

/// Whether judging `inner` is all that it takes to judge the wrapper.
pub(super) fn is_transparent(name: &str, inner: &[Inner]) -> bool {
    match inner {
        [Inner::Command(_)] => {
            WRAPPERS.iter().any(|wrapper| wrapper.name == name && wrapper.transparent)
        }
        [Inner::Script(_)] => name == "eval" || SHELLS.contains(&name),
        _ => false,
    }
}

impl Wrapper {
    fn inner(&self, arguments: &[Word]) -> Option<Inner> {
        let mut rest = arguments;
        let mut placeholder = None;
        while let Some((option, after)) =
            rest.split_first().filter(|(word, _)| word.text.starts_with('-'))
        {
            let has_letter =
                |letters: &[char]| !option.text.starts_with("--") && option.text.contains(letters);
            match self.name {
                "command" if has_letter(&['v', 'V']) => return None,
                "env"
                    if has_letter(&['S', 'C'])
                        || option.text.starts_with("--s")
                        || option.text.starts_with("--c") =>
                {
                    return Some(Inner::Hidden);
                }
                "time" if has_letter(&['o']) || option.text.starts_with("--o") => {
                    return Some(Inner::Hidden);
                }
                "xargs" if option.text == "-I" => {
                    placeholder = after.first().map(|word| word.text.as_str())
                }
                "xargs" if has_letter(&['I', 'i']) => {
                    placeholder = Some(option.text.strip_prefix("-I").unwrap_or("{}"))
                }
                _ => {}
            }
            rest = after.get(usize::from(self.valued_options.contains(&option.text.as_str()))..)?;
        }
        rest = rest.get(self.operands..)?;
        if rest.first()?.is_option() {
            return Some(shell_script(rest).unwrap_or(Inner::Hidden));
        }
        let (assignments, words) =
            rest.split_at(rest.iter().take_while(|word| word.text.contains('=')).count());
        let mut command = command_with(words, placeholder);
        command.assignments = assignments.iter().map(|word| word.text.clone()).collect();
        if self.name == "xargs" && placeholder.is_none() {
            command.words.push(Word::dynamic("…"));
        }
        (!words.is_empty()).then_some(Inner::Command(command))
    }
}

/// A command in which words that hold `placeholder` are filled in at run time.
fn command_with(words: &[Word], placeholder: Option<&str>) -> Command {
    let filled = |word: &Word| match placeholder {
        Some(placeholder) if word.text.contains(placeholder) => Word::dynamic(&word.text),
        _ => word.clone(),
    };
    Command { words: words.iter().map(filled).collect(), ..Command::default() }
}

fn found_commands(arguments: &[Word]) -> Vec<Inner> {
    let actions = arguments
        .split(|word| matches!(word.text.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir"))
        .skip(1);
    let commands = actions
        .filter_map(|words| words.split(|word| matches!(word.text.as_str(), ";" | "+")).next());
    commands.map(|words| Inner::Command(command_with(words, Some("{}")))).collect()
}

fn script(words: &[Word]) -> Inner {
    match words.iter().all(|word| word.kind == WordKind::Literal) {
        true => Inner::Script(super::join(words)),
        false => Inner::Hidden,
    }
}

/// What a shell runs: the text after `-c`, or a file, or else whatever arrives on its input.
fn shell_script(arguments: &[Word]) -> Option<Inner> {
    let has_flag = |letter| {
        arguments
            .iter()
            .take_while(|word| word.is_option() || word.text == "pipefail")
            .any(|word| is_flag(word, letter))
    };
    match arguments.iter().position(|word| is_flag(word, 'c')) {
        Some(flag) => {
            let text = arguments[flag + 1..]
                .iter()
                .find(|word| !word.is_option() && word.text != "pipefail");
            Some(text.map_or(Inner::Hidden, |word| script(std::slice::from_ref(word))))
        }
        None if has_flag('s') => Some(Inner::Hidden),
        None if arguments.iter().any(|word| word.text == "--version") => None,
        None => {
            script_file(arguments.iter().find(|word| !word.is_option() && word.text != "pipefail"))
        }
    }
}

fn is_flag(word: &Word, letter: char) -> bool {
    word.is_option() && !word.text.starts_with("--") && word.text.contains(letter)
}

/// A script in a file is a program like any other. One that comes through a pipe is hidden.
fn script_file(file: Option<&Word>) -> Option<Inner> {
    let is_file = |word: &Word| {
        word.kind == WordKind::Literal && word.text != "-" && !word.text.starts_with("/dev/")
    };
    (!file.is_some_and(is_file)).then_some(Inner::Hidden)
}
