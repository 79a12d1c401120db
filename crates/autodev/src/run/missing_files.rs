//! Finds the user's uncommitted files for lack of which the setup or verify fails in a workspace.
//!
//! No code of a model's runs meanwhile, and nothing that is printed is kept.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use codeauto_core::internal::{PermissionFile, is_secret};

use super::context::RunContext;
use super::workspaces::uncommitted_instructions;
use crate::check::CommandResult;
use crate::disk;
use crate::error::Result;
use crate::git::{TreeId, file_name, names};
use crate::workspace::{INCLUDE_FILE, ReadWatch, Workspace, kinds};

/// What is larger is not tried, because it would have to be copied for each try.
const MAX_SUSPECT_FILES: usize = 5_000;
const MAX_SUSPECT_BYTES: u64 = 256 << 20;
/// After this, the files that explain a failure are not narrowed down any further.
const TIME_TO_NARROW: Duration = Duration::from_secs(120);

pub(super) struct Missing {
    pub(super) paths: Vec<String>,
    /// The setup and verify get further with them. Otherwise they only open the blanks that an untrusted
    /// project gets in their place.
    pub(super) is_certain: bool,
}

/// A file or folder of the user's that the workspace lacks.
#[derive(Clone)]
struct Suspect {
    path: String,
    files: Vec<String>,
    /// The project may not see its content, so a try has blank files in its place.
    is_withheld: bool,
}

/// The higher, the further the setup and verify have got.
#[derive(PartialEq, PartialOrd)]
struct Score {
    has_passed: bool,
    has_reached_verify: bool,
    passed_tests: u64,
}

struct Trial<'a> {
    cx: &'a RunContext,
    workspace: &'a mut Workspace,
    base: &'a TreeId,
    /// The files that `.worktreeinclude` has brought already.
    listed: &'a [String],
    verify: &'a str,
}

/// `failure` is how the setup or verify has fared on `base` with only the `listed` files.
pub(super) async fn find(
    cx: &RunContext,
    workspace: &mut Workspace,
    base: &TreeId,
    listed: &[String],
    failure: &CommandResult,
) -> Result<Option<Missing>> {
    workspace.check_out_files(base)?;
    let suspects = suspects(cx, workspace)?;
    let has_models_code = cx.state().progress.head != cx.location.start_commit;
    if suspects.is_empty() || has_models_code {
        return Ok(None);
    }
    let verify = &cx.verify().unwrap_or("true".to_owned());
    let mut trial = Trial { cx, workspace, base, listed, verify };
    let (best, opened) = trial.run(&suspects).await?;
    let is_certain = best > Score::of(failure, verify);
    let paths = if is_certain { trial.narrow_down(suspects, &best).await? } else { opened };
    trial.supply(&[])?;
    Ok((!paths.is_empty()).then_some(Missing { paths, is_certain }))
}

impl Score {
    fn of(result: &CommandResult, verify: &str) -> Self {
        Self {
            has_passed: result.has_passed(),
            has_reached_verify: result.command == verify,
            passed_tests: result.tests.passed.unwrap_or(0),
        }
    }
}

impl Trial<'_> {
    /// Returns the blank files.
    fn supply(&mut self, suspects: &[Suspect]) -> Result<Vec<String>> {
        let mut copies = self.listed.to_vec();
        let mut blanks = Vec::new();
        for suspect in suspects {
            let files = if suspect.is_withheld { &mut blanks } else { &mut copies };
            files.extend_from_slice(&suspect.files);
        }
        self.cx.slot.include(&copies)?;
        self.cx.slot.include_blanks(&blanks)?;
        self.workspace.expect_other_supplies();
        self.workspace.check_out_files(self.base)?;
        Ok(blanks)
    }

    /// Also returns the withheld suspects that were opened.
    async fn run(&mut self, suspects: &[Suspect]) -> Result<(Score, Vec<String>)> {
        let mut blanks = self.supply(suspects)?;
        // Our own git reads these.
        blanks.retain(|path| ![".gitattributes", ".gitignore"].contains(&file_name(path)));
        let watch = ReadWatch::start(self.workspace.root(), blanks.clone());
        let result = self.workspace.run_in_secret(self.base, &[], self.verify).await?;
        let read = watch.files_read().unwrap_or_else(|| BTreeSet::from_iter(blanks));
        let mut opened = Vec::new();
        for suspect in suspects {
            if suspect.files.iter().any(|path| read.contains(path)) {
                opened.push(suspect.path.clone());
            }
        }
        Ok((Score::of(&result, self.verify), opened))
    }

    /// Leaves out each suspect without which the score is still the `best`.
    async fn narrow_down(&mut self, mut needed: Vec<Suspect>, best: &Score) -> Result<Vec<String>> {
        let started = Instant::now();
        let mut index = 0;
        while index < needed.len() && needed.len() > 1 && started.elapsed() < TIME_TO_NARROW {
            let mut fewer = needed.clone();
            fewer.remove(index);
            if self.run(&fewer).await?.0 >= *best {
                needed = fewer;
            } else {
                index += 1;
            }
        }
        Ok(needed.into_iter().map(|suspect| suspect.path).collect())
    }
}

fn suspects(cx: &RunContext, workspace: &Workspace) -> Result<Vec<Suspect>> {
    let origin = cx.origin();
    let host = origin.git.host();
    let is_trusted = PermissionFile::is_trusted(host)?;
    let instructions = uncommitted_instructions(cx);
    let mut suspects = Vec::new();
    let mut room = MAX_SUSPECT_BYTES;
    for path in cx.users_files.outside_git() {
        let is_ours =
            path.contains(".codeauto/") || *path == cx.plan_file.path || path == INCLUDE_FILE;
        let is_made_anew = kinds::is_cache(origin.root(), path)
            || kinds::is_environment(origin.root(), path)
            || kinds::is_bytecode(path);
        if is_ours || is_made_anew || instructions.contains(path) || workspace.has(path) {
            continue;
        }
        // A folder that cannot be read is none that verify reads.
        let files = disk::files(&origin.file(path)).unwrap_or_default();
        let size: u64 = files.iter().map(|file| file.metadata().map_or(0, |it| it.len())).sum();
        if files.len() > MAX_SUSPECT_FILES || size > room {
            continue;
        }
        room -= size;
        let is_private =
            cx.users_files.ignored.contains(path) || files.iter().any(|file| is_secret(file, host));
        let is_withheld = is_private && !is_trusted;
        // Any install opens blank packages, which shows nothing.
        if is_withheld && kinds::is_dependencies(origin.root(), path) {
            continue;
        }
        suspects.push(Suspect {
            path: path.clone(),
            files: files.iter().filter_map(|file| names::of_path(origin.root(), file)).collect(),
            is_withheld,
        });
    }
    Ok(suspects)
}
