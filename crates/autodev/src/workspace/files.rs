//! A workspace's files, and what is known of them. They are looked at only after something has run.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use codeauto_core::internal::text::digest;

use super::kinds;
use super::read_watch::ReadWatch;
use super::supplies::Supplies;
use crate::disk;
use crate::error::{Error, Result};
use crate::git::names::{self, is_at_or_below};
use crate::git::{Origin, RunRepo, Scan, Template, TreeId, WorkTree, both, trees};

pub(super) struct Files {
    work_tree: WorkTree,
    origin: Origin,
    /// What the index has.
    tree: TreeId,
    /// `None` if a command has run since the last look.
    scan: Option<Scan>,
    /// As of the last look: the untracked files that git does not ignore, and that are in no cache.
    unignored: Vec<String>,
    /// The caches and dependencies that the last checkout has left, until the next look.
    kept: Vec<PathBuf>,
    /// `None` until a tree has been searched for them. Those within others are here too.
    submodules: Option<Vec<Submodule>>,
}

/// It is checked out from the user's own, so this needs no network. One that they lack stays empty.
struct Submodule {
    path: String,
    commit: TreeId,
    work_tree: WorkTree,
    template: Template,
    is_touched: bool,
}

impl Files {
    /// `folder` is the workspace's own. A workspace that is gone or damaged is made again.
    pub(super) fn open(repo: &RunRepo, folder: &Path) -> Result<Self> {
        let root = root_in(folder, &repo.origin);
        let work_tree = repo.work_tree(&root, &folder.join("index"));
        work_tree.unlock()?;
        fs_err::create_dir_all(&root)?;
        let tree = match work_tree.stage(&[]) {
            Ok(tree) => tree,
            Err(_) => {
                disk::remove(folder)?;
                fs_err::create_dir_all(&root)?;
                work_tree.stage(&[])?
            }
        };
        Ok(Self {
            work_tree,
            origin: repo.origin.clone(),
            tree,
            scan: None,
            unignored: Vec::new(),
            kept: Vec::new(),
            submodules: None,
        })
    }

    pub(super) fn work_tree(&self) -> &WorkTree {
        &self.work_tree
    }

    pub(super) fn root(&self) -> &Path {
        self.work_tree.root()
    }

    /// The tracked files, as they were when they were last looked at.
    pub(super) fn tree(&self) -> &TreeId {
        &self.tree
    }

    /// To be called before anything else writes to the files.
    pub(super) fn expect_changes(&mut self) {
        self.scan = None;
        self.kept.clear();
    }

    /// Also stages the tracked files, so that [`tree`](Self::tree) is what they are now.
    pub(super) fn scan(&mut self) -> Result<Scan> {
        if let Some(scan) = &self.scan {
            return Ok(scan.clone());
        }
        fs_err::create_dir_all(self.root())?;
        let (mut untracked, touched) = both(|| self.untracked(), || self.work_tree.touched())?;
        if !touched.is_empty() {
            self.tree = self.work_tree.stage(&touched)?;
            // A file that has become a folder hides what is in that until it is unstaged.
            if touched.iter().any(|path| self.work_tree.file(path).is_dir()) {
                untracked = self.untracked()?;
            }
        }
        let [others, unignored] = untracked;
        self.unignored = unignored;
        let mut scan = Scan { touched, others };
        for submodule in self.submodules.iter_mut().flatten() {
            let own = submodule.scan()?;
            submodule.is_touched |= !own.touched.is_empty();
            scan.others.extend(own.others.iter().map(|path| format!("{}/{path}", submodule.path)));
        }
        self.scan = Some(scan.clone());
        Ok(scan)
    }

    /// The untracked files that git does not ignore, and that are in no cache.
    pub(super) fn unignored(&mut self) -> Result<Vec<String>> {
        self.scan()?;
        Ok(self.unignored.clone())
    }

    /// All that is not tracked, and then those of its files that are [`unignored`](Self::unignored).
    fn untracked(&self) -> Result<[Vec<String>; 2]> {
        let others = self.work_tree.others()?;
        let is_in_cache = |path: &str| {
            let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
            folders.any(|folder| self.is_installed(&others, folder))
        };
        let mut places = others.clone();
        places.retain(|place| !self.is_in_submodule(place) && !is_in_cache(place));
        let mut unignored = self.work_tree.unignored(&places)?;
        unignored.retain(|path| !is_in_cache(path));
        Ok([others, unignored])
    }

