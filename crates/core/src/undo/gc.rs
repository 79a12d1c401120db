//! `codeauto gc`: makes a workspace's snapshots smaller.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use super::snapshots::Snapshots;
use crate::base::{Error, Host};
use crate::session::Record;

const LARGE_BYTES: u64 = 1 << 30;

/// Keeps every snapshot that a session points to, but for sessions that have lain `unused` for that long.
pub fn collect_garbage(host: &Host, unused: Option<Duration>) -> Result<String, Error> {
    if !host.snapshots().exists() {
        return Ok("This workspace has no snapshots.".to_owned());
    }
    let snapshots = Snapshots::of(host)?;
    let before = size(host);
    let mut kept = BTreeSet::new();
    // A session may have been resumed here from another workspace.
    for entry in
        ignore::WalkBuilder::new(host.projects()).standard_filters(false).max_depth(Some(3)).build()
    {
        let file = entry.map_err(|error| Error::in_file(&host.projects(), error))?.into_path();
        if file.extension().is_some_and(|it| it == "jsonl") {
            kept.extend(trees_in(&file, unused).map_err(|error| Error::in_file(&file, error))?);
        }
    }
    snapshots.collect_garbage(&kept)?;
    let mut report =
        format!("The snapshots took {} MiB, and now take {} MiB.", before >> 20, size(host) >> 20);
    if unused.is_none() {
        report.push_str(
            " Every session can still undo. To give that up for old ones, pass --older-than DAYS.",
        );
    }
    Ok(report)
}

/// What to tell the user, if they have grown large.
pub(super) fn advice(host: &Host) -> Option<String> {
    let size = size(host);
    (size >= LARGE_BYTES).then(|| {
        format!(
            "This workspace's snapshots for undo take {} MiB. codeauto gc makes them smaller.",
            size >> 20
        )
    })
}

/// Without the objects that are links to those of the user's repository.
fn size(host: &Host) -> u64 {
    let walk =
        ignore::WalkBuilder::new(host.snapshots().join("objects")).standard_filters(false).build();
    let files = walk.flatten().filter_map(|entry| entry.metadata().ok());
    files
        .filter(|file| file.is_file() && !codeauto_sys::fs::is_hard_linked(file))
        .map(|file| file.len())
        .sum()
}

fn trees_in(log: &Path, unused: Option<Duration>) -> std::io::Result<Vec<String>> {
    let file = fs::File::open(log)?;
    let age = file.metadata()?.modified()?.elapsed().unwrap_or_default();
    let mut trees = Vec::new();
    if unused.is_some_and(|limit| age > limit) {
        return Ok(trees);
    }
    for line in BufReader::new(file).split(b'\n') {
        // A line that cannot be read gives no undo either.
        match serde_json::from_slice(&line?) {
            Ok(Record::Before { tree, .. } | Record::After { tree, .. }) => trees.push(tree),
            Ok(Record::Restore { files: Some(files), .. }) => {
                trees.extend([files.before, files.after])
            }
            _ => {}
        }
    }
    Ok(trees)
}
