//! Guesses a project's services from the files with which other tools start it.

use std::path::Path;
use std::sync::LazyLock;

use codeauto_core::internal::config_file;
use codeauto_core::internal::text::shell_word;
use codeauto_core::internal::user_file::read_text;
use regex::Regex;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::services::{SERVICES_FILE, Service, Services};
use crate::git::names;
use crate::plan::detect;

/// The servers that do not go by `PORT`, each with the port that it takes.
const OWN_PORTS: [(&str, u16); 6] = [
    ("vite", 5173),
    ("astro", 4321),
    ("ng serve", 4200),
    ("runserver", 8000),
    ("uvicorn", 8000),
    ("flask", 5000),
];
const USUAL_PORT: u16 = 3000;

type Reader = fn(&Path) -> Vec<Service>;

static NAMED_PORT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?:--port[ =]|-p |PORT=|:)(\d{4,5})\b").ok());

/// The first file that suggests any, and the text of a services file with them. A file that cannot be read
/// suggests none.
pub(crate) fn suggest(folder: &Path) -> Option<(&'static str, String)> {
    let readers: [(_, Reader); 4] = [
        (".claude/launch.json", of_launch_file),
        ("Procfile.dev", of_procfile),
        ("Procfile", of_procfile),
        ("package.json", of_package),
    ];
    for (name, read) in readers {
        let services = read(&folder.join(name));
        if !services.is_empty() {
            return Some((name, serde_json::to_string(&Services::of(services)).ok()?));
        }
    }
    None
}

/// What the user can do, if the project starts its services with Docker.
pub(crate) fn compose_advice(folder: &Path) -> Option<String> {
    let near = WalkDir::new(folder).max_depth(2).sort_by_file_name().into_iter().flatten();
    let found = near.filter(|entry| is_compose_file(&entry.file_name().to_string_lossy()));
    let file = names::of_path(folder, found.min_by_key(DirEntry::depth)?.path())?;
    Some(format!(
        "{file} is not started, because Docker's socket is outside the sandbox. If the checks need it, you have three choices. \
         Install those programs and name them in {SERVICES_FILE}, so that each workspace gets its own. \
         Or start it yourself and list its ports in sandboxHosts, as in \"localhost:5432\", so that all workspaces share it. \
         Or set CODEAUTO_SANDBOX=off, which opens all of this machine to the run."
    ))
}

fn is_compose_file(name: &str) -> bool {
    let is_yaml = name.ends_with(".yml") || name.ends_with(".yaml");
    is_yaml && name.trim_start_matches("docker-").starts_with("compose.")
}

fn serving(name: &str, command: String, port: u16) -> Service {
    Service {
        name: name.to_owned(),
        command,
        url: Some(format!("http://localhost:{port}")),
        ..Service::default()
    }
}

fn port_of(command: &str) -> u16 {
    let named = NAMED_PORT.as_ref().and_then(|pattern| pattern.captures(command)?[1].parse().ok());
    let own =
        OWN_PORTS.iter().find(|(server, _)| command.contains(server) && !command.contains("$PORT"));
    named.or(own.map(|(_, port)| *port)).unwrap_or(USUAL_PORT)
}

fn of_launch_file(file: &Path) -> Vec<Service> {
    let launch: Value = config_file::parse(file).unwrap_or_default();
    let mut services = Vec::new();
    for entry in launch["configurations"].as_array().into_iter().flatten() {
        let mut words = match (entry["runtimeExecutable"].as_str(), entry["program"].as_str()) {
            (Some(program), _) => vec![program],
            (None, Some(script)) => vec!["node", script],
            (None, None) => continue,
        };
        let arguments =
            ["runtimeArgs", "args"].iter().filter_map(|key| entry[key].as_array()).flatten();
        words.extend(arguments.filter_map(Value::as_str));
        let Ok(mut command) = shlex::try_join(words) else { continue };
        for (name, value) in entry["env"].as_object().into_iter().flatten() {
            let value = shell_word(value.as_str().unwrap_or_default());
            command = format!("{name}={value} {command}");
        }
        if let Some(folder) = entry["cwd"].as_str() {
            let folder = folder.replace("${workspaceFolder}", ".");
            command = format!("cd {} && {command}", shell_word(&folder));
        }
        let port = entry["port"]
            .as_u64()
            .and_then(|port| port.try_into().ok())
            .unwrap_or(port_of(&command));
        services.push(serving(entry["name"].as_str().unwrap_or("web"), command, port));
    }
    services
}

fn of_procfile(file: &Path) -> Vec<Service> {
    let text = read_text(file).ok().flatten().unwrap_or_default();
    let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with('#'));
    let processes = Vec::from_iter(lines.filter_map(|line| line.split_once(':')));
    let named = |wanted: &str| {
        let found = processes.iter().find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted));
        found.map(|(_, command)| command.trim())
    };
    let Some(web) = named("web") else { return Vec::new() };
    let mut services = Vec::new();
    for (name, command) in &processes {
        if !["web", "release"].contains(&&*name.trim().to_lowercase()) {
            let ready = Some("true".to_owned());
            services.push(Service {
                name: name.trim().to_owned(),
                command: command.trim().to_owned(),
                ready,
                ..Service::default()
            });
        }
    }
    // That is where a Procfile has its migrations.
    let command = named("release").map_or(web.to_owned(), |release| format!("{release} && {web}"));
    services.push(serving("web", command, port_of(web)));
    services
}

fn of_package(file: &Path) -> Vec<Service> {
    let found = file.parent().and_then(detect::start_script);
    Vec::from_iter(found.map(|(command, script)| serving("web", command, port_of(&script))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_suggests_services_that_can_be_used_as_they_are() {
        let launch = r#"{"configurations": [{"name": "site", "runtimeExecutable": "npm", "runtimeArgs": ["run", "dev"], "port": 4000, "cwd": "my app"}]}"#;
        for (name, text, expected) in [
            (".claude/launch.json", launch, "cd 'my app' && npm run dev at 4000"),
            (
                "Procfile",
                "\u{feff}release: ./migrate\r\n\r\nweb: gunicorn app -b :$PORT\r\n",
                "./migrate && gunicorn app -b :$PORT at 3000",
            ),
            ("Procfile.dev", "css: ./watch\nweb: rails s -p 3001", "rails s -p 3001 at 3001"),
            ("package.json", r#"{"scripts": {"dev": "vite"}}"#, "npm run dev at 5173"),
            (
                "package.json",
                r#"{"scripts": {"start": "node server.js"}}"#,
                "npm run start at 3000",
            ),
        ] {
            let folder = tempfile::tempdir().unwrap();
            crate::disk::write(&folder.path().join(name), text.as_bytes()).unwrap();
            let (source, file) = suggest(folder.path()).unwrap();
            std::fs::write(folder.path().join(SERVICES_FILE), file).unwrap();
            let last = Services::in_folder(folder.path()).unwrap().all.pop().unwrap();
            assert_eq!(
                (source, format!("{} at {}", last.command, last.port().unwrap())),
                (name, expected.to_owned())
            );
        }
    }
}
