use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use codeauto_sys::lock;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::WalkState;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::missing::existing;
use super::walk::walk;
use super::{Tool, ToolContext, ToolError, ToolOutput};
use crate::base::text::{clip, count};
use crate::permissions::Effect;

const MAX_LINES: usize = 300;
const MAX_LINE_CHARS: usize = 300;
const MAX_CONTEXT_LINES: usize = 20;
/// A file with a longer line counts as unreadable.
const MAX_BUFFER_BYTES: usize = 64 << 20;

pub(super) struct GrepFiles;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// Literal text, unless regex is true.
    pattern: String,
    /// A folder or a file. Default: the workspace.
    #[serde(default)]
    path: String,
    #[serde(default)]
    regex: bool,
    #[serde(default, alias = "ignoreCase", alias = "-i")]
    ignore_case: bool,
    /// Only files that match: *.py, *.{ts,tsx}, !*.md
    #[serde(alias = "include")]
    glob: Option<String>,
    /// Lines to show around each match, up to 20.
    #[serde(default)]
    context: usize,
}

impl Tool for GrepFiles {
    type Args = Args;

    fn name(&self) -> &str {
        "grep_files"
    }

    fn description(&self) -> &str {
        "Search the contents of files, leaving out what git ignores. Gives PATH:LINE: TEXT."
    }

    fn effects(&self, args: &Args) -> Vec<Effect> {
        vec![Effect::Read(args.path.clone().into())]
    }

    async fn run(&self, args: Args, context: &ToolContext) -> Result<ToolOutput, ToolError> {
        let work = move |context: &ToolContext, cancel: &CancellationToken| {
            Ok(report(&args, &search(&args, context, cancel)?, context.page_size).into())
        };
        context.in_thread(work).await
    }
}

#[derive(Default)]
struct Findings {
    /// The lines to show for the first files by name, so that the result never depends on timing.
    files: BTreeMap<String, Vec<String>>,
    matches: usize,
    /// Files with matches that are secret, or that a rule denies.
    withheld: usize,
    unreadable: usize,
}

fn search(
    args: &Args,
    context: &ToolContext,
    cancel: &CancellationToken,
) -> Result<Findings, ToolError> {
    let matcher = matcher(args)?;
    let root = existing(&args.path, context)?;
    let around = args.context.min(MAX_CONTEXT_LINES);
    let (findings, unreadable) = (Mutex::new(Findings::default()), AtomicUsize::new(0));
    walk(&root, args.glob.as_deref())?.build_parallel().run(|| {
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_BUFFER_BYTES))
            .before_context(around)
            .after_context(around)
            .build();
        let (matcher, findings, unreadable) = (&matcher, &findings, &unreadable);
        Box::new(move |entry| {
            let mut hits = Hits::default();
            match entry {
                Ok(entry) if !entry.file_type().is_some_and(|kind| kind.is_file()) => {}
                Ok(entry) if searcher.search_path(matcher, entry.path(), &mut hits).is_ok() => {
                    match hits.matches {
                        0 => {}
                        // A file that the call names has been through the gate.
                        _ if entry.depth() > 0 && !context.policy.may_show(entry.path()) => {
                            lock(findings).withheld += 1
                        }
                        _ => lock(findings).add(context.env.host.show(entry.path()), hits),
                    }
                }
                _ => drop(unreadable.fetch_add(1, Ordering::Relaxed)),
            }
            if cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
        })
    });
    Ok(Findings { unreadable: unreadable.into_inner(), ..std::mem::take(&mut *lock(&findings)) })
}

fn matcher(args: &Args) -> Result<RegexMatcher, ToolError> {
    if args.pattern.is_empty() {
        return Err("The pattern is empty.".into());
    }
    let mut builder = RegexMatcherBuilder::new();
    builder
        .fixed_strings(!args.regex)
        .case_insensitive(args.ignore_case)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'));
    Ok(builder.build(&args.pattern).map_err(|error| format!("Invalid pattern: {error}"))?)
}

impl Findings {
    fn add(&mut self, path: String, hits: Hits) {
        self.matches += hits.matches;
        self.files.insert(path, hits.lines);
        if self.files.len() > MAX_LINES {
            self.files.pop_last();
        }
    }
}

fn report(args: &Args, findings: &Findings, size: usize) -> String {
    let mut lines = findings
        .files
        .iter()
        .flat_map(|(path, lines)| lines.iter().map(move |line| format!("{path}{line}\n")));
    let mut text = String::new();
    let mut shown = 0;
    while shown < MAX_LINES
        && text.len() < size
        && let Some(line) = lines.next()
    {
        text.push_str(&line);
        shown += 1;
    }
    if lines.next().is_some() || findings.matches > shown {
        text.push_str(&format!(
            "[Cut: {} lines match in all. For the rest, narrow pattern, path or glob.]\n",
            findings.matches
        ));
    }
    if findings.matches == 0 {
        let looks_like_regex =
            !args.regex && args.pattern.contains(['|', '\\', '*', '^', '$', '[', '+']);
        text.push_str(if looks_like_regex {
            "(no matches for this literal text; for a regex, set regex to true)\n"
        } else {
            "(no matches)\n"
        });
    }
    if findings.withheld > 0 {
        let files = count(findings.withheld, "secret or denied file");
        text.push_str(&format!("[Not shown: matches in {files}.]\n"));
    }
    if findings.unreadable > 0 {
        text.push_str(&format!("[{} could not be read.]\n", count(findings.unreadable, "path")));
    }
    text
}

/// One file's lines, each as `:NUMBER: TEXT` for a match or `-NUMBER- TEXT` for context.
#[derive(Default)]
struct Hits {
    lines: Vec<String>,
    matches: usize,
}

impl Hits {
    fn add(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> io::Result<bool> {
        if self.lines.len() <= MAX_LINES {
            let line = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE_CHARS * 5)]);
            let line = clip(line.trim_end(), MAX_LINE_CHARS);
            self.lines.push(format!("{mark}{}{mark} {line}", number.unwrap_or(0)));
        }
        Ok(true)
    }
}

impl Sink for Hits {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.matches += 1;
        self.add(':', found.line_number(), found.bytes())
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.add('-', context.line_number(), context.bytes())
    }
}
