//! The two workspaces that an item needs. The run has a pair, and so has each worker.

use std::time::Duration;

use codeauto_core::internal::seal::Needs;

use super::context::RunContext;
use crate::coder::ModelKind;
use crate::error::Result;
use crate::git::{file_name, names};
use crate::state::{Preparation, Runs};
use crate::workspace::python::Environment;
use crate::workspace::{CHECKS, Commands, Hooks, Site, Workspace, kinds, needs};

/// What tells an agent how to work in a project. Users often keep these out of git.
const INSTRUCTION_FILES: [&str; 4] = [".mcp.json", "AGENTS.md", "CLAUDE.local.md", "CLAUDE.md"];
const INSTRUCTION_PLACES: [&str; 10] = [
    ".agents/skills",
    ".claude/CLAUDE.md",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/rules",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".codeauto/skills",
];

pub(super) struct Workspaces {
    /// No coder can write here.
    pub(super) checks: Workspace,
    pub(super) coder: Workspace,
}

impl Workspaces {
    pub(super) fn of_run(cx: &RunContext) -> Result<Self> {
        Self::open(cx, CHECKS, "coder")
    }

    pub(super) fn of_worker(cx: &RunContext, number: usize) -> Result<Self> {
        Self::open(cx, &format!("worker-{number}-checks"), &format!("worker-{number}"))
    }

    /// For a command that leaves no run: the checks' workspace shows the last run's result again.
    pub(super) fn give_back(&mut self, runs: &Runs) -> Result<()> {
        let Some(last) = runs.find(None)? else { return Ok(()) };
        let head = last.state.progress.head;
        // The user may have deleted the branch, and git its commits.
        let Ok(tree) = self.checks.git().tree_of(&head) else { return Ok(()) };
        self.checks.head = head;
        self.checks.leave_for_user(&tree)
    }

    fn open(cx: &RunContext, checks: &str, coder: &str) -> Result<Self> {
        let state = cx.state();
        let head = &state.progress.head;
        let site = Site {
            folder: cx.slot.folder.clone(),
            repo: cx.repo().clone(),
            builder: cx.builder.clone(),
            branch: cx.location.branch.clone(),
            installed_in: folders_with_dependencies(cx),
            neighbours: cx.neighbours.beside.clone(),
            needs: needs_of_run(cx),
            browser: cx.browser.clone(),
            refusals: cx.refusals.clone(),
            timeout: Duration::try_from_secs_f64(cx.config.verify_timeout_seconds)
                .unwrap_or(Duration::MAX),
            reporter: cx.reporter.clone(),
            halted: cx.meter.halted().clone(),
        };
        let commands = Commands {
            folder: cx.location.folder.clone(),
            setup: cx.config.setup_command.clone(),
            verify: cx.verify(),
            test_report: cx.config.test_report.clone(),
        };
        let mut checks = Workspace::open(site.clone(), checks, commands.clone(), head.clone())?;
        let coder = Workspace::open(site, coder, commands, head.clone())?;
        let mut pictures = cx.config.issue.clone().unwrap_or_default().pictures;
        pictures.retain(|path| cx.origin().file(path).is_file());
        // The reviewer reads in the checks' workspace.
        checks.brief_with(&pictures)?;
        coder.brief_with(&[uncommitted_instructions(cx), pictures].concat())?;
        prepare(cx, &mut checks, state.progress.preparation);
        Ok(Self { checks, coder })
    }
}

fn needs_of_run(cx: &RunContext) -> Needs {
    let mut needs =
        needs::of_project(cx.repo(), users_environment(cx).as_ref(), &cx.neighbours.beside);
    needs.readable.extend(cx.hooks.iter().filter_map(Hooks::outside_folder));
    needs
        .readable
        .extend(cx.documents().into_iter().map(|path| cx.origin().git.workspace().join(path)));
    // An integration may have its commands from the branches, whose authors have no say in this.
    if cx.config.sources.is_empty() {
        for script in cx.config.verify_command.iter().chain(&cx.config.setup_command) {
            needs.programs.extend(needs::files_named_in(script, cx.repo()));
        }
    }
    for model in cx.models.all() {
        if let ModelKind::Outside(program) = &model.kind {
            needs
                .programs
                .extend(needs::files_named_in(&program.script(cx.origin().git.host()), cx.repo()));
        }
    }
    needs
}

/// Has the workspace set up in this way from now on.
pub(super) fn prepare(cx: &RunContext, workspace: &mut Workspace, preparation: Preparation) {
    workspace.commands.verify = cx.verify();
    workspace.borrowed = users_environment(cx).filter(|_| preparation.borrows_environment);
    let skipped = preparation.skips_setup.then(String::new);
    workspace.commands.setup = cx.config.setup_command.clone().or(skipped);
}

pub(super) fn users_environment(cx: &RunContext) -> Option<Environment> {
    Environment::find(cx.origin(), &cx.users_files)
}

/// Those below the run's folder, such as `frontend/`.
fn folders_with_dependencies(cx: &RunContext) -> Vec<String> {
    let mut folders = Vec::new();
    for path in cx.users_files.ignored.iter().filter_map(|path| path.strip_suffix('/')) {
        let name = file_name(path);
        let folder = path[..path.len() - name.len()].strip_prefix(&cx.location.folder);
        let is_installed =
            name == "node_modules" || kinds::is_environment(cx.origin().root(), path);
        if let Some(folder) = folder.filter(|folder| is_installed && !folder.is_empty()) {
            folders.push(folder.to_owned());
        }
    }
    folders
}

/// Whether an agent that works in the project would take the file for instructions.
pub(crate) fn is_instruction(path: &str) -> bool {
    let folders = [".agents", ".claude", ".codeauto", ".codex", ".cursor", ".gemini", ".opencode"];
    let names =
        INSTRUCTION_FILES.iter().chain(&["AGENTS.override.md", "GEMINI.md", "opencode.json"]);
    names.into_iter().any(|name| name.eq_ignore_ascii_case(file_name(path)))
        || path.split('/').any(|part| folders.contains(&part))
}

/// From the repository's root. A file that the tree has too stays as the tree has it.
pub(super) fn uncommitted_instructions(cx: &RunContext) -> Vec<String> {
    let is_named_so = |path: &&String| {
        INSTRUCTION_FILES.iter().any(|name| name.eq_ignore_ascii_case(file_name(path)))
    };
    let mut paths = Vec::from_iter(cx.users_files.outside_git().filter(is_named_so).cloned());
    for folder in ["", &cx.location.folder] {
        for place in INSTRUCTION_PLACES.map(|place| format!("{folder}{place}")) {
            for path in cx.users_files.outside_git() {
                if names::is_at_or_below(path, &place) {
                    paths.push(path.clone());
                } else if names::is_at_or_below(&place, path) {
                    paths.push(place.clone());
                }
            }
        }
    }
    paths.sort();
    paths.dedup();
    paths
}
