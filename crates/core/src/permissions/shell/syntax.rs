//! Parses a script into the commands and redirections that it holds, at any depth.

use std::path::Path;

use tree_sitter::{Node, Parser};

const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_TREE_DEPTH: usize = 200;

/// Syntax that only arranges commands or spells words. Anything else is a [`Piece::Construct`].
const PLAIN_SYNTAX: &[&str] = &[
    "ansi_c_string",
    "brace_expression",
    "command_name",
    "command_substitution",
    "comment",
    "concatenation",
    "elif_clause",
    "else_clause",
    "file_descriptor",
    "heredoc_content",
    "heredoc_end",
    "heredoc_start",
    "herestring_redirect",
    "if_statement",
    "list",
    "negated_command",
    "number",
    "pipeline",
    "process_substitution",
    "program",
    "raw_string",
    "redirected_statement",
    "simple_expansion",
    "special_variable_name",
    "string",
    "string_content",
    "subshell",
    "variable_name",
    "word",
];

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    Command(Command),
    Redirect {
        target: Word,
        writes: bool,
    },
    /// A loop, an assignment, a function or the like. The commands in it are pieces of their own.
    Construct(String),
    /// With the reason why commands may have been missed.
    Unreadable(&'static str),
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Command {
    pub(super) assignments: Vec<String>,
    pub(super) words: Vec<Word>,
    /// It opens the script, and runs in the script's own shell.
    pub(super) surely_runs: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Word {
    /// Without quotes. Expansions stay as they were written.
    pub(super) text: String,
    pub(super) kind: WordKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WordKind {
    Literal,
    /// It has wildcards that the shell matches against file names.
    Pattern,
    /// Its value is only known when the script runs.
    Dynamic,
}

impl Word {
    pub(super) fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: WordKind::Literal }
    }

    pub(super) fn dynamic(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: WordKind::Dynamic }
    }

    pub(super) fn is_option(&self) -> bool {
        self.text.starts_with('-') && self.text != "-"
    }

    fn followed_by(self, next: Self) -> Self {
        Self { text: self.text + &next.text, kind: self.kind.max(next.kind) }
    }
}

pub(super) fn parse(script: &str, home: Option<&Path>) -> Vec<Piece> {
    let mut parser = Parser::new();
    let is_ready = script.len() <= MAX_SCRIPT_BYTES
        && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
    let Some(tree) = is_ready.then(|| parser.parse(script, None)).flatten() else {
        return vec![Piece::Unreadable("it is too long to judge")];
    };
    let mut walker = Walker { script, home, pieces: Vec::new() };
    if tree.root_node().has_error() {
        walker.pieces.push(Piece::Unreadable(
            "it could not be parsed, so mend its quotes or its here-document",
        ));
    }
    walker.visit(tree.root_node(), 0);
    walker.pieces
}

struct Walker<'a> {
    script: &'a str,
    home: Option<&'a Path>,
    pieces: Vec<Piece>,
}

