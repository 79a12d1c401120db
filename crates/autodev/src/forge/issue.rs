//! `autodev run --issue`: makes an issue the plan of a run.

use std::collections::BTreeSet;
use std::path::Path;

use codeauto_core::internal::host::{Host, hide_from_git, write_unlisted};

use super::api::Forge;
use super::connect::connect;
use super::remote::{Remote, Remotes};
use super::visible::{self, Visible};
use super::{body, pictures};
use crate::disk;
use crate::error::{Result, refuse};
use crate::git::{Git, Origin, TreeId, trees};
use crate::options::{Mode, Options};
use crate::plan::issue::{plan_of, title};
use crate::reporter::Reporter;
use crate::state::{IssueLink, Runs, State};

/// An issue without boxes gets a drafted plan if it has more text than this, not counting its code.
const MAX_BYTES_OF_ONE_ITEM: usize = 3_000;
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
    reporter: &Reporter,
) -> Result<Options> {
    let runs = Runs::open(Origin::open(host)?)?;
    let git = &runs.origin.git;
    let remotes = Remotes::find(git)?;
    let number = number_of(name, &remotes.target)?;
    let place = format!(".codeauto/autodev/issue-{number}");
    let is_kept = options.prd.is_some();
    let path = options.prd.clone().unwrap_or(format!("{place}.json"));
    let file = git.workspace().join(&path);
    // The checkout stays where it is, so that the next issue does not build on this one.
    let mut options = Options { prd: Some(path), worktree: true, ..options };

    let mut earlier = runs.current()?;
    earlier.retain(|run| run.state.config.issue.as_ref().is_some_and(|it| it.number == number));
    if let Some(run) = earlier.first().filter(|run| run.is_alive || options.mode != Mode::Reset) {
        let State { config, progress, .. } = &run.state;
        let file = git.workspace().join(&config.prd_path);
        if !file.exists() && !progress.users_plan.is_empty() {
            write_plan(&file, &progress.users_plan, !config.is_checklist_ignored)?;
        }
        options.prd = Some(config.prd_path.clone());
        options.goal = Some(config.goal.clone());
        options.issue.clone_from(&config.issue);
        return Ok(options);
    }
    if is_kept && (file.exists() || file.extension().is_none_or(|it| it != "json")) {
        return refuse(
            "with --issue, --prd names the file that is to keep the plan. Give a new one that ends in .json.",
        );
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
    let visible = visible::read(&issue.body);
    let heading = visible::without_invisible(&issue.title);
    let folder = format!("{}{place}", git.prefix);
    let saved =
        pictures::save(&*forge, &issue.url, &visible.text, &runs.origin, &folder, reporter)?;
    let mut whole =
        format!("The issue, as its author wrote it:\n\n# {heading}\n\n{}\n", visible.text);
    for picture in &saved {
        let path = picture.path.strip_prefix(&git.prefix).unwrap_or(&picture.path);
        whole.push_str(&format!("\nThe picture {} is in the file {path}.", picture.address));
    }

    let mut link = IssueLink { number, ..IssueLink::default() };
    link.pictures.extend(saved.into_iter().map(|picture| picture.path));
    let mut tasks = tasks_of(&visible, &templates);
    if tasks.is_empty()
        && visible.text.len().saturating_sub(visible.code_bytes) > MAX_BYTES_OF_ONE_ITEM
    {
        link.to_plan = Some(whole);
        // An earlier run's plan would be taken for an edit of the draft.
        disk::remove(&file)?;
        if let Some(folder) = file.parent().filter(|_| !is_kept) {
            fs_err::create_dir_all(folder)?;
            disk::naming(folder, hide_from_git(folder))?;
        }
    } else {
        if tasks.is_empty() {
            tasks.push(heading.clone());
        }
        write_plan(&file, &plan_of(number, &tasks, &whole), is_kept)?;
    }
    options.goal = Some(title(&heading));
    options.issue = Some(link);
    Ok(options)
}

/// Git does not see the file, unless it `is_kept` in the branch.
fn write_plan(file: &Path, text: &str, is_kept: bool) -> Result<()> {
    if is_kept {
        disk::write(file, text.as_bytes())
    } else {
        disk::naming(file, write_unlisted(file, text.as_bytes()))
    }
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

/// A box from a form, such as "I can send a fix", is no work.
fn tasks_of(visible: &Visible, templates: &str) -> Vec<String> {
    let from_forms = BTreeSet::from_iter(templates.lines().map(words_of));
    visible.tasks.iter().filter(|task| !from_forms.contains(&words_of(task))).cloned().collect()
}

/// For comparing a box with a line of a template, which may be Markdown or YAML.
fn words_of(line: &str) -> Vec<&str> {
    let text = line.split_once("label:").map_or(line, |(_, label)| label);
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}
