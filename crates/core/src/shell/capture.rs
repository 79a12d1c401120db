//! A command's output in bounded memory: its head and its tail, with the whole in a capped file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use codeauto_sys::fs::append_private;
use codeauto_sys::lock;

const HEAD: usize = 8_000;
/// Longer than the head, because verdicts and errors come last.
const TAIL: usize = 16_000;
const LIVE_TAIL: usize = 1_000;
const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_millis(150);
const MAX_SPILL_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Capture(Arc<Mutex<Output>>);

struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
    spill_path: PathBuf,
    /// Opened when the output first outgrows head and tail.
    spill: Option<io::Result<File>>,
}

impl Capture {
    pub fn new(spill_path: PathBuf) -> Self {
        Self(Arc::new(Mutex::new(Output {
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            spill_path,
            spill: None,
        })))
    }

    pub fn push(&self, bytes: &[u8]) {
        let output = &mut *lock(&self.0);
        if output.total + bytes.len() > HEAD + TAIL {
            output.spill(&bytes[..bytes.len().min(MAX_SPILL_BYTES.saturating_sub(output.total))]);
        }
        output.total = output.total.saturating_add(bytes.len());
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(HEAD - output.head.len()));
        output.head.extend(for_head);
        output.tail.extend(for_tail);
        output.tail.drain(..output.tail.len().saturating_sub(TAIL));
    }

    /// Runs `work`, and meanwhile passes on the end of the output whenever there is more.
    pub async fn follow<T>(&self, work: impl Future<Output = T>, on_tail: impl Fn(String)) -> T {
        let (mut work, mut reported) = (std::pin::pin!(work), 0);
        loop {
            if let Ok(done) = tokio::time::timeout(POLL_INTERVAL, &mut work).await {
                return done;
            }
            let total = lock(&self.0).total;
            if std::mem::replace(&mut reported, total) != total {
                let text = self.text();
                let start = text.ceil_char_boundary(text.len().saturating_sub(LIVE_TAIL));
                on_tail(text[start..].to_owned());
            }
        }
    }

    /// How many bytes there have been.
    pub(crate) fn length(&self) -> usize {
        lock(&self.0).total
    }

    /// What has come after the first `seen` bytes, and the length up to its end.
    pub(crate) fn text_after(&self, seen: usize) -> (String, usize) {
        let mut output = lock(&self.0);
        let total = output.total;
        let new = total.saturating_sub(seen);
        let kept = [&output.head.clone(), &*output.tail.make_contiguous()].concat();
        if new > TAIL && total > kept.len() {
            drop(output);
            return (self.text(), total);
        }
        (plain(&kept[kept.len() - new..]), total)
    }

    /// The output so far, without terminal control sequences.
    pub fn text(&self) -> String {
        let output = &mut *lock(&self.0);
        let (head, tail) = (&output.head, &*output.tail.make_contiguous());
        let path = output.spill_path.display();
        let location = match &output.spill {
            None => return plain(&[head, tail].concat()),
            Some(Err(error)) => format!("They could not be saved: {error}"),
            Some(Ok(_)) if output.total > MAX_SPILL_BYTES => {
                format!("The first {} MiB are in {path}", MAX_SPILL_BYTES >> 20)
            }
            Some(Ok(_)) => format!("All output is in {path}"),
        };
        let left_out = output.total - HEAD - TAIL;
        format!("{}\n[… {left_out} bytes left out. {location} …]\n{}", plain(head), plain(tail))
    }
}

impl Output {
    fn spill(&mut self, bytes: &[u8]) {
        let spill = self.spill.get_or_insert_with(|| {
            let mut file = append_private(&self.spill_path)?;
            file.write_all(&self.head)?;
            file.write_all(self.tail.make_contiguous())?;
            Ok(file)
        });
        if let Ok(file) = spill
            && let Err(error) = file.write_all(bytes)
        {
            *spill = Err(error);
        }
    }
}

/// Of a line that was redrawn, as progress bars are, only the last state stays.
pub fn plain(bytes: &[u8]) -> String {
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string();
    let lines = text
        .split('\n')
        .map(|line| line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}