impl Walker<'_> {
    fn visit(&mut self, node: Node<'_>, depth: usize) {
        if depth > MAX_TREE_DEPTH {
            return self.pieces.push(Piece::Unreadable("it is nested too deeply to judge"));
        }
        let parent = || node.parent().map(|parent| parent.kind());
        match node.kind() {
            "command" => self.add_command(node),
            "file_redirect" => self.add_redirect(node),
            "heredoc_redirect" => {}
            "heredoc_body" => self.add_backticks_of_heredoc(node),
            "variable_assignment" if parent() == Some("command") => {}
            "compound_statement" if self.source(node).starts_with('{') => {}
            "expansion"
                if self
                    .source(node)
                    .trim_matches(['$', '{', '}'])
                    .chars()
                    .all(|c| c == '_' || c.is_alphanumeric()) => {}
            // The grammar takes what is inside these for text, though the shell runs it.
            "command_substitution" if self.source(node).contains("\\`") => {
                self.pieces.push(Piece::Unreadable("it nests backticks"))
            }
            "word" | "regex" | "extglob_pattern" if has_substitution(self.source(node)) => {
                self.pieces
                    .push(Piece::Unreadable("it has a substitution that could not be parsed"));
            }
            kind if PLAIN_SYNTAX.contains(&kind) => {}
            _ if matches!(self.pieces.last(), Some(Piece::Construct(outer)) if outer.contains(self.source(node))) =>
                {}
            "do_group" | "ERROR" => {}
            _ => self.pieces.push(Piece::Construct(self.source(node).to_owned())),
        }
        for child in node.named_children(&mut node.walk()) {
            self.visit(child, depth + 1);
        }
    }

    fn source(&self, node: Node<'_>) -> &str {
        self.script.get(node.byte_range()).unwrap_or_default()
    }

    fn add_command(&mut self, node: Node<'_>) {
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        let assignments = children.iter().filter(|child| child.kind() == "variable_assignment");
        let mut words: Vec<_> =
            node.child_by_field_name("name").into_iter().chain(field(node, "argument")).collect();
        words.extend(arguments_after_redirects(node));
        words.sort_by_key(Node::start_byte);

        // The shell joins what a backslash and a line break part; the grammar does not.
        let mut joined: Vec<Word> = Vec::new();
        let mut end = None;
        for node in words {
            let gap = end
                .replace(node.end_byte())
                .and_then(|end| self.script.get(end..node.start_byte()));
            let previous =
                joined.pop_if(|_| gap.is_some_and(|gap| gap.replace("\\\n", "").is_empty()));
            joined.push(previous.unwrap_or(Word::literal("")).followed_by(self.word(node)));
        }
        self.pieces.push(Piece::Command(Command {
            assignments: assignments.map(|child| self.source(*child).to_owned()).collect(),
            words: joined,
            surely_runs: surely_runs(node),
        }));
    }

    fn add_redirect(&mut self, node: Node<'_>) {
        let Some(target) = node.child_by_field_name("destination").map(|target| self.word(target))
        else {
            return;
        };
        let operator = node
            .children(&mut node.walk())
            .find(|child| !child.is_named())
            .map_or("", |child| child.kind());
        let copies_descriptor =
            operator.ends_with('&') && (target.text == "-" || target.text.parse::<u32>().is_ok());
        if !copies_descriptor && !operator.ends_with('-') {
            self.pieces.push(Piece::Redirect { target, writes: operator.contains('>') });
        }
    }

    /// The grammar finds `$(…)` in a here-document, but not backticks, and not always `$(…)`.
    fn add_backticks_of_heredoc(&mut self, body: Node<'_>) {
        let delimiter = body.parent().and_then(|redirect| {
            redirect
                .named_children(&mut redirect.walk())
                .find(|child| child.kind() == "heredoc_start")
        });
        if delimiter.is_some_and(|delimiter| self.source(delimiter).contains(['\'', '"', '\\'])) {
            return;
        }
        let text = without_escapes(self.source(body));
        let mut cursor = body.walk();
        let parsed = body.named_children(&mut cursor).filter(|child| {
            child.kind().ends_with("substitution") || child.kind().starts_with("arithmetic")
        });
        let parsed: usize = parsed.map(|child| self.source(child).matches("$(").count()).sum();
        if text.matches("$(").count() > parsed {
            self.pieces.push(Piece::Unreadable("it has a substitution that could not be parsed"));
        }
        for script in text.split('`').skip(1).step_by(2) {
            self.pieces.extend(parse(script, self.home));
        }
    }

    fn word(&self, node: Node<'_>) -> Word {
        let source = self.source(node);
        let word = match node.kind() {
            "word" | "number" => {
                let is_pattern = without_escapes(source).contains(['*', '?', '[']);
                Word {
                    text: unescape(source, |_| true),
                    kind: if is_pattern { WordKind::Pattern } else { WordKind::Literal },
                }
            }
            "raw_string" => Word::literal(source.trim_matches('\'')),
            "string" => self.quoted_word(node),
            "command_name" | "concatenation" => {
                let parts: Vec<_> = node.children(&mut node.walk()).collect();
                let is_brace = |part: &Node<'_>| part.kind() == "word" && self.source(*part) == "{";
                let has_braces =
                    parts.iter().any(is_brace) && (source.contains(',') || source.contains(".."));
                let start = if has_braces { Word::dynamic("") } else { Word::literal("") };
                parts.into_iter().fold(start, |word, part| word.followed_by(self.word(part)))
            }
            "simple_expansion" | "expansion" if matches!(source, "$HOME" | "${HOME}") => {
                self.home_word("")
            }
            _ => Word::dynamic(source),
        };
        match source.strip_prefix('~').filter(|_| node.kind() == "word") {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                Word { kind: word.kind, ..self.home_word(&word.text[1..]) }
            }
            Some(_) => Word::dynamic(source),
            None => word,
        }
    }

    fn home_word(&self, rest: &str) -> Word {
        self.home
            .map_or(Word::dynamic("~"), |home| Word::literal(format!("{}{rest}", home.display())))
    }

    fn quoted_word(&self, node: Node<'_>) -> Word {
        let literal = |start: usize, end: usize| {
            Word::literal(unescape(self.script.get(start..end).unwrap_or_default(), |c| {
                "$`\"\\\n".contains(c)
            }))
        };
        let mut word = Word::literal("");
        let mut position = node.start_byte() + 1;
        for part in
            node.named_children(&mut node.walk()).filter(|part| part.kind() != "string_content")
        {
            word =
                word.followed_by(literal(position, part.start_byte())).followed_by(self.word(part));
            position = part.end_byte();
        }
        word.followed_by(literal(position, node.end_byte().saturating_sub(1)))
    }
}

