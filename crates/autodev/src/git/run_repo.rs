//! The repository that a run owns. Trees go in, and commits come out.
//!
//! Only the controller writes to it. [`RunRepo::keep`] and [`RunRepo::publish`] are the only ways in
//! which its work reaches the user's repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use codeauto_sys::lock;
use codeauto_sys::process::exchange;

use super::ids::{CommitId, Revision, TreeId};
use super::origin::Origin;
use super::repository::Git;
use super::template::{Template, path_setting};
use super::trees::scratch_commit;
use super::work_tree::WorkTree;
use crate::error::{Error, Result};

pub(crate) const KEPT_REFS: &str = "refs/autodev-kept/";
/// A key that is locked asks for its passphrase, and nobody is there to give it.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct RunRepo {
    pub(crate) git: Git,
    pub(crate) origin: Origin,
    /// For the disposable `.git` of each workspace.
    pub(crate) template: Template,
    pub(crate) signs_commits: bool,
    folder: PathBuf,
    /// The tree of each commit that has been asked for or made.
    trees: Arc<Mutex<HashMap<CommitId, TreeId>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Published {
    OnBranch,
    /// The branch was left alone, and the head waits on [`waiting_head`].
    BranchIsCheckedOut,
    BranchWasMoved {
        /// No head was waiting yet.
        is_news: bool,
    },
}

impl RunRepo {
    /// Makes the repository at `folder`, or brings the one there up to date.
    pub(crate) fn open(origin: &Origin, folder: &Path) -> Result<Self> {
        let template = Template::of(origin)?;
        // The user's store gets the large files, because the branch is not whole without them.
        let lfs = path_setting("lfs", "storage", &template.lfs_storage);
        template.write(folder, "ref: refs/heads/none", &format!("[core]\nbare = true\n{lfs}"))?;
        let signs = origin.git.try_run(&["config", "--type=bool", "commit.gpgSign"]);
        Ok(Self {
            git: origin.git.clone().with("GIT_DIR", folder),
            origin: origin.clone(),
            template: template.borrowing_from(folder),
            signs_commits: signs.is_some_and(|signs| signs == "true"),
            folder: folder.to_owned(),
            trees: Arc::default(),
        })
    }

    pub(crate) fn work_tree(&self, root: &Path, index: &Path) -> WorkTree {
        WorkTree::new(&self.git, &self.folder, root, index)
    }

    /// `tree`, with `paths` as they are in the user's checkout.
    pub(crate) fn with_users_files(&self, tree: &TreeId, paths: &[String]) -> Result<TreeId> {
        let folder = tempfile::tempdir()?;
        let git = self.work_tree(self.origin.root(), &folder.path().join("index")).git;
        git.run(&["read-tree", tree])?;
        super::trees::stage(&git, paths)
    }

    pub(crate) fn tree_of_commit(&self, commit: &CommitId) -> Result<TreeId> {
        if let Some(tree) = lock(&self.trees).get(commit) {
            return Ok(tree.clone());
        }
        let tree = self.git.tree_of(commit)?;
        lock(&self.trees).insert(commit.clone(), tree.clone());
        Ok(tree)
    }

