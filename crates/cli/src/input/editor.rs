//! The line editor: history, completion, and pastes that stay one draft.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_core::internal::commands::COMMANDS;
use codeauto_core::internal::host::Host;
use codeauto_sys::lock;
use crossterm::{event, terminal};
use reedline::{
    ColumnarMenu, Completer, CompletionResult, EditCommand, Emacs, KeyCode, KeyModifiers,
    MenuBuilder, Prompt, PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent,
    ReedlineMenu, Signal, Span, Suggestion, default_emacs_keybindings,
};

use super::Entry;
use crate::console;

const MENU: &str = "completions";

pub struct Editor(Arc<Mutex<Reedline>>);

impl Editor {
    pub(super) fn new(host: &Host) -> Self {
        let mut keys = default_emacs_keybindings();
        let complete = vec![ReedlineEvent::Menu(MENU.to_owned()), ReedlineEvent::MenuNext];
        keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, ReedlineEvent::UntilFound(complete));
        let new_line = ReedlineEvent::Edit(vec![EditCommand::InsertNewline]);
        keys.add_binding(KeyModifiers::ALT, KeyCode::Enter, new_line);
        let menu = Box::new(ColumnarMenu::default().with_name(MENU));
        let editor = Reedline::create()
            .use_bracketed_paste(true)
            .with_ansi_colors(host.variable("NO_COLOR").is_none())
            .with_edit_mode(Box::new(Emacs::new(keys)))
            .with_completer(Box::new(Completions { workspace: host.workspace.clone() }))
            .with_quick_completions(true)
            .with_menu(ReedlineMenu::EngineCompleter(menu))
            .with_history(Box::new(super::history::file(host)));
        Self(Arc::new(Mutex::new(editor)))
    }

    pub(super) async fn prompt(&self) -> io::Result<Entry> {
        let editor = self.0.clone();
        in_thread(move || {
            let mut editor = lock(&editor);
            // Here Ctrl+C only clears the line, so that one too many does not end the session.
            loop {
                match entry(editor.read_line(&Label("> "))?) {
                    Entry::Interrupt => {}
                    entry => {
                        if let Err(error) = editor.sync_history() {
                            console::warn(&format!("the input history cannot be saved: {error}"));
                        }
                        return Ok(entry);
                    }
                }
            }
        })
        .await
    }

    /// Keys that were typed before the question was on the screen cannot answer it. They wait at the
    /// next prompt.
    pub(super) async fn answer(&self) -> io::Result<Entry> {
        let editor = self.0.clone();
        in_thread(move || {
            terminal::enable_raw_mode()?;
            let mut typed = String::new();
            while event::poll(Duration::ZERO)? {
                if let Some(key) = event::read()?.as_key_press_event() {
                    let is_text = !key.modifiers.contains(KeyModifiers::CONTROL);
                    typed.push(key.code.as_char().filter(|_| is_text).unwrap_or(' '));
                }
            }
            if !typed.trim().is_empty() {
                lock(&editor)
                    .run_edit_commands(&[EditCommand::InsertString(typed.trim().to_owned())]);
            }
            terminal::disable_raw_mode()?;
            Ok(entry(Reedline::create().use_bracketed_paste(true).read_line(&Label("? "))?))
        })
        .await
    }
}

async fn in_thread(read: impl FnOnce() -> io::Result<Entry> + Send + 'static) -> io::Result<Entry> {
    tokio::task::spawn_blocking(read).await.map_err(io::Error::other)?
}

fn entry(signal: Signal) -> Entry {
    match signal {
        Signal::Success(line) => Entry::Line(line),
        Signal::CtrlD => Entry::End,
        _ => Entry::Interrupt,
    }
}

struct Label(&'static str);

impl Prompt for Label {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        self.0.into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("(search: {}) ", search.term).into()
    }
}

/// Completes a command at the start of the line, and a path anywhere else.
struct Completions {
    workspace: PathBuf,
}

impl Completer for Completions {
    fn complete(&mut self, line: &str, position: usize) -> CompletionResult {
        let typed = line.get(..position).unwrap_or(line);
        let word = typed.rsplit(char::is_whitespace).next().unwrap_or(typed);
        let suggest = |value: String, description: Option<&str>| Suggestion {
            append_whitespace: !value.ends_with('/'),
            value: console::harmless(&value),
            description: description.map(str::to_owned),
            span: Span::new(typed.len() - word.len(), typed.len()),
            ..Suggestion::default()
        };
        if typed == word && word.starts_with('/') {
            let commands = COMMANDS.iter().filter(|command| command.name.starts_with(word));
            let found = commands.map(|command| suggest(command.name.into(), Some(command.summary)));
            return CompletionResult::fresh(Vec::from_iter(found));
        }
        let (folder, beginning) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let entries =
            std::fs::read_dir(self.workspace.join(folder)).into_iter().flatten().flatten();
        let names = entries.map(|entry| {
            entry.file_name().to_string_lossy().into_owned()
                + if entry.path().is_dir() { "/" } else { "" }
        });
        let mut names: Vec<_> = names.filter(|name| name.starts_with(beginning)).collect();
        names.sort();
        let found = names.into_iter().map(|name| suggest(format!("{folder}{name}"), None));
        CompletionResult::fresh(Vec::from_iter(found))
    }
}
