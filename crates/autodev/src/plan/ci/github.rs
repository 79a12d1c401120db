//! GitHub's workflows.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::script::Script;
use super::{names_in, read_yaml, text_of};
use crate::git::names;

pub(super) const FOLDER: &str = ".github/workflows";
/// How deep a workflow's own workflows and actions are followed.
const MAX_DEPTH: usize = 3;
/// What a condition names if it depends on the occasion. Others only choose among the variants of a job.
const OCCASIONS: [&str; 4] = ["github.ref", "github.event_name", "failure()", "cancelled()"];

static EXPRESSION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$\{\{\s*(.*?)\s*\}\}").ok());

pub(super) fn scripts(root: &Path) -> Vec<Script> {
    let mut files = crate::disk::entries(&root.join(FOLDER)).unwrap_or_default();
    files.retain(|file| {
        file.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("yml") || it.eq_ignore_ascii_case("yaml"))
    });
    files.sort();
    let mut reader = Reader { root, scripts: Vec::new() };
    for path in files.iter().filter_map(|file| names::of_path(root, file)) {
        match read_yaml(root, &path) {
            // To YAML 1.1, the key `on` is the value `true`.
            Ok(workflow)
                if gates_pull_requests(workflow.get("on").unwrap_or(&workflow["true"])) =>
            {
                reader.add_workflow(&path, &workflow, None, 0);
            }
            Ok(_) => {}
            Err(unread) => reader.scripts.push(*unread),
        }
    }
    reader.scripts
}

/// A workflow for pushes to every branch runs for a pull request too.
fn gates_pull_requests(events: &Value) -> bool {
    let names = names_in(events);
    let branches = names_in(&events["push"]["branches"]);
    let is_for_any_branch = branches.iter().any(|it| it == "**" || it == "*")
        || (branches.is_empty() && events["push"]["tags"].is_null());
    let is_only_at_close = names_in(&events["pull_request"]["types"]) == ["closed"];
    let has = |name: &str| names.iter().any(|other| other == name);
    (has("pull_request") && !is_only_at_close)
        || has("merge_group")
        || (has("push") && is_for_any_branch)
}

struct Reader<'a> {
    root: &'a Path,
    scripts: Vec<Script>,
}

