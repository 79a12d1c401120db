//! Source text as tokens and clauses, without comments, layout or the style of its quotes. This serves
//! where there is no syntax tree: for settings that are programs or INI, and for the languages that have
//! no grammar here.

use std::ops::Range;

use super::{Language, without_bom};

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
    let mut rest = without_bom(source);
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
        rest = &rest[length..];
        follows_blank = first.is_whitespace();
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
    let has_blocks = language != Language::Shell;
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
    clauses.retain(|clause| !is_import(clause) && !essence(clause).is_empty());
    clauses.into_iter().map(essence).collect()
}

fn begins_statement(previous: &Token, token: &Token, language: Language) -> bool {
    let is_open_ended =
        previous.text.len() == 1 && !previous.is_word() && "=+-*/,.&|?<".contains(&previous.text);
    match language {
        Language::Shell => !"&|".contains(&previous.text),
        _ => !is_open_ended && (token.is_word() || "#@".contains(&token.text)),
    }
}

fn is_import(clause: &[Token]) -> bool {
    let texts: Vec<_> = clause.iter().map(|token| token.text.as_str()).collect();
    match texts[..] {
        ["import" | "use" | "using" | "source" | "require_relative", ..] | ["#", "include", ..] => {
            true
        }
        ["require", name, ..] => name.starts_with('"'),
        [".", next, ..] => {
            "./$".contains(next) || next.starts_with('"') || texts.ends_with(&[".", "sh"])
        }
        _ => false,
    }
}
