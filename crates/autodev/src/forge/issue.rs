//! `autodev run --issue`: makes an issue the plan of a run.
//!
//! A stranger may have written it. So the plan is JSON, in which no text is a rule or a command.

use std::collections::BTreeSet;

use codeauto_core::internal::host::{Host, write_unlisted};
use serde_json::{Value, json};

use super::api::{Forge, Issue};
use super::connect::connect;
use super::remote::{Remote, Remotes};
use super::{body, visible};
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{Git, Origin, TreeId, trees};
use crate::options::{Mode, Options};
use crate::state::{IssueLink, Runs};

/// The ids of an issue's own items begin with it.
pub(super) const ID_PREFIX: &str = "issue-";
const MAX_TITLE_CHARS: usize = 200;
/// The paths of a project's templates for issues begin with one of these, in lower case.
const TEMPLATES: [&str; 3] =
    [".github/issue_template", ".gitlab/issue_templates/", "issue_template"];

/// The numbers of the open issues that have a label.
pub fn labelled_issues(host: &Host, label: &str) -> Result<Vec<u64>> {
    let git = Origin::open(host)?.git;
    connect(&git, &Remotes::find(&git)?)?.labelled(label)
}

/// Returns the options of the run that does the issue `name`, which is a number or an address. `label` is
/// how it was found, if the user has not named it.
///
/// The text is read once. A run that goes on keeps the text that it began with, whatever was edited since.
pub fn take_issue(
    host: &Host,
    name: &str,
    label: Option<&str>,
    options: Options,
) -> Result<Options> {
    let runs = Runs::open(Origin::open(host)?)?;
    let git = &runs.origin.git;
    let remotes = Remotes::find(git)?;
    let number = number_of(name, &remotes.target)?;
    let path = format!(".codeauto/autodev/issue-{number}.json");
    let file = git.workspace().join(&path);
    // The checkout stays where it is, so that the next issue does not build on this one.
    let mut options = Options { prd: Some(path), worktree: true, ..options };

    let mut earlier = runs.current()?;
    earlier.retain(|run| run.state.config.issue.is_some_and(|issue| issue.number == number));
    if let Some(run) = earlier.first().filter(|run| run.is_alive || options.mode != Mode::Reset) {
        if !file.exists() {
            disk::naming(&file, write_unlisted(&file, run.state.progress.users_plan.as_bytes()))?;
        }
        options.goal = Some(run.state.config.goal.clone());
        options.issue = run.state.config.issue;
        return Ok(options);
    }

    let forge = connect(git, &remotes)?;
    let issue = forge.issue(number)?;
    if !issue.is_open {
        return refuse(format!("{} is closed. Reopen it to have it done.", issue.url));
    }
    // This comes after the text was read, so that no edit can slip in between.
    if let Some(label) = label {
        check_labelling(&*forge, number, label)?;
    }
    if options.mode != Mode::Reset {
        let mut requests = forge.requests_about(number)?.into_iter();
        if let Some(request) = requests.find(|it| it.is_open && body::works_on(&it.body, number)) {
            return refuse(format!(
                "{} is open for that issue already. To do it again, pass --mode reset.",
                request.url
            ));
        }
    }
    let templates = match runs.origin.head() {
        Some(head) => templates_in(git, &head.tree())?,
        None => String::new(),
    };
    let stories = stories(number, &issue, &templates);
    options.goal = Some(title(&issue.title));
    options.issue = Some(IssueLink { number, items: stories.len() });
    let plan = disk::to_json(&json!({"userStories": stories}))?;
    disk::naming(&file, write_unlisted(&file, &plan))?;
    Ok(options)
}

/// A label vouches for the text as it stood, and only if its giver may write to the project.
fn check_labelling(forge: &dyn Forge, number: u64, label: &str) -> Result<()> {
    let history = forge.history(number, label)?;
    let problem = match history.labelling {
        None => "it is not known who labelled it".to_owned(),
        Some((giver, _)) if !forge.may_write(&giver)? => {
            format!("{}, who labelled it, is not known to have write access", giver.name)
        }
        Some((_, time)) if history.last_edit >= Some(time) => {
            "it was edited after it was labelled".to_owned()
        }
        Some(_) => return Ok(()),
    };
    refuse(format!("{problem}. Read it, and label it again or pass --issue {number}."))
}

fn number_of(name: &str, remote: &Remote) -> Result<u64> {
    let name = name.trim();
    if let Ok(number) = name.trim_start_matches('#').parse() {
        return Ok(number);
    }
    let own = format!("{}/{}", remote.host, remote.project).to_lowercase();
    let url = url::Url::parse(name).ok();
    let place = url
        .map(|url| format!("{}{}", url.host_str().unwrap_or_default(), url.path()).to_lowercase());
    let rest = place.as_ref().and_then(|place| place.strip_prefix(&own));
    let number = rest.and_then(|rest| {
        ["/issues/", "/-/issues/", "/-/work_items/"].iter().find_map(|part| rest.strip_prefix(part))
    });
    match number.and_then(|number| number.trim_end_matches('/').parse().ok()) {
        Some(number) => Ok(number),
        None => refuse(format!(
            "{name} is no issue of {own}. Give its number or its address, in a clone of its project."
        )),
    }
}

fn templates_in(git: &Git, tree: &TreeId) -> Result<String> {
    let mut text = String::new();
    for file in trees::files(git, tree)? {
        if TEMPLATES.iter().any(|start| file.path.to_lowercase().starts_with(start)) {
            text.push_str(&git.read(tree, &file.path)?.unwrap_or_default());
            text.push('\n');
        }
    }
    Ok(text)
}

/// One for each open box, or else one for the whole issue.
fn stories(number: u64, issue: &Issue, templates: &str) -> Vec<Value> {
    let visible = visible::read(&issue.body);
    let heading = visible::without_invisible(&issue.title);
    let whole = format!("The issue, as its author wrote it:\n\n# {heading}\n\n{}", visible.text);
    // A box from a form, such as "I can send a fix", is no work.
    let from_forms = BTreeSet::from_iter(templates.lines().map(words_of));
    let tasks = visible.tasks.iter().filter(|task| !from_forms.contains(&words_of(task)));
    let mut stories = Vec::new();
    for (index, task) in tasks.enumerate() {
        stories.push(json!({
            "id": format!("{ID_PREFIX}{number}-{}", index + 1),
            "title": title(task.lines().next().unwrap_or_default()),
            "description": format!("{task}\n\nThat is one task of an issue. The others are items of their own. {whole}"),
            "passes": false,
        }));
    }
    if stories.is_empty() {
        stories.push(json!({"id": format!("{ID_PREFIX}{number}"), "title": title(&issue.title), "description": whole, "passes": false}));
    }
    stories
}

/// For comparing a box with a line of a template, which may be Markdown or YAML.
fn words_of(line: &str) -> Vec<&str> {
    let text = line.split_once("label:").map_or(line, |(_, label)| label);
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// It becomes the subject of a commit, from which a forge takes orders too.
fn title(text: &str) -> String {
    body::title(&visible::without_invisible(text), MAX_TITLE_CHARS)
}