    fn is_installed(&self, untracked: &[String], folder: &str) -> bool {
        (kinds::is_cache(self.root(), folder) || kinds::is_environment(self.root(), folder))
            && untracked.iter().any(|place| is_at_or_below(folder, place))
    }

    pub(super) fn is_in_submodule(&self, path: &str) -> bool {
        self.submodules.iter().flatten().any(|submodule| is_at_or_below(path, &submodule.path))
    }

    pub(super) fn touched_submodules(&self) -> impl Iterator<Item = &String> {
        let touched = self.submodules.iter().flatten().filter(|submodule| submodule.is_touched);
        touched.map(|submodule| &submodule.path)
    }

    /// Makes these new files a part of the tree.
    pub(super) fn add(&mut self, paths: &[String]) -> Result<()> {
        let mut scan = self.scan()?;
        if paths.is_empty() {
            return Ok(());
        }
        self.tree = self.work_tree.stage(paths)?;
        self.unignored.retain(|path| !paths.contains(path));
        if paths.iter().all(|path| scan.others.contains(path)) {
            scan.others.retain(|other| !paths.contains(other));
        } else {
            scan.others.retain(|other| self.is_in_submodule(other));
            scan.others.extend(self.work_tree.others()?);
        }
        self.scan = Some(scan);
        Ok(())
    }

    /// Makes the tracked files `tree`, and leaves the others alone.
    pub(super) fn switch_to(&mut self, tree: &TreeId) -> Result<()> {
        self.scan()?;
        if self.tree != *tree {
            self.switch(tree)?;
            self.expect_changes();
        }
        Ok(())
    }

    /// Makes the files `tree` with the supplies. Of the others, only caches and `dependencies` stay.
    pub(super) fn check_out(
        &mut self,
        tree: &TreeId,
        supplies: &Supplies,
        dependencies: &[String],
    ) -> Result<()> {
        for path in self.scan()?.others {
            let is_dependency = dependencies.iter().any(|folder| is_at_or_below(&path, folder));
            if is_dependency || kinds::is_cache(self.root(), &path) {
                self.kept.push(self.work_tree.file(&path));
            } else {
                supplies.remove_all_else(self.root(), &path)?;
            }
        }
        let is_other_tree = self.tree != *tree;
        if is_other_tree {
            self.switch(tree)?;
            self.remove_orphans()?;
        }
        self.check_out_submodules(is_other_tree)?;
        supplies.lay_over(self.root())?;
        // Nothing is here that the next call would have to remove.
        self.scan = Some(Scan::default());
        self.unignored.clear();
        Ok(())
    }

    fn switch(&mut self, tree: &TreeId) -> Result<()> {
        self.work_tree.switch(&self.tree, tree)?;
        self.tree = tree.clone();
        Ok(())
    }