impl Reader<'_> {
    /// `obstacle` is that of the job which has called it.
    fn add_workflow(
        &mut self,
        path: &str,
        workflow: &Value,
        obstacle: Option<&'static str>,
        depth: usize,
    ) {
        for (id, job) in workflow["jobs"].as_object().into_iter().flatten() {
            let obstacle = obstacle.or(obstacle_of_job(job));
            let source = format!("{}, job {id}", crate::git::file_name(path));
            match job["uses"].as_str().map(|uses| (uses, uses.strip_prefix("./"))) {
                Some((_, Some(called))) if depth < MAX_DEPTH => {
                    match read_yaml(self.root, called) {
                        Ok(workflow) => self.add_workflow(called, &workflow, obstacle, depth + 1),
                        Err(unread) => self.scripts.push(*unread),
                    }
                }
                Some((uses, _)) => self.scripts.push(Script {
                    source,
                    ..Script::unread(uses, "it is another repository's workflow")
                }),
                None => {
                    let title = format!("{id} {}", job["name"].as_str().unwrap_or_default());
                    let of_job = Script {
                        source,
                        title,
                        obstacle: obstacle.map(str::to_owned),
                        ..Script::default()
                    };
                    self.add_steps(&job["steps"], &of_job, [workflow, job], depth);
                }
            }
        }
    }

    /// `levels` are the workflow and the job, whose variables and defaults a step has.
    fn add_steps(
        &mut self,
        steps: &Value,
        of_job: &Script,
        levels @ [_, job]: [&Value; 2],
        depth: usize,
    ) {
        for step in steps.as_array().into_iter().flatten() {
            if let Some(uses) = step["uses"].as_str() {
                self.add_action(uses, of_job, levels, depth);
            }
            let Some(run) = text_of(&step["run"]) else { continue };
            let setting = |key: &str| {
                let defaults = levels.iter().rev().map(|level| &level["defaults"]["run"][key]);
                [&step[key]].into_iter().chain(defaults).find_map(text_of)
            };
            let mut script = of_job.clone();
            script.title.extend([" ", step["name"].as_str().unwrap_or_default()]);
            let mut needs_secret = step["env"].to_string().contains("secrets.");
            for (name, value) in
                levels.iter().chain([&step]).filter_map(|it| it["env"].as_object()).flatten()
            {
                let value = expand(&text_of(value).unwrap_or_default(), job, &script.variables);
                if value.contains("${{") {
                    needs_secret |= value.contains("secrets.") && run.contains(name);
                } else {
                    script.variables.push((name.clone(), value));
                }
            }
            script.text = expand(&run, job, &script.variables);
            script.folder =
                expand(&setting("working-directory").unwrap_or_default(), job, &script.variables);
            let is_bash = setting("shell")
                .map(|shell| expand(&shell, job, &[]))
                .is_none_or(|shell| shell.starts_with("bash") || shell.starts_with("sh"));
            let obstacles = [
                (
                    needs_secret || run.contains("secrets.") && run.contains("${{"),
                    "it needs a secret",
                ),
                (!is_bash, "it is written for another shell"),
                (script.folder.contains("${{"), "its folder is known only in CI"),
            ];
            let own = obstacles.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason);
            script.obstacle = script.obstacle.or(own.or(obstacle_of_step(step)).map(str::to_owned));
            self.scripts.push(script);
        }
    }

    fn add_action(&mut self, uses: &str, of_job: &Script, levels: [&Value; 2], depth: usize) {
        if let Some(folder) = uses.strip_prefix("./").filter(|_| depth < MAX_DEPTH) {
            let files = ["action.yml", "action.yaml"]
                .map(|name| format!("{}/{name}", folder.trim_end_matches('/')));
            if let Some(action) = files.iter().find_map(|file| read_yaml(self.root, file).ok()) {
                self.add_steps(&action["runs"]["steps"], of_job, levels, depth + 1);
            }
        } else if super::purpose::is_named_as_check(uses) && !uses.contains("setup") {
            self.scripts.push(Script {
                source: of_job.source.clone(),
                ..Script::unread(uses, "it is an action, which only GitHub runs")
            });
        }
    }
}

fn obstacle_of_job(job: &Value) -> Option<&'static str> {
    let systems = expand(&job["runs-on"].to_string(), job, &[]).to_lowercase();
    let has_linux = job["strategy"].to_string().contains("ubuntu");
    if !job["environment"].is_null() || job["permissions"]["id-token"] == "write" {
        Some("its job deploys")
    } else if systems.contains("windows") && !has_linux {
        Some("its job is for another system")
    } else {
        obstacle_of_step(job)
    }
}

fn obstacle_of_step(step: &Value) -> Option<&'static str> {
    let condition =
        text_of(&step["if"]).unwrap_or_default().replace("!cancelled()", "").replace('"', "'");
    let is_for_requests =
        condition.contains("== 'pull_request'") || condition.contains("!= 'schedule'");
    let is_for_other_system = ["== 'Windows'", "== 'macOS'", "== 'windows-", "== 'macos-"]
        .iter()
        .any(|it| condition.contains(it));
    if step["continue-on-error"] == true {
        Some("CI lets it fail")
    } else if is_for_other_system {
        Some("it is for another system")
    } else if condition == "false"
        || (OCCASIONS.iter().any(|it| condition.contains(it)) && !is_for_requests)
    {
        Some("it does not run for every pull request")
    } else {
        None
    }
}

/// Fills in the expressions that have a plain value. Of a matrix that is the first variant.
fn expand(text: &str, job: &Value, variables: &[(String, String)]) -> String {
    let value_of = |expression: &str| match expression.split_once('.')? {
        ("env", name) => {
            variables.iter().rfind(|(other, _)| other == name).map(|(_, value)| value.clone())
        }
        ("matrix", name) => {
            let matrix = &job["strategy"]["matrix"];
            text_of(&matrix[name][0]).or_else(|| text_of(&matrix["include"][0][name]))
        }
        _ => None,
    };
    let fill = |found: &Captures<'_>| value_of(&found[1]).unwrap_or(found[0].to_owned());
    EXPRESSION
        .as_ref()
        .map_or(text.to_owned(), |pattern| pattern.replace_all(text, fill).into_owned())
}
