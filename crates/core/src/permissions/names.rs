//! The names that rules and hooks, written for Claude Code, have for our tools.

use std::collections::BTreeMap;

const BUILT_IN: &[(&str, &[&str])] = &[
    ("run_command", &["Bash"]),
    ("read_file", &["Read"]),
    ("edit_file", &["Edit", "MultiEdit"]),
    ("write_file", &["Write"]),
    ("modify_file", &["Write"]),
    ("patch_file", &["Edit", "Write", "MultiEdit"]),
    ("edit_notebook", &["NotebookEdit", "Edit"]),
    ("lsp", &["LSP"]),
    ("grep_files", &["Grep"]),
    ("list_files", &["Glob", "LS"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch"]),
    ("task", &["Task", "Agent"]),
    ("load_skill", &["Skill", "SlashCommand"]),
    ("ask_user", &["AskUserQuestion"]),
    ("todo_create", &["TodoWrite", "TaskCreate"]),
    ("todo_update", &["TodoWrite", "TaskUpdate"]),
    ("todo_list", &["TodoRead", "TaskList"]),
    ("background_tasks", &["BashOutput", "KillShell", "TaskOutput", "TaskStop"]),
];

#[derive(Debug, Clone, Default)]
pub(crate) struct ToolNames {
    /// For each MCP tool, `mcp__SERVER__TOOL` and `mcp__SERVER`.
    remote: BTreeMap<String, [String; 2]>,
}

impl ToolNames {
    pub(crate) fn add_remote(&mut self, ours: String, server: &str, tool: &str) {
        let server = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        self.remote.insert(ours, [format!("mcp__{server}__{tool}"), format!("mcp__{server}")]);
    }

    /// All names of `tool`, with ours first and then the most exact.
    pub(crate) fn of<'a>(&'a self, tool: &'a str) -> Vec<&'a str> {
        let built_in = BUILT_IN.iter().filter(|(ours, _)| *ours == tool).flat_map(|row| row.1);
        let remote = self.remote.get(tool).into_iter().flatten().map(String::as_str);
        [tool].into_iter().chain(built_in.copied()).chain(remote).collect()
    }
}
