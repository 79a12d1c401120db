//! What a shell script needs: each program that it runs and each file that it names.
//!
//! This reads the script, not the programs. What `make` or `./build.sh` does is beyond it.

mod data_loss;
mod git;
mod programs;
mod syntax;
mod wrappers;

use std::path::{Path, PathBuf};

use codeauto_sys::names;

use self::programs::Operands;
use self::syntax::{Command, Piece, Word, WordKind};
use self::wrappers::Inner;
use super::need::{Access, Invocation, Need, Risk};
use super::rule::{Rule, Subject};
use crate::base::Host;

/// How deep wrappers such as `sudo timeout 5 sh -c '…'` may go.
const MAX_WRAPPER_DEPTH: usize = 16;
/// How many files one pattern or one recursive search may cover before we stop looking.
const MAX_FILES: usize = 5_000;
const MAX_DIRECTORIES: usize = 64;
/// To expand more levels of wildcards could mean walking the whole disk.
const MAX_PATTERN_DEPTH: usize = 4;

/// The words of each command in `script`, from its program on, in the order written. Quotes are
/// removed, and expansions stay as they are. No list is empty.
pub fn simple_commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    for piece in syntax::parse(script, Some(Path::new("~"))) {
        if let Piece::Command(command) = piece
            && !command.words.is_empty()
        {
            commands.push(command.words.into_iter().map(|word| word.text).collect());
        }
    }
    commands
}

/// Whether any word of the script names a shell, as in `sudo bash` or `pty.spawn("/bin/sh")`.
pub(crate) fn starts_shell(script: &str) -> bool {
    let mut words = script.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    words.any(|word| wrappers::SHELLS.contains(&word) || word == "ssh")
}

/// Variables that cannot change which code a command runs.
const HARMLESS_VARIABLES: &[&str] = &[
    "CARGO_TERM_COLOR",
    "CI",
    "COLUMNS",
    "FORCE_COLOR",
    "LANG",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "NODE_ENV",
    "NO_COLOR",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONUNBUFFERED",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TERM",
    "TZ",
];
const HARMLESS_DEVICES: &[&str] = &["/dev/null", "/dev/stderr", "/dev/stdin", "/dev/stdout"];
const SYSTEM_FOLDERS: &[&str] = &["/bin", "/usr/bin"];

pub(super) fn needs(script: &str, directory: &Path, host: &Host, trusted: bool) -> Vec<Need> {
    let mut reading =
        Reading { host, trusted, directories: vec![directory.to_owned()], needs: Vec::new() };
    reading.needs.push(Need::of_path(Access::Read, directory));
    let pieces = syntax::parse(script, host.user_home.as_deref());

    // The Java CodeAuto stored a script as `sh -lc TEXT`, and a single command without its quotes.
    let mut spellings = vec![script.trim().to_owned(), format!("sh -lc {}", script.trim())];
    if let [Piece::Command(command)] = pieces.as_slice()
        && command.assignments.is_empty()
    {
        spellings.push(join(&command.words));
    }
    reading.needs.push(Need::Script(spellings));
    reading.add_pieces(pieces, 0);
    if !host.has_posix_shell {
        reading.add_unknown_command("it runs in cmd, whose commands cannot be judged. With Git for Windows they would run in bash");
    }
    reading.needs
}

struct Reading<'a> {
    host: &'a Host,
    trusted: bool,
    /// Everywhere the script may be by now. A relative path is judged from each of them.
    directories: Vec<PathBuf>,
    needs: Vec<Need>,
}

