//! Tells the editor what an agent does, and asks it for permission.

use std::collections::HashMap;

use agent_client_protocol::Client;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    self, ContentChunk, Diff, PermissionOption, PermissionOptionKind, Plan, PlanEntry,
    PlanEntryPriority, PlanEntryStatus, RequestPermissionOutcome, RequestPermissionRequest,
    SessionId, SessionNotification, SessionUpdate, ToolCallContent, ToolCallLocation,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use codeauto_core::internal::FileChange;
use codeauto_core::internal::as_shown;
use codeauto_core::internal::host::Host;
use codeauto_core::internal::text::{fenced, is_reminder, one_line};
use codeauto_core::internal::todos::{Status, Todo, Todos};
use codeauto_core::{Agent, Approval, Block, Choice, Event, Message, Role, ToolCall, ToolResult};

use crate::render::{approval_options, describe_call, describe_retry};

pub(super) struct Updates {
    editor: ConnectionTo<Client>,
    session: SessionId,
    host: Host,
    /// The calls that have no result yet, each with the diffs that it has shown.
    running: HashMap<String, Vec<ToolCallContent>>,
}

impl Updates {
    pub(super) fn new(editor: &ConnectionTo<Client>, agent: &Agent) -> Self {
        let (session, host) = (SessionId::new(agent.session_id()), agent.host().clone());
        Self { editor: editor.clone(), session, host, running: HashMap::new() }
    }

    pub(super) fn send(&self, update: SessionUpdate) {
        // This fails only once the editor has gone, which ends the program.
        let _ =
            self.editor.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    /// Something that codeauto says, not the model.
    pub(super) fn remark(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(chunk(format!("\n{}\n", fenced(text)))));
    }

    pub(super) async fn pass_on(&mut self, event: Event) {
        match event {
            Event::Text(text) => self.send(SessionUpdate::AgentMessageChunk(chunk(text))),
            Event::Thinking(text) => self.send(SessionUpdate::AgentThoughtChunk(chunk(text))),
            Event::Notice(text) | Event::Warning(text) => self.remark(&text),
            Event::Retry { error, delay, .. } => self.remark(&describe_retry(&error, delay)),
            Event::ToolStarted { call, .. } => self.start(&call),
            Event::ToolOutput { call, tail, .. } if self.running.contains_key(&call.id) => {
                self.update(call.id, ToolCallStatus::InProgress, vec![fenced(&tail).into()])
            }
            Event::Edit { call_id, files } => {
                let diff = |FileChange { path, before, after }| {
                    Diff::new(path, after.unwrap_or_default()).old_text(before).into()
                };
                if let Some(diffs) = self.running.get_mut(&call_id) {
                    *diffs = files.into_iter().map(diff).collect();
                }
            }
            Event::ToolFinished { call, result, .. } => {
                self.finish(&result);
                if call.name.starts_with("todo_") {
                    self.show_plan();
                }
            }
            Event::Approval(approval) => self.ask(approval).await,
            // A question is dropped, so the model ends its turn with it.
            _ => {}
        }
    }

    pub(super) fn replay(&mut self, messages: &[Message]) {
        for message in messages {
            for block in &message.blocks {
                match block {
                    Block::Text { text, .. } if message.role == Role::Assistant => {
                        self.send(SessionUpdate::AgentMessageChunk(chunk(as_shown(text))))
                    }
                    Block::Text { text, .. } if !is_reminder(text) => {
                        self.send(SessionUpdate::UserMessageChunk(chunk(text)))
                    }
                    Block::Thinking { text, .. } => {
                        self.send(SessionUpdate::AgentThoughtChunk(chunk(text)))
                    }
                    Block::ToolCall(call) => self.start(call),
                    Block::ToolResult(result) => self.finish(result),
                    _ => {}
                }
            }
        }
    }

    /// Whatever still runs was interrupted.
    pub(super) fn end_turn(&mut self) {
        for id in std::mem::take(&mut self.running).into_keys() {
            self.update(id, ToolCallStatus::Failed, vec!["Interrupted.".into()]);
        }
    }

    fn start(&mut self, call: &ToolCall) {
        self.running.insert(call.id.clone(), Vec::new());
        let path = call.input["path"].as_str().or(call.input["file_path"].as_str());
        let locations = path.map(|path| ToolCallLocation::new(self.host.absolute(path)));
        let shown = schema::ToolCall::new(call.id.clone(), title(call))
            .kind(kind(call))
            .status(ToolCallStatus::InProgress)
            .locations(locations.into_iter().collect())
            .raw_input(call.input.clone());
        self.send(SessionUpdate::ToolCall(shown));
    }

