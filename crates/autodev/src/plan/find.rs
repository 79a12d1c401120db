//! Finds a project's plan, and reads it in the light of that project.

use std::path::Path;

use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::count;
use codeauto_core::internal::user_file::{find_in_any_case, read_text};
use serde_json::Value;

use super::checklist::in_file;
use super::{Checklist, Grouping, Reading};
use crate::error::Result;

/// Where a drafted checklist goes.
pub(crate) const TODO_FILE: &str = "tasks/todo.md";
/// Where other tools keep their plans.
const USUAL_PLACES: &[&str] = &[
    "*.md",
    "prd.json",
    "tasks.json",
    "tasks/*.md",
    "tasks/*.json",
    "ralph/prd.json",
    "scripts/ralph/prd.json",
    ".taskmaster/tasks/tasks.json",
    "specs/*/tasks.md",
    ".specify/specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    ".planning/phases/*/*PLAN.md",
    "backlog/tasks/*.md",
    ".cursor/plans/*.md",
    ".beads/issues.jsonl",
    "thoughts/shared/plans/*.md",
    "plans/*.md",
    "docs/plans/*.md",
    "docs/superpowers/plans/*.md",
];
const MAX_PLANS_NAMED: usize = 20;

/// Where a plan is looked for, and what the user has said of it.
pub(crate) struct Finder<'a> {
    pub(crate) host: &'a Host,
    pub(crate) workspace: &'a Path,
    pub(crate) grouping: Grouping,
}

impl Finder<'_> {
    /// The named file, or else of `PRD.md` and `tasks/todo.md` the first with open items, or with any.
    pub(crate) fn best(&self, named: Option<&str>) -> Result<Option<(String, Checklist)>> {
        let paths = named.map_or_else(|| self.default_paths(), |path| vec![path.to_owned()]);
        let mut found = Vec::new();
        for path in paths {
            let checklist = self.read(&path)?;
            found.push((path, checklist));
        }
        Ok(found.into_iter().min_by_key(|(_, checklist)| {
            (checklist.open_items().next().is_none(), checklist.items.is_empty())
        }))
    }

    /// What to tell a user who has no `PRD.md`, if there are plans elsewhere.
    pub(crate) fn name_others(&self) -> Option<String> {
        let root = glob::Pattern::escape(&self.workspace.to_string_lossy());
        let mut lines = Vec::new();
        for place in USUAL_PLACES {
            for file in glob::glob(&format!("{root}/{place}")).ok()?.flatten() {
                let path =
                    file.strip_prefix(self.workspace).ok()?.to_string_lossy().replace('\\', "/");
                // A file here that cannot be read as a plan is none.
                let open = self.read(&path).map_or(0, |checklist| checklist.open_items().count());
                if open > 0 && lines.len() < MAX_PLANS_NAMED {
                    let path = shlex::try_quote(&path).ok()?;
                    lines.push(format!("\n  --prd {path}  ({})", count(open, "open item")));
                }
            }
        }
        (!lines.is_empty()).then(|| {
            format!(
                "there is no PRD.md or tasks/todo.md, but there are these plans. Choose one:{}",
                lines.concat()
            )
        })
    }

    /// `text` as a plan of this project. `reading` may be that of an earlier state of it.
    pub(crate) fn parse(&self, text: &str, mut reading: Reading) -> Result<Checklist> {
        reading.grouping = self.grouping;
        reading.look_up(text, self.workspace, self.host);
        Checklist::parse(text, &reading)
    }

    fn read(&self, path: &str) -> Result<Checklist> {
        let file = self.workspace.join(path);
        let reading = Reading { tag: taskmaster_tag(&file)?, ..Reading::default() };
        self.parse(&Checklist::read_text(&file)?, reading).map_err(|error| in_file(&file, &error))
    }

    /// `PRD.md` and `tasks/todo.md`, in any letter case.
    fn default_paths(&self) -> Vec<String> {
        let find = |folder: &str, name: &str| {
            let file = find_in_any_case(&self.workspace.join(folder), name)?;
            Some(format!("{folder}{}", file.file_name()?.display()))
        };
        [find("", "PRD.md"), find("tasks/", "todo.md")].into_iter().flatten().collect()
    }
}

/// Taskmaster notes its current tag beside the folder of `tasks.json`.
fn taskmaster_tag(plan: &Path) -> Result<Option<String>> {
    let Some(folder) = plan.ancestors().nth(2).filter(|folder| folder.ends_with(".taskmaster"))
    else {
        return Ok(None);
    };
    let file = folder.join("state.json");
    let Some(text) = read_text(&file)? else { return Ok(None) };
    let state: Value = serde_json::from_str(&text).map_err(|error| in_file(&file, &error))?;
    Ok(state["currentTag"].as_str().map(str::to_owned))
}
