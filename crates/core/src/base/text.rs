//! Small helpers for text that is shown to people and models.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

const TABLE_WIDTH: usize = 80;
/// A longer cell gets a line of its own.
const MAX_COLUMN_CHARS: usize = 28;

/// The first `limit` characters, with `…` in place of the rest.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `text` on one line of about `limit` characters. If it is longer, its middle is left out.
pub fn both_ends(text: &str, limit: usize) -> String {
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    let length = line.chars().count();
    if length <= limit {
        return line;
    }
    let end: String = line.chars().skip(length - limit / 2).collect();
    format!("{} {end}", clip(&line, limit / 2))
}

/// `text` on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    clip(&text.split_whitespace().take(limit).collect::<Vec<_>>().join(" "), limit)
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rows of two columns, with the second aligned and wrapped. Only a very long word sticks out.
pub fn table(rows: impl IntoIterator<Item = (String, String)>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths = rows.iter().map(|(left, _)| display_width(left));
    let width = widths.filter(|width| *width <= MAX_COLUMN_CHARS).max().unwrap_or(0) + 2;
    let (margin, mut lines) = (" ".repeat(width), Vec::new());
    for (left, right) in &rows {
        let mut first = format!("{left}{}", &margin[display_width(left).min(width)..]);
        if display_width(left) > MAX_COLUMN_CHARS {
            lines.push(std::mem::replace(&mut first, margin.clone()));
        }
        let options =
            Options::new(TABLE_WIDTH).break_words(false).word_splitter(WordSplitter::NoHyphenation);
        lines
            .push(textwrap::fill(right, options.initial_indent(&first).subsequent_indent(&margin)));
    }
    lines.join("\n")
}

/// The items of a list such as `Bash(git add *), Read`. Separators in brackets do not count.
pub fn split_list(text: &str, separators: &[char]) -> Vec<String> {
    let mut depth = 0;
    let items = text.split(|c| {
        depth += i32::from("({".contains(c)) - i32::from(")}".contains(c));
        depth <= 0 && separators.contains(&c)
    });
    items.map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

/// The one of `names` that `word` is most likely a slip for.
pub fn nearest_word<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distances =
        names.into_iter().map(|name| (strsim::osa_distance(&word.to_lowercase(), name), name));
    distances
        .filter(|(distance, name)| *distance <= (name.len() / 4).clamp(1, 2))
        .min()
        .map(|(_, name)| name)
}

/// `text` as a Markdown code block, which nothing in it can end.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// `text` as one word of a POSIX shell. No word can hold a NUL, so such a text gives nothing.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

/// Marks what we tell the model, as against what the user says.
pub(crate) fn reminder(text: &str) -> String {
    format!("<system-reminder>\n{text}\n</system-reminder>")
}

pub fn is_reminder(text: &str) -> bool {
    text.starts_with("<system-reminder>")
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", <sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// Splits `text` after about `tokens`, which must be at least one.
pub(crate) fn split_tokens(text: &str, tokens: u64) -> (&str, &str) {
    text.split_at(length_within(text.chars(), tokens))
}

/// `text` in about `tokens`. If it is longer, its middle is left out.
pub(crate) fn clip_middle(text: &str, tokens: u64) -> String {
    if length_within(text.chars(), tokens) == text.len() {
        return text.to_owned();
    }
    let (head, tail) =
        (length_within(text.chars(), tokens / 2), length_within(text.chars().rev(), tokens / 2));
    format!("{}\n[…]\n{}", &text[..head], &text[text.len() - tail..])
}

/// How many bytes of `characters` fit in `tokens`.
fn length_within(characters: impl Iterator<Item = char>, tokens: u64) -> usize {
    let mut quarters = 0;
    let fits = |c: &char| {
        quarters += codeauto_llm::quarter_tokens(*c);
        quarters <= tokens.saturating_mul(4)
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}
