//! The plan of an issue. A stranger may have written that, so the plan is JSON, in which no text is a rule.

use serde_json::json;

use super::forge_text;

/// The ids of an issue's own items begin with it.
pub(crate) const ID_PREFIX: &str = "issue-";
const MAX_TITLE_CHARS: usize = 200;

/// One item for each of `tasks`, whose first line is its title. Each has the `whole` issue.
pub(crate) fn plan_of(number: u64, tasks: &[String], whole: &str) -> String {
    let mut stories = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let description = match tasks {
            [title] if whole.contains(&format!("# {title}\n")) => whole.to_owned(),
            _ => format!(
                "{task}\n\nThat is one task of an issue. Any others are items of their own. {whole}"
            ),
        };
        stories.push(json!({
            "id": format!("{ID_PREFIX}{number}-{}", index + 1),
            "title": title(task.lines().next().unwrap_or_default()),
            "description": description,
            "passes": false,
        }));
    }
    format!("{:#}\n", json!({"userStories": stories}))
}

/// It becomes the subject of a commit.
pub(crate) fn title(text: &str) -> String {
    forge_text::title(text, MAX_TITLE_CHARS)
}
