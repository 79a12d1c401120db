//! What must not be committed, because a commit is soon pushed and then cannot be taken back.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::sync::LazyLock;

use codeauto_core::internal::mask::Mask;
use regex::bytes::Regex;

use crate::error::Result;
use crate::git::{Change, Git, TreeId, trees};

const MAX_FILE_BYTES: u64 = 50_000_000;

/// The header, with the first line of the key. Code that only looks for the header has no such line.
static PRIVATE_KEY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let between = r#"(?:[\s"'+,]|\\[nr]|[A-Za-z-]+: [^\n]*\n)*"#;
    Regex::new(&format!(
        r"(?-u)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----{between}([A-Za-z0-9+/]{{32,}})"
    ))
    .ok()
});

#[derive(Debug)]
pub(crate) struct Leak {
    pub(crate) path: String,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    /// With the secret's name.
    Secret(String),
    Placeholder(String),
    PrivateKey,
    /// With its size in bytes.
    Huge(u64),
}

impl Leak {
    /// Whether not even an attempt that is only kept may hold it.
    pub(crate) fn is_users_secret(&self) -> bool {
        matches!(self.kind, Kind::Secret(_))
    }
}

impl Display for Leak {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match &self.kind {
            Kind::Secret(name) => write!(
                f,
                "{path} holds the secret value of {name}. Read that when the program runs, and use a made-up value in tests."
            ),
            Kind::Placeholder(text) => write!(
                f,
                "{path} holds \"{text}\", which only stands for a secret in what you are shown. Read the secret when the program runs."
            ),
            Kind::PrivateKey => {
                write!(f, "{path} holds a private key. Have the tests make one when they run.")
            }
            Kind::Huge(bytes) => write!(
                f,
                "{path} has {} MB, and a new file may have {}. Remove it, or have git ignore it.",
                bytes / 1_000_000,
                MAX_FILE_BYTES / 1_000_000
            ),
        }
    }
}

/// Those that `changes` bring, from `old` to `new`. A file that is only moved brings none.
pub(crate) fn leaks(
    git: &Git,
    [old, new]: [&TreeId; 2],
    changes: &[Change],
    mask: &Mask,
) -> Result<Vec<Leak>> {
    let changes =
        Vec::from_iter(changes.iter().filter_map(|it| Some((it.old.as_ref(), it.new.as_ref()?))));
    let paths = Vec::from_iter(changes.iter().map(|(_, path)| String::clone(path)));
    let mut leaks = Vec::new();
    let mut words = mask.texts();
    words.push("PRIVATE KEY".to_owned());
    let (sizes, suspects) = crate::git::both(
        || trees::sizes(git, new, &paths),
        || trees::files_with(git, new, &words, &paths),
    )?;
    for (old_path, path) in changes {
        let mut add = |kind| leaks.push(Leak { path: path.clone(), kind });
        let old_blob = || old_path.map_or(Ok(None), |path| git.find_blob(old, path));
        let size = sizes.get(path).copied().unwrap_or_default();
        if size > MAX_FILE_BYTES && old_blob()?.is_none_or(|(_, size)| size <= MAX_FILE_BYTES) {
            add(Kind::Huge(size));
        }
        if !suspects.contains(path) {
            continue;
        }
        let read =
            |blob: Option<(String, u64)>| blob.map_or(Ok(Vec::new()), |(id, _)| git.read_blob(&id));
        let before = read(old_blob()?)?;
        let after = read(git.find_blob(new, path)?)?;
        if let Some(name) = mask.secret_in(&after) {
            add(Kind::Secret(name));
        } else if let Some(text) =
            mask.placeholder_in(&after).filter(|_| mask.placeholder_in(&before).is_none())
        {
            add(Kind::Placeholder(text));
        } else if !keys_in(&after).is_subset(&keys_in(&before)) {
            add(Kind::PrivateKey);
        }
    }
    Ok(leaks)
}

fn keys_in(bytes: &[u8]) -> BTreeSet<Vec<u8>> {
    let found = PRIVATE_KEY.iter().flat_map(|pattern| pattern.captures_iter(bytes));
    found.map(|found| found[1].to_vec()).collect()
}
