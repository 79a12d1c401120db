//! What the editing tools share. Changes are collected in an [`Edit`], shown as a diff, and then
//! written, all or none.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use codeauto_sys::fs::{set_executable, write_preserving};
use similar::TextDiff;

use super::missing::nearest_names;
use super::{ToolContext, ToolError, ToolOutput};
use crate::base::text::digest;
use crate::base::{Event, FileChange};
use crate::editing::{TextFile, new_syntax_error, read_regular_file};
use crate::env::Env;
use crate::session::SeenFile;

/// The model wrote the change, so it needs no more than a reminder.
const MAX_DIFF_LINES: usize = 80;
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Changes to some files that are worked out but not yet written.
pub(super) struct Edit<'a> {
    context: &'a ToolContext,
    changes: Vec<Change>,
}

struct Change {
    /// With links resolved.
    path: PathBuf,
    /// `None` where there is no file.
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    executable: Option<bool>,
}

impl<'a> Edit<'a> {
    pub(super) fn new(context: &'a ToolContext) -> Self {
        Self { context, changes: Vec::new() }
    }

    /// The file's bytes as this edit leaves them so far, or `None` if there is no such file.
    pub(super) fn bytes(&mut self, path: &str) -> Result<Option<&[u8]>, ToolError> {
        Ok(self.change(path)?.after.as_deref())
    }

    /// Lets `rewrite` change the text of a file that exists.
    pub(super) fn rewrite(
        &mut self,
        path: &str,
        rewrite: impl FnOnce(&[u8]) -> Result<Vec<u8>, String>,
    ) -> Result<(), ToolError> {
        let context = self.context;
        let bytes = self.bytes(path)?.ok_or_else(|| {
            format!(
                "{path} does not exist. write_file creates files.{}",
                nearest_names(path, context)
            )
        })?;
        let rewritten =
            TextFile::decode(bytes).and_then(|file| file.encode(&rewrite(file.text())?));
        let rewritten =
            rewritten.map_err(|problem| format!("{path}: {problem}\nNothing was changed."))?;
        self.set(path, Some(rewritten))
    }

    /// Gives the file these bytes, or with `None` deletes it.
    pub(super) fn set(&mut self, path: &str, bytes: Option<Vec<u8>>) -> Result<(), ToolError> {
        if bytes.is_none() && self.context.env.host.absolute(path).is_symlink() {
            return Err(format!("{path} is a link. Remove or move it with a command.").into());
        }
        let mask = &self.context.env.shell.mask;
        if let Some(text) = bytes.as_deref().and_then(|bytes| mask.placeholder_in(bytes)) {
            return Err(format!(
                "\"{text}\" only stands for a secret in what you are shown, so it cannot be written to {path}. Leave those lines as they are."
            )
            .into());
        }
        self.change(path)?.after = bytes;
        Ok(())
    }

    pub(super) fn set_executable(&mut self, path: &str, executable: bool) -> Result<(), ToolError> {
        self.change(path)?.executable = Some(executable);
        Ok(())
    }

    fn change(&mut self, named: &str) -> Result<&mut Change, ToolError> {
        let path = self.context.resolve(named)?;
        if let Some(index) = self.changes.iter().position(|change| change.path == path) {
            return Ok(&mut self.changes[index]);
        }
        let before = read_regular_file(&path).map_err(|error| format!("{named}: {error}"))?;
        if before.as_ref().is_some_and(|bytes| !self.context.seen.is_current(&path, digest(bytes)))
        {
            let advice = "Read it again, then redo the change.";
            return Err(format!("{named} has changed since you last saw it. {advice}").into());
        }
        Ok(self.changes.push_mut(Change { path, after: before.clone(), before, executable: None }))
    }

    /// Shows the edit to the front end, and returns it as a unified diff.
    pub(super) fn show(&self) -> String {
        let ToolContext { env: Env { host, events, .. }, call, .. } = self.context;
        let files: Vec<_> = self.changes.iter().map(Change::as_text).collect();
        let diffs = self.changes.iter().zip(&files);
        let diff = diffs.map(|(change, text)| change.diff(text, &host.show(&text.path))).collect();
        events.emit(Event::Edit { call_id: call.id.clone(), files });
        diff
    }