    /// A package that has left the tree must not stay behind as a folder with only its cache in it.
    fn remove_orphans(&self) -> Result<()> {
        let kept = &self.kept;
        for path in kept {
            for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.root()) {
                if !folder.is_dir() || !disk::entries(folder)?.iter().all(|it| kept.contains(it)) {
                    break;
                }
                disk::remove(folder)?;
            }
        }
        Ok(())
    }

    fn check_out_submodules(&mut self, is_other_tree: bool) -> Result<()> {
        let may_have_others = self.submodules.as_ref().is_none_or(|known| {
            is_other_tree && (!known.is_empty() || self.root().join(".gitmodules").exists())
        });
        if may_have_others {
            let earlier = self.submodules.take().unwrap_or_default();
            let mut found = Vec::new();
            self.find_submodules(&self.work_tree, &self.tree, "", &mut found)?;
            for submodule in &mut found {
                let is_same =
                    |it: &Submodule| it.path == submodule.path && it.commit == submodule.commit;
                submodule.is_touched = !earlier.iter().any(|it| is_same(it) && !it.is_touched);
            }
            self.submodules = Some(found);
        }
        for submodule in self.submodules.iter_mut().flatten() {
            submodule.check_out()?;
        }
        Ok(())
    }

    fn find_submodules(
        &self,
        parent: &WorkTree,
        tree: &TreeId,
        prefix: &str,
        found: &mut Vec<Submodule>,
    ) -> Result<()> {
        let git = parent.git.at(self.root());
        for entry in trees::files(&git, tree)?.into_iter().filter(trees::Entry::is_submodule) {
            let path = format!("{prefix}{}", entry.path);
            let mut host = self.origin.git.host().clone();
            host.workspace = self.origin.file(&path);
            if !host.workspace.join(".git").exists() {
                continue;
            }
            let users = Origin::open(&host)?;
            let commit = TreeId::new(entry.object);
            if users.git.tree_of(&commit).is_err() {
                return Err(Error::Refused(format!(
                    "the submodule {path} lacks its commit {commit:.7}. Run git submodule update."
                )));
            }
            let index = self.work_tree.index.with_extension(&digest(path.as_bytes())[..12]);
            let root = self.work_tree.file(&path);
            fs_err::create_dir_all(&root)?;
            let work_tree = WorkTree::new(&users.git, &users.git_folder, &root, &index);
            let mut inner = Vec::new();
            self.find_submodules(&work_tree, &commit, &format!("{path}/"), &mut inner)?;
            let template = Template::of(&users)?;
            found.push(Submodule { path, commit, work_tree, template, is_touched: true });
            found.append(&mut inner);
        }
        Ok(())
    }

    /// Gives the workspace's `.git` the index. It is a copy, because commands may write to it.
    pub(super) fn copy_index(&self) -> Result<()> {
        disk::copy(&self.work_tree.index, &self.root().join(".git/index"))
    }

    /// Watches the tracked files. The workspace's git would read those that are as new as its index, so
    /// that is made newer.
    pub(super) fn watch_reads(&self) -> Result<ReadWatch> {
        let index = fs_err::OpenOptions::new().write(true).open(self.root().join(".git/index"))?;
        index.file().set_modified(SystemTime::now() + Duration::from_secs(1))?;
        Ok(ReadWatch::start(self.root(), self.regular_files()?))
    }

    /// The tracked files that were written since the workspace's `.git` was made, also with the bytes
    /// that they had. Git misses those within the second of their checkout.
    pub(super) fn rewritten(&self) -> Result<Vec<String>> {
        let modified = |path: &str| self.work_tree.file(path).symlink_metadata()?.modified();
        let Ok(started) = modified(".git/packed-refs") else { return Ok(Vec::new()) };
        let mut paths = self.regular_files()?;
        paths.retain(|path| modified(path).is_ok_and(|time| time > started));
        Ok(paths)
    }

    /// The new files that a command has staged in the workspace's `.git`.
    pub(super) fn staged_by_commands(&mut self) -> Result<Vec<String>> {
        let index = self.root().join(".git/index");
        let has_index = index.symlink_metadata().is_ok_and(|file| file.is_file());
        if self.scan()?.others.is_empty() || !has_index {
            return Ok(Vec::new());
        }
        let git = self.work_tree.git.clone().with("GIT_INDEX_FILE", index);
        let listing =
            ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", &self.tree];
        let mut staged = git.list(&listing)?;
        staged.retain(|path| names::is_within(path));
        Ok(staged)
    }

    fn regular_files(&self) -> Result<Vec<String>> {
        let entries = trees::files(&self.work_tree.git, &self.tree)?;
        Ok(entries.into_iter().filter(trees::Entry::is_regular).map(|file| file.path).collect())
    }
}

impl Submodule {
    fn scan(&self) -> Result<Scan> {
        fs_err::create_dir_all(self.work_tree.root())?;
        self.work_tree.scan()
    }

    fn check_out(&mut self) -> Result<()> {
        let root = self.work_tree.root();
        if std::mem::take(&mut self.is_touched) {
            fs_err::create_dir_all(root)?;
            self.work_tree.unlock()?;
            self.work_tree.reset(&self.commit)?;
        }
        self.template.write_disposable(root, "autodev", &self.commit, &root.join(".git/hooks"))?;
        disk::copy(&self.work_tree.index, &root.join(".git/index"))
    }
}

/// The files lie in a folder of the project's name, because some builds go by that.
pub(super) fn root_in(folder: &Path, origin: &Origin) -> PathBuf {
    let project = origin.workspaces_folder();
    let name = names::from_bytes(project.file_name().unwrap_or_default().as_encoded_bytes());
    let name = name.rsplit_once('-').map_or("", |(name, _)| name);
    names::below(&folder.join("files"), name)
}