fn field<'tree>(node: Node<'tree>, name: &str) -> Vec<Node<'tree>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// In `git >log tag v1`, the grammar files `tag v1` under the redirection, and the redirection
/// under the largest statement that ends with the command.
fn arguments_after_redirects(command: Node<'_>) -> Vec<Node<'_>> {
    let mut redirects = field(command, "redirect");
    let enclosing = std::iter::successors(Some(command), Node::parent)
        .take_while(|node| node.end_byte() == command.end_byte());
    if let Some(statement) = enclosing
        .last()
        .and_then(|body| body.parent())
        .filter(|node| node.kind() == "redirected_statement")
    {
        redirects.extend(field(statement, "redirect"));
    }
    let nested: Vec<_> =
        redirects.iter().flat_map(|redirect| field(*redirect, "redirect")).collect();
    let arguments = |redirect| {
        field(redirect, "destination").into_iter().skip(1).chain(field(redirect, "argument"))
    };
    redirects.into_iter().chain(nested).flat_map(arguments).collect()
}

fn surely_runs(command: Node<'_>) -> bool {
    let mut upwards = std::iter::successors(Some(command), Node::parent);
    command.start_byte() == 0
        && upwards.all(|node| {
            let in_background = node.next_sibling().is_some_and(|next| next.kind() == "&");
            matches!(node.kind(), "command" | "list" | "redirected_statement" | "program")
                && !in_background
        })
}

fn has_substitution(source: &str) -> bool {
    let text = without_escapes(source);
    text.contains('`') || text.contains("$(")
}

/// Drops each backslash together with the character that it protects.
fn without_escapes(source: &str) -> String {
    let mut characters = source.chars();
    let mut text = String::new();
    while let Some(c) = characters.next() {
        if c == '\\' {
            characters.next();
        } else {
            text.push(c);
        }
    }
    text
}

/// Drops the backslash before each character that `is_special`, and escaped line breaks whole.
fn unescape(source: &str, is_special: impl Fn(char) -> bool) -> String {
    let mut characters = source.chars().peekable();
    let mut text = String::new();
    while let Some(c) = characters.next() {
        match characters.next_if(|next| c == '\\' && is_special(*next)) {
            Some('\n') => {}
            escaped => text.push(escaped.unwrap_or(c)),
        }
    }
    text
}
