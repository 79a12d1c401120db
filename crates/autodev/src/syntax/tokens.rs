//! Source text as tokens and clauses, without comments, layout or the style of its quotes.

use std::ops::Range;

use crate::git::file_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Rust,
    Python,
    /// JavaScript and TypeScript.
    Script,
    Go,
    /// Others with `//` comments and braces.
    CLike,
    Shell,
    /// Others with `#` comments.
    Hashed,
    Data,
}

impl Language {
    pub(crate) fn of(path: &str) -> Self {
        match file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension) {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::Script,
            "go" => Self::Go,
            "c" | "cc" | "cpp" | "cs" | "dart" | "gradle" | "h" | "hpp" | "java" | "kt" | "kts"
            | "php" | "scala" | "swift" | "zig" => Self::CLike,
            "bash" | "bats" | "sh" | "zsh" => Self::Shell,
            "cfg" | "ex" | "exs" | "ini" | "mk" | "pl" | "rb" | "t" | "toml" | "yaml" | "yml" => {
                Self::Hashed
            }
            _ => Self::Data,
        }
    }

    /// Also goes by a `#!` line.
    pub(super) fn of_file(path: &str, text: &str) -> Self {
        match (Self::of(path), text.lines().next().filter(|line| line.starts_with("#!"))) {
            (Self::Data, Some(line)) if line.contains("python") => Self::Python,
            (Self::Data, Some(line)) if line.contains("node") => Self::Script,
            (Self::Data, Some(_)) => Self::Shell,
            (language, _) => language,
        }
    }

    fn has_hash_comments(self) -> bool {
        matches!(self, Self::Python | Self::Shell | Self::Hashed)
    }
}

pub(crate) fn is_document(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    ["adoc", "markdown", "md", "rst"].contains(&extension)
        || (["", "txt"].contains(&extension)
            && ["changelog", "changes", "license", "news", "readme"].contains(&stem))
}

pub(crate) fn is_code(path: &str) -> bool {
    Language::of(path) != Language::Data
}

#[derive(Debug, Clone)]
pub(super) struct Token {
    /// A string is `"` and then its content.
    pub(super) text: String,
    /// The indentation of its line, if it is the first there.
    pub(super) indent: Option<usize>,
    /// Its bytes in the source.
    pub(super) span: Range<usize>,
}

impl Token {
    pub(super) fn is_word(&self) -> bool {
        self.text.starts_with(is_word_character)
    }

    /// 1 for an opening bracket, -1 for a closing one.
    pub(super) fn nesting(&self) -> i32 {
        i32::from(matches!(&*self.text, "(" | "[" | "{"))
            - i32::from(matches!(&*self.text, ")" | "]" | "}"))
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn tokenize(source: &str, language: Language) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start_matches('\u{feff}');
    let mut indent = Some(0);
    let mut follows_blank = true;
    let after_last_comment = source.len() - source.rfind("*/").unwrap_or(0);
    while let Some(first) = rest.chars().next() {
        let is_unclosed = rest.len() <= after_last_comment && rest.starts_with("/*");
        let comment =
            if is_unclosed { None } else { comment_length(rest, language, follows_blank) };
        let length = match comment.or_else(|| rest.starts_with("\\\n").then_some(2)) {
            Some(length) => length,
            None if first.is_whitespace() => {
                indent = if first == '\n' { Some(0) } else { indent.map(|indent| indent + 1) };
                first.len_utf8()
            }
            None => {
                let (text, length) = string(rest, language).unwrap_or_else(|| {
                    let length = if is_word_character(first) {
                        rest.find(|c| !is_word_character(c)).unwrap_or(rest.len())
                    } else {
                        first.len_utf8()
                    };
                    (rest[..length].to_owned(), length)
                });
                let start = source.len() - rest.len();
                tokens.push(Token { text, indent: indent.take(), span: start..start + length });
                length
            }
        };
        (rest, follows_blank) = (&rest[length..], first.is_whitespace());
    }
    tokens
}

fn comment_length(text: &str, language: Language, follows_blank: bool) -> Option<usize> {
    let line = || text.find('\n').unwrap_or(text.len());
    match language {
        Language::Data => None,
        // In a shell, `$#` is no comment.
        _ if language.has_hash_comments() => {
            (text.starts_with('#') && (follows_blank || language == Language::Python)).then(line)
        }
        _ if text.starts_with("//go:build") => None,
        _ if text.starts_with("//") => Some(line()),
        _ => text.strip_prefix("/*")?.find("*/").map(|end| end + 4),
    }
}

/// The token and the length of the string literal that `text` begins with.
fn string(text: &str, language: Language) -> Option<(String, usize)> {
    let token = |content: &str| {
        format!("\"{}", content.replace("\\\"", "\"").replace("\\'", "'").replace("\r\n", "\n"))
    };
    if language == Language::Rust && text.starts_with("r#") {
        let (hashes, rest) = text[1..]
            .split_once('"')
            .filter(|(hashes, _)| hashes.bytes().all(|byte| byte == b'#'))?;
        let end = rest.find(&format!("\"{hashes}"))?;
        return Some((token(&rest[..end]), end + 2 * hashes.len() + 3));
    }
    let quote =
        ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|quote| text.starts_with(quote))?;
    let may_span_lines = quote.len() == 3
        || quote == "`"
        || (quote == "\"" && matches!(language, Language::Rust | Language::Shell));
    let body = &text[quote.len()..];
    let mut characters = body.char_indices();
    while let Some((index, c)) = characters.next() {
        match c {
            _ if body[index..].starts_with(quote) => {
                return Some((token(&body[..index]), index + 2 * quote.len()));
            }
            '\n' if !may_span_lines => break,
            // A lifetime, not a character.
            _ if language == Language::Rust
                && quote == "'"
                && index > 0
                && !body.starts_with('\\') =>
            {
                break;
            }
            '\\' => _ = characters.next(),
            _ => {}
        }
    }
    None
}