    fn finish(&mut self, result: &ToolResult) {
        let (diffs, text) =
            (self.running.remove(&result.call_id), vec![fenced(&result.text).into()]);
        let (status, content) = match diffs {
            _ if result.is_error => (ToolCallStatus::Failed, text),
            Some(diffs) if !diffs.is_empty() => (ToolCallStatus::Completed, diffs),
            _ => (ToolCallStatus::Completed, text),
        };
        self.update(result.call_id.clone(), status, content);
    }

    fn update(&self, id: String, status: ToolCallStatus, content: Vec<ToolCallContent>) {
        let fields = ToolCallUpdateFields::new().status(status).content(content);
        self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields)));
    }

    fn show_plan(&self) {
        let entry = |todo: Todo| {
            let status = match todo.status {
                Status::Pending => PlanEntryStatus::Pending,
                Status::InProgress => PlanEntryStatus::InProgress,
                Status::Completed => PlanEntryStatus::Completed,
            };
            PlanEntry::new(todo.content, PlanEntryPriority::Medium, status)
        };
        match Todos::of(&self.host, &self.session.0).own() {
            Ok(todos) => {
                self.send(SessionUpdate::Plan(Plan::new(todos.into_iter().map(entry).collect())))
            }
            Err(error) => self.remark(&error.to_string()),
        }
    }

    /// Any answer but one of the options denies the call.
    async fn ask(&self, approval: Approval) {
        let call = &approval.call;
        let mut content = self.running.get(&call.id).cloned().unwrap_or_default();
        if content.is_empty() {
            content.extend(approval.preview.iter().map(|preview| fenced(preview).into()));
        }
        content.push(fenced(&format!("It asks because {}.", approval.reasons.join("; "))).into());
        let fields = ToolCallUpdateFields::new()
            .title(title(call))
            .kind(kind(call))
            .content(content)
            .raw_input(call.input.clone());
        let options: Vec<_> = approval_options(&approval)
            .into_iter()
            .filter_map(|(_, choice, label)| Some((option(&choice, label)?, choice)))
            .collect();
        let request = RequestPermissionRequest::new(
            self.session.clone(),
            ToolCallUpdate::new(call.id.clone(), fields),
            options.iter().map(|(option, _)| option.clone()).collect(),
        );
        let answer = self.editor.send_request(request).block_task().await;
        if let Ok(RequestPermissionOutcome::Selected(selected)) =
            answer.map(|answer| answer.outcome)
        {
            let chosen =
                options.into_iter().find(|(option, _)| option.option_id == selected.option_id);
            approval.answer(chosen.map_or(Choice::DenyOnce, |(_, choice)| choice));
        }
    }
}

fn option(choice: &Choice, label: String) -> Option<PermissionOption> {
    let (id, kind) = match choice {
        Choice::AllowOnce => ("allow_once", PermissionOptionKind::AllowOnce),
        Choice::AllowAlways => ("allow_always", PermissionOptionKind::AllowAlways),
        Choice::DenyOnce => ("reject_once", PermissionOptionKind::RejectOnce),
        Choice::DenyAlways => ("reject_always", PermissionOptionKind::RejectAlways),
        _ => return None,
    };
    Some(PermissionOption::new(id, label, kind))
}

fn chunk(text: impl Into<String>) -> ContentChunk {
    ContentChunk::new(text.into().into())
}

fn title(call: &ToolCall) -> String {
    one_line(&format!("{} {}", call.name, describe_call(call)), 120)
}

fn kind(call: &ToolCall) -> ToolKind {
    match call.name.as_str() {
        "read_file" | "list_files" | "load_skill" => ToolKind::Read,
        "write_file" | "modify_file" | "edit_file" | "patch_file" => ToolKind::Edit,
        "grep_files" | "web_search" => ToolKind::Search,
        "run_command" | "background_tasks" => ToolKind::Execute,
        "browser" | "web_fetch" => ToolKind::Fetch,
        "task" | "todo_create" | "todo_update" | "todo_list" => ToolKind::Think,
        _ => ToolKind::Other,
    }
}