    /// Makes a commit under the user's name, signed if theirs are. No branch has it yet.
    pub(crate) async fn commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &[u8],
    ) -> Result<CommitId> {
        let mut arguments = vec!["commit-tree", tree];
        for parent in parents {
            arguments.extend(["-p", parent]);
        }
        let commit = match self.signs_commits {
            true => self.sign(&arguments, message).await?,
            false => CommitId::new(self.git.run_on(&arguments, message)?),
        };
        lock(&self.trees).insert(commit.clone(), tree.clone());
        Ok(commit)
    }

    async fn sign(&self, arguments: &[&str], message: &[u8]) -> Result<CommitId> {
        let command = self.git.command(&[arguments, &["-S"]].concat());
        let problem = match exchange(command, message, SIGNING_TIMEOUT).await {
            Ok(output) if output.status.success() => {
                return Ok(CommitId::new(String::from_utf8_lossy(&output.stdout).trim()));
            }
            Ok(output) => String::from_utf8_lossy(&output.stderr).trim_end().to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Error::Refused(format!(
            "commit signing does not work unattended. Unlock the key in an agent, or run git config commit.gpgSign false here.\n{problem}"
        )))
    }

    /// Keeps the change `from` one tree `to` another on a ref in the user's repository. `head` is the
    /// run's last commit.
    pub(crate) fn keep(
        &self,
        branch: &str,
        head: &CommitId,
        [from, to]: [&TreeId; 2],
        message: &str,
    ) -> Result<Revision> {
        let mut parent = head.clone();
        if self.tree_of_commit(head)? != *from {
            parent =
                scratch_commit(&self.git, from, Some(head), "What the next commit was made on")?;
        }
        let commit = scratch_commit(&self.git, to, Some(&parent), message)?;
        self.send(&commit, head)?;
        let name = format!("{}{commit:.10}", kept_refs_of(branch));
        self.origin.git.run(&["update-ref", &name, &commit])?;
        Ok(Revision::new(name))
    }

    /// Removes the ref of a kept change. A commit that is named by its hash has none.
    pub(crate) fn discard(&self, change: &Revision) -> Result<()> {
        if change.starts_with(KEPT_REFS) {
            self.origin.git.run(&["update-ref", "-d", change])?;
        }
        Ok(())
    }

    /// The commit of a kept change, and the trees before and after it. `None` if its ref is gone.
    pub(crate) fn find(&self, change: &Revision) -> Option<(CommitId, [TreeId; 2])> {
        let commit = self.origin.git.resolve(&format!("{change}^{{commit}}"))?;
        let trees = [TreeId::new(format!("{commit}^")), commit.tree()];
        Some((commit, trees))
    }

    /// Gives the user's repository the objects that `commit` has beyond `known`.
    pub(crate) fn send(&self, commit: &CommitId, known: &CommitId) -> Result<()> {
        let range = format!("{commit}\n^{known}\n");
        let packing = ["pack-objects", "--revs", "--local", "--stdout", "--quiet", "--window=0"];
        let unpacking = self.origin.git.command(&["unpack-objects", "-q"]);
        self.git.pipe(&packing, range.as_bytes(), unpacking)
    }

    /// Fast-forwards the branch to `head`, which has been sent. `last` is where we left it, and `None`
    /// before it is made.
    ///
    /// A branch that the user has moved is theirs. One that they have checked out cannot move either,
    /// because their files would stay behind, and their next commit would take the new work back.
    pub(crate) fn publish(
        &self,
        branch: &str,
        last: Option<&CommitId>,
        head: &CommitId,
    ) -> Result<Published> {
        let users = &self.origin.git;
        let full_name = format!("refs/heads/{branch}");
        let waiting = waiting_head(branch);
        let format = "--format=%(refname) %(objectname) %(worktreepath)";
        let mut tip = None;
        let mut is_checked_out = false;
        let mut is_waiting = false;
        for line in users.run(&["for-each-ref", format, &full_name, &waiting])?.lines() {
            let mut fields = line.splitn(3, ' ');
            if fields.next() == Some(&full_name) {
                tip = fields.next().map(CommitId::new);
                is_checked_out = fields.next().is_some_and(|checkout| !checkout.is_empty());
            } else {
                is_waiting = true;
            }
        }
        let is_where_we_left_it = match (&tip, last) {
            (Some(tip), Some(last)) if tip == last => true,
            // The user may have caught up with a head that was waiting.
            (Some(tip), Some(last)) => users.is_ancestor(last, tip) && users.is_ancestor(tip, head),
            (Some(tip), None) => users.is_ancestor(tip, head),
            (None, last) => last.is_none(),
        };
        let published = if tip.as_ref() == Some(head) {
            Published::OnBranch
        } else if !is_where_we_left_it {
            Published::BranchWasMoved { is_news: !is_waiting }
        } else if is_checked_out {
            Published::BranchIsCheckedOut
        } else {
            self.move_branch(branch, head)?
        };
        if published != Published::OnBranch {
            users.run(&["update-ref", &waiting, head])?;
        } else if is_waiting {
            users.run(&["update-ref", "-d", &waiting])?;
        }
        Ok(published)
    }

    /// Unlike `update-ref`, `git branch` also refuses a branch that is being rebased or bisected.
    fn move_branch(&self, branch: &str, head: &CommitId) -> Result<Published> {
        match self.origin.git.run(&["branch", "--force", "--no-track", branch, head]) {
            Ok(_) => Ok(Published::OnBranch),
            Err(_) if self.origin.tip_of(branch).is_some() => Ok(Published::BranchIsCheckedOut),
            Err(error) => Err(error),
        }
    }
}

/// The part of a branch's name that tells runs apart.
pub(crate) fn run_name(branch: &str) -> &str {
    branch.trim_start_matches("autodev").trim_start_matches(['/', '-'])
}

/// What the names of a run's refs begin with.
pub(crate) fn kept_refs_of(branch: &str) -> String {
    format!("{KEPT_REFS}{}/", run_name(branch))
}

/// The ref that has a run's last commit for as long as its branch cannot.
pub(crate) fn waiting_head(branch: &str) -> String {
    format!("{}head", kept_refs_of(branch))
}