/// The index after the bracket that closes the one at `opening`.
pub(super) fn after_closing(tokens: &[Token], opening: usize) -> usize {
    let mut depth = 0;
    let closing = tokens.iter().skip(opening).position(|token| {
        depth += token.nesting();
        depth <= 0
    });
    closing.map_or(tokens.len(), |offset| opening + offset + 1)
}

/// The texts of tokens, without the punctuation that formatters add and remove.
pub(super) fn essence(tokens: &[Token]) -> Vec<&str> {
    let is_trailing = |index: usize| tokens.get(index + 1).is_none_or(|next| next.nesting() < 0);
    let matters = |(index, token): &(usize, &Token)| {
        !matches!(&*token.text, "(" | ")" | ";") && (token.text != "," || !is_trailing(*index))
    };
    tokens.iter().enumerate().filter(matters).map(|(_, token)| token.text.as_str()).collect()
}

/// Statements, and the heads of blocks, as their [`essence`]. Imports are left out.
pub(super) fn clauses(tokens: &[Token], language: Language) -> Vec<Vec<&str>> {
    let has_blocks = !matches!(language, Language::Python | Language::Shell | Language::Data);
    let mut clauses = Vec::new();
    // For each open bracket, whether it holds statements.
    let mut brackets: Vec<bool> = Vec::new();
    let mut start = 0;
    for (index, token) in tokens.iter().enumerate() {
        let is_among_statements = brackets.last().copied().unwrap_or(true);
        let is_declaration =
            ["const", "from", "import", "use", "var"].contains(&&*tokens[start.min(index)].text);
        let separates = match &*token.text {
            "{" => has_blocks && !is_declaration,
            "}" => has_blocks && is_among_statements,
            ";" => is_among_statements,
            _ => false,
        };
        let begins_line = token.indent.is_some()
            && index > start
            && (language == Language::Shell || is_among_statements)
            && begins_statement(&tokens[index - 1], token, language);
        if separates || begins_line {
            clauses.push(&tokens[start..index]);
            start = index + usize::from(separates);
        }
        match token.nesting() {
            1 => brackets.push(separates),
            -1 => _ = brackets.pop(),
            _ => {}
        }
    }
    clauses.push(&tokens[start..]);
    let is_docstring = |clause: &[Token]| {
        language == Language::Python && matches!(clause, [only] if only.text.starts_with('"'))
    };
    clauses.retain(|clause| {
        !is_import(clause) && !is_docstring(clause) && !essence(clause).is_empty()
    });
    let mut indents = Vec::new();
    clauses
        .into_iter()
        .map(|clause| {
            depth_mark(clause, language, &mut indents).into_iter().chain(essence(clause)).collect()
        })
        .collect()
}

/// In Python, how deep a clause stands is part of what it says. `indents` are those of the open blocks.
fn depth_mark(
    clause: &[Token],
    language: Language,
    indents: &mut Vec<usize>,
) -> Option<&'static str> {
    let indent = clause.first()?.indent.filter(|_| language == Language::Python)?;
    indents.retain(|outer| *outer < indent);
    indents.push(indent);
    "\t\t\t\t\t\t\t\t".get(..indents.len() - 1).filter(|mark| !mark.is_empty())
}

fn begins_statement(previous: &Token, token: &Token, language: Language) -> bool {
    let is_open_ended =
        previous.text.len() == 1 && !previous.is_word() && "=+-*/,.&|?<".contains(&previous.text);
    match language {
        Language::Shell => !"&|".contains(&previous.text),
        Language::Data | Language::Python => true,
        _ => !is_open_ended && (token.is_word() || "#@".contains(&token.text)),
    }
}

fn is_import(clause: &[Token]) -> bool {
    let texts: Vec<_> = clause.iter().map(|token| token.text.as_str()).collect();
    match texts[..] {
        ["import" | "from" | "use" | "using" | "source" | "require_relative", ..]
        | ["pub", "use", ..]
        | ["#", "include", ..] => true,
        ["require", name, ..] => name.starts_with('"'),
        [".", next, ..] => {
            "./$".contains(next) || next.starts_with('"') || texts.ends_with(&[".", "sh"])
        }
        ["const" | "let" | "var", ..] => {
            texts.windows(2).any(|pair| matches!(pair, ["=" | "await", "require" | "import"]))
        }
        _ => false,
    }
}
