//! A file of JSON lines that one process appends to.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use codeauto_sys::fs::{Lock, append_private};

use super::Record;

pub(super) struct Log {
    path: PathBuf,
    file: Option<(File, Lock)>,
    /// What is still to be written. It waits here while the disk is full.
    backlog: Vec<u8>,
    is_failing: bool,
}

impl Log {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, file: None, backlog: Vec::new(), is_failing: false }
    }

    /// Opens an existing log, or returns `None` if another process is writing it.
    pub(super) fn reopen(path: &Path) -> io::Result<Option<Self>> {
        let Some(lock) = Lock::try_acquire(path)? else { return Ok(None) };
        let mut file = append_private(path)?;
        let mut last = [b'\n'];
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        // A torn last line must not swallow the next record.
        let backlog = if last == *b"\n" { Vec::new() } else { b"\n".to_vec() };
        Ok(Some(Self { file: Some((file, lock)), backlog, ..Self::new(path.to_owned()) }))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_failing(&self) -> bool {
        self.is_failing
    }

    pub(super) fn queue(&mut self, record: &Record) {
        // Only a path that is not UTF-8 cannot be serialised. Such a file counts as unread after a resume.
        if let Ok(line) = serde_json::to_vec(record) {
            self.backlog.extend(line);
            self.backlog.push(b'\n');
        }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        let result = self.write_backlog();
        self.is_failing = result.is_err();
        result
    }

    fn write_backlog(&mut self) -> io::Result<()> {
        let (file, _) = match &mut self.file {
            Some(open) => open,
            closed => {
                let lock = Lock::try_acquire(&self.path)?
                    .ok_or_else(|| io::Error::other("another process is writing it"))?;
                closed.insert((append_private(&self.path)?, lock))
            }
        };
        while !self.backlog.is_empty() {
            match file.write(&self.backlog)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => drop(self.backlog.drain(..written)),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use codeauto_llm::Block;
    use codeauto_testkit::fuzz;

    use super::super::{Conversation, java};
    use super::*;

    const LOG: &str = include_str!(
        "../../../cli/tests/fixtures/home-v1/projects/demo-000000000000/sessions/f1f1f1f1.jsonl"
    );

    fn read(path: &Path) -> Vec<Record> {
        crate::base::json_lines::read(path).unwrap().filter_map(Result::unwrap).collect()
    }

    #[test]
    fn a_log_cut_at_any_byte_keeps_its_whole_lines_and_goes_on() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let all: Vec<Record> =
            LOG.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let next = Record::user("继续");
        for length in 0..LOG.len() {
            std::fs::write(&path, &LOG.as_bytes()[..length]).unwrap();
            let mut log = Log::reopen(&path).unwrap().unwrap();
            log.queue(&next);
            log.flush().unwrap();

            let whole = LOG.match_indices('\n').filter(|(end, _)| *end <= length).count();
            let records = read(&path);
            assert_eq!(records, [&all[..whole], std::slice::from_ref(&next)].concat(), "{length}");
            let messages = Conversation::replay(records).messages;
            assert_eq!(messages.last().unwrap().blocks.last(), Some(&Block::text("继续")));
        }
    }

    #[test]
    fn fuzz_logs() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fuzz(
            &[
                LOG,
                include_str!(
                    "../../../cli/tests/fixtures/java-home/projects/home-dev-demo/dbaab42c.jsonl"
                ),
            ],
            |text| {
                std::fs::write(&file, text).unwrap();
                for records in [read(file.path()), java::read(file.path()).unwrap().records] {
                    let conversation = Conversation::replay(records);
                    conversation.size();
                    conversation.spend.to_string();
                    assert!(
                        conversation.messages.windows(2).all(|pair| pair[0].role != pair[1].role)
                    );
                }
            },
        );
    }
}
