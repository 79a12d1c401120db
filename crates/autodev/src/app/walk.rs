//! A walk is a test of a page, as data: steps, and what must then be there.

use codeauto_core::internal::browser::Step;
use codeauto_core::internal::config_file;
use serde::Deserialize;

use crate::error::Result;
use crate::git::{Git, TreeId};

pub(crate) const WALK_ENDING: &str = ".walk.json";
const MAX_STEPS: usize = 100;
const MAX_BYTES: u64 = 1 << 20;
/// The endings of templates, components and styles.
const PAGE_SOURCES: &str = "astro blade.php css cshtml ejs erb gohtml haml handlebars hbs heex htm html j2 jinja jinja2 \
    jsp jsx less liquid mustache njk pug razor sass scss slim svelte templ tsx twig vue";

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Walk {
    version: Option<u32>,
    pub(crate) steps: Vec<Step>,
}

pub(crate) fn is_walk(path: &str) -> bool {
    path.to_lowercase().ends_with(WALK_ENDING)
}

/// Whether the file can only be a part of a page. Any other program may be one too.
pub(crate) fn is_page_source(path: &str) -> bool {
    let path = path.to_lowercase();
    PAGE_SOURCES
        .split(' ')
        .any(|ending| path.strip_suffix(ending).is_some_and(|rest| rest.ends_with('.')))
}

impl Walk {
    /// The inner error is a sentence that names the file.
    pub(crate) fn read(
        git: &Git,
        tree: &TreeId,
        path: &str,
    ) -> Result<std::result::Result<Self, String>> {
        Ok(match git.find_blob(tree, path)? {
            Some((id, size)) if size <= MAX_BYTES => Self::parse(&git.read_blob(&id)?, path),
            Some(_) => Err(format!("{path} is larger than {} MiB.", MAX_BYTES >> 20)),
            None => Err(format!("{path} is gone.")),
        })
    }

    fn parse(bytes: &[u8], path: &str) -> std::result::Result<Self, String> {
        let walk: Self = config_file::parse_in_any_case(bytes, path)?;
        walk.check().map_err(|problem| format!("{path}: {problem}"))?;
        Ok(walk)
    }

    fn check(&self) -> std::result::Result<(), String> {
        super::check_version(self.version)?;
        let leaves = |step: &Step| matches!(step, Step::Open(it) if !it.starts_with('/') || it[1..].starts_with(['/', '\\']));
        let problem = if self.steps.len() > MAX_STEPS {
            format!("it has more than {MAX_STEPS} steps. Split it.")
        } else if self.steps.iter().any(leaves) {
            "a walk opens only paths of the application, such as /login.".to_owned()
        } else if !matches!(
            self.steps.iter().find(|it| !matches!(it, Step::Width(_))),
            Some(Step::Open(_))
        ) {
            "it has to begin with a step such as {\"open\": \"/\"}.".to_owned()
        } else if !self.steps.iter().any(|step| matches!(step, Step::Expect(_) | Step::ExpectNo(_)))
        {
            "it expects nothing. Add a step such as {\"expect\": \"Saved\"}.".to_owned()
        } else {
            return Ok(());
        };
        Err(problem)
    }

    /// Whether it has all the steps of `earlier`, in their order.
    pub(crate) fn keeps(&self, earlier: &Self) -> bool {
        let mut own = self.steps.iter();
        earlier.steps.iter().all(|step| own.any(|other| other == step))
    }

    /// Its first `count` steps, and then a click on this button.
    pub(crate) fn up_to_button(&self, count: usize, name: &str) -> Self {
        let mut steps = self.steps[..count].to_vec();
        steps.push(Step::Click(format!("button \"{name}\"")));
        Self { version: None, steps }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(steps: &str) -> std::result::Result<Walk, String> {
        Walk::parse(format!("{{\"version\": 1, \"steps\": [{steps}]}}").as_bytes(), "a.walk.json")
    }

    #[test]
    fn version_1_opens_and_a_walk_that_could_show_nothing_does_not() {
        let all = r#"{"width": 390}, {"open": "/"}, {"type": "a", "into": "Name"}, {"press": "Enter"},
            {"Click": "Save"}, {"expect": "a"}, {"expectNo": "b"}"#;
        assert_eq!(parse(all).unwrap().steps.len(), 7);
        for (steps, expected) in [
            (r#"{"open": "/"}, {"click": "Save"}"#, "expects nothing"),
            (r#"{"expect": "a"}"#, "has to begin"),
            (r#"{"open": "//example.com"}, {"expect": "a"}"#, "only paths"),
            (r#"{"open": "/", "expect": "a"}"#, "exactly one"),
            (r#"{"open": "/"}, {"expect": " "}"#, "names nothing"),
            (r#"{"open": "/"}, {"hover": "a"}"#, "unknown field `hover`"),
        ] {
            let problem = parse(steps).unwrap_err();
            assert!(problem.starts_with("a.walk.json") && problem.contains(expected), "{problem}");
        }
    }
}