    /// Writes all files or none. `verb` opens the answer, as in "Edited /path".
    pub(super) fn write(self, verb: &str) -> Result<ToolOutput, ToolError> {
        for (index, change) in self.changes.iter().enumerate() {
            if let Err(error) = change.write() {
                let state = match self.changes[..=index].iter().try_for_each(Change::undo) {
                    Ok(()) => "Nothing was changed.".to_owned(),
                    Err(error) => format!("Putting the files back failed too: {error}"),
                };
                return Err(format!("{}: {error}. {state}", change.path.display()).into());
            }
        }
        for change in &self.changes {
            let seen = &self.context.seen;
            let lines_read = (change.before.as_ref().is_some_and(|bytes| !bytes.is_empty())
                && !seen.is_whole(&change.path))
            .then_some(0);
            let file =
                change.after.as_deref().map(|bytes| SeenFile { hash: digest(bytes), lines_read });
            seen.set(&change.path, file);
        }
        let paths: Vec<_> =
            self.changes.iter().map(|change| change.path.to_string_lossy()).collect();
        let diff = self.show();
        let mut shown: String = diff.split_inclusive('\n').take(MAX_DIFF_LINES).collect();
        match diff.lines().count().saturating_sub(MAX_DIFF_LINES) {
            0 if diff.is_empty() => shown.push_str("(the content was already so)"),
            0 => {}
            more => shown.push_str(&format!("[{more} more lines of diff; all were written]")),
        }
        let ToolContext { language_servers, env, policy, seen, .. } = self.context;
        for FileChange { path, before, after } in self.changes.iter().map(Change::as_text) {
            if !seen.is_users {
                language_servers.note_edit(
                    env,
                    policy,
                    &path,
                    before.as_deref().unwrap_or_default(),
                );
            }
            if let Some(line) =
                after.and_then(|after| new_syntax_error(&path, before.as_deref(), &after))
            {
                let name = self.context.env.host.show(&path);
                shown.push_str(&format!(
                    "\n[It was written, but {name} does not seem to parse: see line {line}.]"
                ));
            }
        }
        Ok(format!("{verb} {}\n{shown}", paths.join(", ")).into())
    }
}

impl Change {
    fn write(&self) -> io::Result<()> {
        if self.before != self.after {
            put(&self.path, self.after.as_deref())?;
        }
        if let (Some(executable), Some(_)) = (self.executable, &self.after) {
            set_executable(&self.path, executable)?;
        }
        Ok(())
    }

    fn undo(&self) -> io::Result<()> {
        if fs::read(&self.path).ok() == self.before {
            Ok(())
        } else {
            put(&self.path, self.before.as_deref())
        }
    }

    fn as_text(&self) -> FileChange {
        let shown = |bytes: &Vec<u8>| {
            TextFile::decode(bytes).map_or_else(|_| "(binary)\n".to_owned(), |file| file.shown())
        };
        let (before, after) = (self.before.as_ref().map(shown), self.after.as_ref().map(shown));
        FileChange { path: self.path.clone(), before, after }
    }

    fn diff(&self, text: &FileChange, name: &str) -> String {
        let [(old_name, old), (new_name, new)] =
            [(&text.before, "a"), (&text.after, "b")].map(|(text, prefix)| match text {
                Some(text) => (format!("{prefix}/{}", name.trim_start_matches('/')), text.as_str()),
                None => ("/dev/null".to_owned(), ""),
            });
        let hunks = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_lines(old, new)
            .unified_diff()
            .to_string();
        let mode = self.executable.map_or("", |executable| {
            if executable { "new mode 100755\n" } else { "new mode 100644\n" }
        });
        if self.before == self.after && mode.is_empty() {
            String::new()
        } else {
            format!("{mode}--- {old_name}\n+++ {new_name}\n{hunks}")
        }
    }
}

fn put(path: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
    bytes.map_or_else(|| fs::remove_file(path), |bytes| write_preserving(path, bytes))
}
