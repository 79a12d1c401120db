//! The secret values that the user has given to a run, and that must not leave it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use codeauto_sys::lock;
use percent_encoding::percent_decode_str;
use regex::Regex;

const SECRET_WORDS: &str = "auth authtoken apikey cookie credential credentials dsn key pass passphrase passwd password pat pwd salt secret token";
/// A larger file is data, and no settings.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Unlike a placeholder, it can stand in a password, an address or a shell script.
pub const STAND_IN: &str = "withheld-secret";
const MIN_CHARS: usize = 6;
/// A value whose name does not give it away has to be this long.
const MIN_CHARS_OF_UNNAMED: usize = 16;
const MAX_CHARS_OF_COMMON_WORD: usize = 11;

/// `NAME=value`, `name: value` and `"name": "value"`.
static ASSIGNMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'{\[]+))"#).ok()
});
static PASSWORD_IN_URL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"://[^\s/:@]*:([^\s/]+)@").ok());

/// Clones share their values.
#[derive(Clone, Default)]
pub struct Mask(Arc<Mutex<Vec<Masked>>>);

struct Masked {
    name: String,
    /// The value itself, or an encoding of it.
    text: String,
}

impl Mask {
    /// `secrets` maps each value to its name.
    pub fn set(&self, secrets: &BTreeMap<String, String>) {
        let mut all = Vec::new();
        for (value, name) in secrets {
            let in_url = reqwest::Url::parse_with_params("a:", [("", value)]);
            let in_url = in_url.ok().and_then(|url| Some(url.query()?[1..].to_owned()));
            // Its last letter depends on what follows it.
            let mut base64 = STANDARD_NO_PAD.encode(value);
            base64.truncate(value.len() * 4 / 3);
            for text in [value.clone(), base64].into_iter().chain(in_url) {
                all.push(Masked { name: name.clone(), text });
            }
        }
        // One value may hold another.
        all.sort_by_key(|masked| std::cmp::Reverse(masked.text.len()));
        *lock(&self.0) = all;
    }

    /// All that it looks for, and all that it puts in their place.
    pub fn texts(&self) -> Vec<String> {
        lock(&self.0).iter().flat_map(|it| [it.text.clone(), placeholder(&it.name)]).collect()
    }

    /// For output that is kept as it arrives.
    pub fn apply_to_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match self.secret_in(bytes) {
            Some(_) => self.apply(String::from_utf8_lossy(bytes).into_owned()).into_bytes().into(),
            None => bytes.into(),
        }
    }

    pub fn apply(&self, mut text: String) -> String {
        for masked in lock(&self.0).iter() {
            if text.contains(&masked.text) {
                text = text.replace(&masked.text, &placeholder(&masked.name));
            }
        }
        text
    }

    /// `text` with [`STAND_IN`] for each secret, for a program whose output we cannot mask. `None` if it has none.
    pub fn withhold(&self, text: &str) -> Option<String> {
        let mut rest = text.to_owned();
        for masked in lock(&self.0).iter() {
            rest = rest.replace(&masked.text, STAND_IN);
        }
        (rest != text).then_some(rest)
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// The name of a secret whose value is in `bytes`.
    pub fn secret_in(&self, bytes: &[u8]) -> Option<String> {
        let all = lock(&self.0);
        let found = all.iter().find(|it| bstr::ByteSlice::contains_str(bytes, &it.text));
        found.map(|masked| masked.name.clone())
    }

    /// A placeholder that is in `bytes`, where it would stand for nothing.
    pub fn placeholder_in(&self, bytes: &[u8]) -> Option<String> {
        let all = lock(&self.0);
        let mut placeholders = all.iter().map(|masked| placeholder(&masked.name));
        placeholders.find(|it| bstr::ByteSlice::contains_str(bytes, it))
    }
}

/// The text of a file that may hold secrets. A file that we cannot read, no command can either.
pub fn text_of(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
    Some(encoding_rs::UTF_8.decode(&std::fs::read(file).ok()?).0.into_owned())
}

fn placeholder(name: &str) -> String {
    format!("[secret: {name}]")
}

/// Whether a variable or a key with this name holds a secret, as `GITHUB_TOKEN` and `_authToken` do.
pub fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_secret = |word: &str| {
        SECRET_WORDS.split(' ').any(|it| word == it || (it.len() > 4 && word.ends_with(it)))
    };
    name.split(|c: char| !c.is_alphanumeric()).any(is_secret) || name.ends_with("key")
}

