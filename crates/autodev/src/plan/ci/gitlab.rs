//! GitLab's pipeline.

use std::path::Path;

use serde_json::{Map, Value};

use super::script::Script;
use super::{names_in, read_yaml, text_of};

const FILE: &str = ".gitlab-ci.yml";
/// How deep `include` and `extends` are followed.
const MAX_DEPTH: usize = 8;
const MAX_FILES: usize = 100;

pub(super) fn scripts(root: &Path) -> Vec<Script> {
    let mut scripts = Vec::new();
    if !root.join(FILE).exists() {
        return scripts;
    }
    let pipeline = read_pipeline(root, &mut scripts);
    for name in pipeline.keys().filter(|name| !name.starts_with('.') && *name != "default") {
        let job = Value::Object(with_parents(&pipeline, name, 0));
        let mut script = Script {
            source: format!("{FILE}, job {name}"),
            title: format!("{name} {}", job["stage"].as_str().unwrap_or_default()),
            obstacle: obstacle_of(&job).map(str::to_owned),
            ..Script::default()
        };
        let levels = [pipeline.get("variables"), job.get("variables")];
        for (name, value) in levels.into_iter().flatten().filter_map(Value::as_object).flatten() {
            let value =
                text_of(value).or_else(|| text_of(&value["value"])).filter(|it| !it.contains('$'));
            script.variables.extend(value.map(|value| (name.clone(), value)));
        }
        if !job["trigger"].is_null() {
            scripts.push(Script::unread(name, "it starts another pipeline"));
        }
        let mut lines = Vec::new();
        if !job["script"].is_null() {
            add_lines(&job["before_script"], &pipeline, 0, &mut lines);
            add_lines(&job["script"], &pipeline, 0, &mut lines);
        }
        // The lines of a job share a shell, so a `cd` holds for those after it.
        script.text = lines.join("\n");
        scripts.push(script);
    }
    scripts
}

/// The keys of the file and of those that it includes. What cannot be read is added to `scripts`.
fn read_pipeline(root: &Path, scripts: &mut Vec<Script>) -> Map<String, Value> {
    let mut pipeline = Map::new();
    let mut paths = vec![FILE.to_owned()];
    for index in 0..MAX_FILES {
        let Some(path) = paths.get(index) else { break };
        let file = match read_yaml(root, path) {
            Ok(file) => file,
            Err(unread) => {
                scripts.push(*unread);
                continue;
            }
        };
        let includes = file["include"]
            .as_array()
            .map_or(std::slice::from_ref(&file["include"]), Vec::as_slice);
        for include in includes.iter().filter(|it| !it.is_null()) {
            match include["local"].as_str().or(include.as_str()).filter(|it| !it.contains("://")) {
                Some(pattern) => paths.extend(matching(root, pattern.trim_start_matches('/'))),
                None => scripts.push(Script::unread(
                    &format!("include: {include}"),
                    "it is outside the project",
                )),
            }
        }
        for (key, value) in file.as_object().into_iter().flatten() {
            // What includes a file wins over it.
            let own = pipeline.entry(key).or_insert(Value::Object(Map::new()));
            *own = merged(value.clone(), own);
        }
    }
    pipeline
}

fn matching(root: &Path, pattern: &str) -> Vec<String> {
    if !pattern.contains('*') {
        return vec![pattern.to_owned()];
    }
    let pattern = format!(
        "{}/{}",
        glob::Pattern::escape(&root.to_string_lossy()),
        pattern.replace("**.", "**/*.")
    );
    let files = glob::glob(&pattern).into_iter().flatten().flatten();
    files.filter_map(|file| crate::git::names::of_path(root, &file)).collect()
}

fn merged(weaker: Value, stronger: &Value) -> Value {
    match (weaker, stronger) {
        (Value::Object(mut all), Value::Object(own)) => {
            for (key, value) in own {
                let earlier = all.remove(key).unwrap_or_default();
                all.insert(key.clone(), merged(earlier, value));
            }
            Value::Object(all)
        }
        (weaker, Value::Object(own)) if own.is_empty() => weaker,
        (_, own) => own.clone(),
    }
}

fn with_parents(pipeline: &Map<String, Value>, name: &str, depth: usize) -> Map<String, Value> {
    let Some(own) = pipeline.get(name).filter(|job| job.is_object() && depth < MAX_DEPTH) else {
        return Map::new();
    };
    let mut job = Value::Object(Map::new());
    for parent in names_in(&own["extends"]).iter().take(MAX_DEPTH / 2) {
        job = merged(job, &Value::Object(with_parents(pipeline, parent, depth + 1)));
    }
    merged(job, own).as_object().cloned().unwrap_or_default()
}

/// `!reference [.job, script]` reaches us as that list, without its tag.
fn add_lines(value: &Value, pipeline: &Map<String, Value>, depth: usize, lines: &mut Vec<String>) {
    let Some(parts) = value.as_array() else { return lines.extend(text_of(value)) };
    if depth > MAX_DEPTH / 2 {
        return;
    }
    let referred = || pipeline.get(parts.first()?.as_str()?)?.get(parts.get(1)?.as_str()?);
    match referred() {
        Some(other) => add_lines(other, pipeline, depth + 1, lines),
        None => parts.iter().for_each(|part| add_lines(part, pipeline, depth + 1, lines)),
    }
}

fn obstacle_of(job: &Value) -> Option<&'static str> {
    let has = |key: &str| !job[key].is_null();
    if has("environment") || has("release") {
        Some("its job deploys")
    } else if has("secrets") || has("id_tokens") {
        Some("it needs a secret")
    } else if job["allow_failure"] == true {
        Some("CI lets it fail")
    } else if !runs_for_merge_requests(job) {
        Some("it does not run for every merge request")
    } else {
        None
    }
}

fn runs_for_merge_requests(job: &Value) -> bool {
    let starts_by_itself =
        |when: &Value| when.is_null() || *when == "on_success" || *when == "always";
    let refs = |key: &str| names_in(job[key].get("refs").unwrap_or(&job[key]));
    let is_any = |name: &String| {
        ["merge_requests", "branches", "pushes", "changes"].contains(&name.as_str())
    };
    let admits = |rule: &Value| {
        let condition = rule["if"].as_str().unwrap_or_default();
        let is_about_requests =
            condition.to_lowercase().contains("merge_request") && !condition.contains("!= \"merge");
        let is_for_any_branch = condition.is_empty()
            || condition == "$CI_COMMIT_BRANCH"
            || condition.contains("== \"push\"");
        (is_about_requests || is_for_any_branch)
            && starts_by_itself(&rule["when"])
            && rule["allow_failure"] != true
    };
    starts_by_itself(&job["when"])
        && (job["only"].is_null() || refs("only").iter().any(is_any))
        && !refs("except").iter().any(|name| name == "merge_requests")
        && job["rules"].as_array().is_none_or(|rules| rules.iter().any(admits))
}