impl Reading<'_> {
    fn add_pieces(&mut self, pieces: Vec<Piece>, depth: usize) {
        for piece in pieces {
            match piece {
                Piece::Command(command) => self.add_command(command, depth),
                Piece::Redirect { target, .. }
                    if HARMLESS_DEVICES.contains(&target.text.as_str()) => {}
                Piece::Redirect { target, writes } => {
                    self.add_path(if writes { Access::Write } else { Access::Read }, &target)
                }
                Piece::Construct(text) => self.needs.push(Need::Run(Invocation {
                    suggestion: Rule::exact(Subject::Command, &text),
                    text,
                    plain_forms: Vec::new(),
                    known_beginning: None,
                    risk: Risk::Ordinary,
                })),
                Piece::Unreadable(reason) => self.add_unknown_command(reason),
            }
        }
    }

    fn add_unknown_command(&mut self, reason: impl Into<String>) {
        self.needs.push(Need::Unknown(Subject::Command, reason.into()));
    }

    fn add_command(&mut self, mut command: Command, depth: usize) {
        if depth > MAX_WRAPPER_DEPTH {
            return self.add_unknown_command("its commands are nested too deeply to judge");
        }
        command.assignments.retain(|assignment| {
            !assignment.split_once('=').is_some_and(|(name, _)| HARMLESS_VARIABLES.contains(&name))
        });
        let Some((program, written_arguments)) = command.words.split_first() else { return };
        if program.kind != WordKind::Literal {
            let reason = format!("the program `{}` is only known when it runs", program.text);
            return self.add_unknown_command(reason);
        }
        let names = self.program_names(&program.text);
        let name = names[0].as_str();
        let arguments: Vec<_> =
            written_arguments.iter().flat_map(|word| self.expand(word)).collect();

        let (mut risk, operands) = programs::classify(name, &arguments);
        let exists = |path: &Path| self.directories.iter().any(|folder| folder.join(path).exists());
        if name == "git" && git::Call::parse(&arguments).checks_out_files(exists) {
            risk = Risk::Dangerous(git::LOSES_WORK);
        }
        let inner = wrappers::unwrap(name, written_arguments);
        if wrappers::is_transparent(name, &inner) {
            risk = Risk::ReadOnly;
        }
        let reads_all_it_seems_to = self.add_operands(name, &arguments, operands);
        let is_the_real_program =
            command.assignments.is_empty() && is_system_program(&program.text);
        let may_run_project_code =
            name == "git" && !self.trusted && self.git_may_start_programs(&arguments);
        if risk == Risk::ReadOnly
            && (!is_the_real_program || !reads_all_it_seems_to || may_run_project_code)
        {
            risk = Risk::Ordinary;
        }
        self.needs.push(Need::Run(invocation(&command, &names, &arguments, risk)));

        if matches!(name, "cd" | "pushd") {
            self.change_directory(&arguments, command.surely_runs && depth == 0);
        }
        for inner in inner {
            match inner {
                Inner::Command(inner) => self.add_command(inner, depth + 1),
                Inner::Script(script) => {
                    let pieces = syntax::parse(&script, self.host.user_home.as_deref());
                    self.needs.push(Need::Script(vec![script]));
                    self.add_pieces(pieces, depth + 1);
                }
                Inner::Hidden => self.add_unknown_command(format!(
                    "what `{name}` will run is only known when it runs"
                )),
            }
        }
    }

    /// The program's file name and, if it is called through a link, its real one.
    fn program_names(&self, program: &str) -> Vec<String> {
        let mut names = vec![names::program(Path::new(program))];
        if program.contains('/') {
            for path in self.paths(program).iter().filter_map(|path| path.canonicalize().ok()) {
                names.push(names::program(&path));
            }
        }
        names.dedup();
        names
    }

    /// The words that the shell makes of a pattern such as `*.rs`.
    fn expand(&self, word: &Word) -> Vec<Word> {
        if word.kind != WordKind::Pattern {
            return vec![word.clone()];
        }
        if word.text.split('/').filter(|part| part.contains(['*', '?', '['])).count()
            > MAX_PATTERN_DEPTH
        {
            return vec![Word::dynamic(&word.text)];
        }
        let options =
            glob::MatchOptions { require_literal_leading_dot: false, ..glob::MatchOptions::new() };
        let names_hidden = word.text.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
        let mut words = Vec::new();
        for directory in &self.directories {
            // Without `globstar`, the shell takes `**` for `*`.
            let pattern = Path::new(&glob::Pattern::escape(&directory.to_string_lossy()))
                .join(word.text.replace("**", "*"));
            let Ok(paths) = glob::glob_with(&pattern.to_string_lossy(), options) else {
                return vec![Word::dynamic(&word.text)];
            };
            let paths = paths.flatten().filter(|path| {
                names_hidden
                    || !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
            });
            let texts = paths.map(|path| {
                path.strip_prefix(directory).unwrap_or(&path).to_string_lossy().into_owned()
            });
            words.extend(texts.take(MAX_FILES + 1).map(Word::literal));
        }
        match words.len() {
            0 => vec![Word::literal(&word.text)],
            1..=MAX_FILES => words,
            _ => vec![Word::dynamic(&word.text)],
        }
    }

    /// Returns false if the program may read files that we could not list.
    fn add_operands(&mut self, name: &str, arguments: &[Word], operands: Operands) -> bool {
        let access = match operands {
            Operands::NotFiles => return true,
            Operands::Read | Operands::ReadRecursively => Access::Read,
            Operands::Unknown | Operands::Altered(_) => Access::Mention,
        };
        let mut existing = Vec::new();
        for word in arguments.iter().filter(|word| word.kind == WordKind::Literal) {
            // A path may follow `--option=`, a one-letter option, or `HEAD:`.
            let after_option = word.text.strip_prefix('-').and_then(|rest| rest.get(1..));
            let after_sign = word.text.split_once(['=', ':']).map(|(_, path)| path);
            for text in [Some(word.text.as_str()), after_option, after_sign].into_iter().flatten() {
                let is_path = !text.is_empty()
                    && !HARMLESS_DEVICES.contains(&text)
                    && !text.starts_with("//");
                existing
                    .extend(self.paths(text).into_iter().filter(|path| is_path && path.exists()));
            }
        }
        self.needs.extend(existing.iter().map(|path| Need::of_path(access, path)));
        match operands {
            Operands::Altered(targets) => {
                for target in &targets {
                    if !HARMLESS_DEVICES.contains(&target.text.as_str()) {
                        self.add_path(Access::Alter, target);
                    }
                }
            }
            Operands::ReadRecursively if !self.add_files_below(name, existing) => return false,
            _ => {}
        }
        arguments.iter().all(|word| word.kind == WordKind::Literal)
    }

    /// Adds what a recursive search of `paths` reads, so that it cannot show a secret file.
    fn add_files_below(&mut self, name: &str, mut paths: Vec<PathBuf>) -> bool {
        // Without a folder among its arguments, it may be searching the current one.
        if !paths.iter().any(|path| path.is_dir()) {
            paths.extend(self.directories.iter().cloned());
        }
        let walks = paths
            .iter()
            .flat_map(|path| ignore::WalkBuilder::new(path).standard_filters(name == "rg").build());
        let files: Vec<_> =
            walks.flatten().filter(|entry| !entry.path_is_symlink()).take(MAX_FILES + 1).collect();
        self.needs.extend(files.iter().map(|entry| Need::of_path(Access::Mention, entry.path())));
        files.len() <= MAX_FILES
    }

    fn add_path(&mut self, access: Access, word: &Word) {
        for word in self.expand(word) {
            if word.kind == WordKind::Dynamic || names::path_in_script(&word.text).is_none() {
                let subject = if access == Access::Read { Subject::Read } else { Subject::Edit };
                let reason = format!("the path `{}` is only known when it runs", word.text);
                self.needs.push(Need::Unknown(subject, reason));
            } else {
                let paths = self.paths(&word.text);
                self.needs.extend(paths.iter().map(|path| Need::of_path(access, path)));
            }
        }
    }

    fn paths(&self, text: &str) -> Vec<PathBuf> {
        let Some(path) = names::path_in_script(text) else { return Vec::new() };
        self.directories.iter().map(|directory| directory.join(&path)).collect()
    }

    fn change_directory(&mut self, arguments: &[Word], surely_runs: bool) {
        let targets = match arguments {
            [target] if target.kind == WordKind::Literal && !target.text.starts_with('-') => {
                self.paths(&target.text)
            }
            _ => Vec::new(),
        };
        if targets.is_empty() || self.directories.len() > MAX_DIRECTORIES {
            let reason = "the folder that it changes to is only known when it runs".to_owned();
            self.needs.push(Need::Unknown(Subject::Edit, reason));
        } else if surely_runs && targets.iter().all(|target| target.is_dir()) {
            self.directories = targets;
        } else {
            self.directories.extend(targets);
        }
    }

    fn git_may_start_programs(&self, arguments: &[Word]) -> bool {
        let folder = git::Call::parse(arguments).folder;
        self.directories.iter().any(|directory| git::may_start_programs(&directory.join(&folder)))
    }
}