/// The secrets among the values of a file, each with its name. In a file that `is_for_secrets`, such as
/// `.env`, a long value counts whatever its name is.
pub(crate) fn secrets_in_file(
    name: &str,
    text: &str,
    is_for_secrets: bool,
) -> BTreeMap<String, String> {
    let mut secrets = BTreeMap::new();
    for found in ASSIGNMENT.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let value = found.iter().skip(2).flatten().next().map_or("", |it| it.as_str());
        if is_for_secrets || names_secret(&found[1]) {
            secrets.extend(secrets_in_value(&found[1], value.trim_end_matches(',')));
        }
    }
    secrets.extend(passwords_in(text).map(|password| (password, name.to_owned())));
    // A key's lines stand alone, and so does the token in a file that holds nothing else.
    let is_alone =
        is_for_secrets || text.contains("PRIVATE KEY") || text.trim().lines().count() == 1;
    for line in text.replace("\\n", "\n").lines().map(str::trim).filter(|_| is_alone) {
        let is_token = line
            .trim_end_matches('=')
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+/_.-".contains(c));
        if is_token && line.len() >= MIN_CHARS_OF_UNNAMED {
            secrets.insert(line.to_owned(), name.to_owned());
        }
    }
    secrets
}

pub(crate) fn secrets_in_value(name: &str, value: &str) -> BTreeMap<String, String> {
    let mut values = Vec::from_iter(passwords_in(value));
    let is_place = value.starts_with(['/', '.', '~', '$']) || value.contains("://");
    let is_secret = if names_secret(name) {
        !is_common(value) && !value.starts_with(['.', '~', '$'])
    } else if is_place {
        // A webhook's address is its secret.
        value.contains("://") && value.split(['/', '=']).skip(3).any(is_random)
    } else {
        is_random(value)
    };
    values.extend(is_secret.then(|| value.to_owned()));
    values.into_iter().map(|value| (value, name.to_owned())).collect()
}

fn passwords_in(text: &str) -> impl Iterator<Item = String> {
    let found = PASSWORD_IN_URL.iter().flat_map(|pattern| pattern.captures_iter(text));
    let spellings = found.flat_map(|found| {
        [found[1].to_owned(), percent_decode_str(&found[1]).decode_utf8_lossy().into_owned()]
    });
    spellings.filter(|password| !is_common(password))
}

/// Masking such a value would mangle ordinary text.
fn is_common(value: &str) -> bool {
    let length = value.chars().count();
    let is_word =
        value.chars().all(|c| c.is_ascii_lowercase()) || value.chars().all(|c| c.is_ascii_digit());
    length < MIN_CHARS || (is_word && length <= MAX_CHARS_OF_COMMON_WORD)
}

fn is_random(value: &str) -> bool {
    value.len() >= MIN_CHARS_OF_UNNAMED
        && !value.contains([' ', '@'])
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_that_are_secret_are_found() {
        for (text, is_for_secrets, expected) in [
            ("DB_PASSWORD=postgres\nPORT=5432\nNODE_ENV=development\nKEY_FILE=./a.pem", true, ""),
            ("\u{feff}export API_KEY=\"s3cret value\"\r\n", true, "s3cret value"),
            (
                "URL=postgres://app:hunter%402@db/app\nSITE=https://example.com/a",
                true,
                "hunter%402 hunter@2",
            ),
            ("STRIPE=dummy_0123456789abcdef # live", true, "dummy_0123456789abcdef"),
            (r#"{"id": "0123456789abcdef0", "clientSecret": "dummy-42"}"#, false, "dummy-42"),
            ("db:\n  password: 'Dummy!42'\n  host: localhost", false, "Dummy!42"),
            ("dummy0123456789abcdef\n", false, "dummy0123456789abcdef"),
        ] {
            let found = Vec::from_iter(secrets_in_file("f", text, is_for_secrets).into_keys());
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn a_value_is_masked_in_its_encodings() {
        let mask = Mask::default();
        mask.set(&[("dummy/4 2".to_owned(), "KEY".to_owned())].into());
        let text = mask.apply("dummy/4 2, dummy%2F4+2, ZHVtbXkvNCAyCg==".to_owned());
        assert_eq!(text, "[secret: KEY], [secret: KEY], [secret: KEY]Cg==");
        assert_eq!(mask.placeholder_in(text.as_bytes()).unwrap(), "[secret: KEY]");
    }
}