/// Whether `program` is looked up in `PATH` or lies where a project cannot have put it.
fn is_system_program(program: &str) -> bool {
    program.rsplit_once('/').is_none_or(|(folder, _)| SYSTEM_FOLDERS.contains(&folder))
}

fn invocation(command: &Command, names: &[String], expanded: &[Word], risk: Risk) -> Invocation {
    let text = [command.assignments.as_slice(), &[join(&command.words)]].concat().join(" ");
    let written = &command.words[1..];
    let form = |name: &str, arguments: &[Word]| {
        format!("{name} {}", join(arguments)).trim_end().to_owned()
    };
    let mut plain_forms = Vec::new();
    let mut known_beginning = None;
    for name in names {
        let essential = programs::without_global_options(name, expanded);
        plain_forms.extend([written, expanded, essential].map(|arguments| form(name, arguments)));
        if let Some(unknown) = essential.iter().position(|word| word.kind == WordKind::Dynamic) {
            known_beginning = Some(form(name, &essential[..unknown]));
        }
    }
    let prefix =
        programs::prefix_length(&names[0], written).filter(|_| command.assignments.is_empty());
    let suggestion = match prefix {
        Some(length) if !matches!(risk, Risk::Dangerous(_)) => {
            Rule::command_prefix(&join(&command.words[..=length]))
        }
        _ => Rule::exact(Subject::Command, &text),
    };
    Invocation { text, plain_forms, known_beginning, risk, suggestion }
}

fn join(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}
