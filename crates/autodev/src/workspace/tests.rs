//! Whatever a command has done to a workspace, a checkout makes it the tree again.

use std::path::Path;
use std::process::Command;

use codeauto_core::internal::host::Host;

use super::files::Files;
use super::slot::Slot;
use super::snapshot;
use super::supplies::Supplies;
use crate::git::{Origin, TreeId};

const PROJECT: &str = "git init -q; mkdir src; echo a > src/a; echo b > b; echo 'out/\n.env' > .gitignore
    git add .; git -c user.name=T -c user.email=t@example.invalid commit -qm start; echo secret > .env";
/// Each file and link, with its kind and its content.
const LISTING: &str = r#"for path in $(find . -name .git -prune -o ! -type d -print | sort); do
    echo $path $(ls -ld $path | cut -c1,4) $(cat $path 2>&1); done; find . -type d -empty"#;
const DAMAGE: [&str; 14] = [
    "echo x > src/a",
    "echo c > b; touch -t 200001010000 b",
    "rm -rf src",
    "rm -rf src; echo file > src",
    "rm -rf b; mkdir -p b/inner; echo x > b/inner/c",
    "rm -rf src; ln -s ../../../../../../../../work/src src",
    "chmod +x b",
    "mkdir -p out/deep; echo x > out/deep/built",
    "echo other > .env",
    "rm -f .env; ln -s b .env",
    "echo '*' > .gitignore; echo x > hidden",
    "git init -q nested; echo x > nested/file",
    "mkdir -p empty/folder",
    "rm -rf ./* .[a-z]*",
];

fn sh(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(folder).env_clear();
    let output = command.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

struct Fixture {
    files: Files,
    supplies: Supplies,
    tree: TreeId,
    origin: Origin,
    _folder: tempfile::TempDir,
}

impl Fixture {
    /// Its workspace is checked out, with a copy of `.env`.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let work = folder.path().join("work");
        std::fs::create_dir(&work).unwrap();
        sh(&work, PROJECT);
        let path = std::env::var_os("PATH").unwrap();
        let variables = [("PATH".into(), path), ("HOME".into(), folder.path().into())];
        let origin = Origin::open(&Host::new(&work, variables).unwrap()).unwrap();
        let slot = Slot::lease(&origin, None).unwrap();
        slot.include(&[".env".to_owned()]).unwrap();
        let own = slot.folder.join("coder");
        let mut fixture = Self {
            files: Files::open(&slot.repo, &own).unwrap(),
            supplies: Supplies::of(&own),
            tree: origin.git.tree_of("HEAD").unwrap(),
            origin,
            _folder: folder,
        };
        fixture.check_out();
        fixture
    }

    fn check_out(&mut self) {
        self.files.check_out(&self.tree, &self.supplies, &[]).unwrap();
    }

    fn run(&mut self, script: &str) -> String {
        self.files.expect_changes();
        sh(self.files.root(), script)
    }
}

#[test]
fn a_checkout_undoes_any_damage() {
    let mut fixture = Fixture::new();
    let clean = fixture.run(LISTING);
    let users = sh(fixture.origin.root(), LISTING);
    let mut random = fastrand::Rng::with_seed(24);
    let mut scripts = Vec::from(DAMAGE.map(str::to_owned));
    // A script that follows the link would write through it, which only a sandbox can prevent.
    let unlinked = Vec::from_iter(DAMAGE.into_iter().filter(|script| !script.contains("/work/")));
    for _ in 0..30 {
        scripts.push(random.choose_multiple(unlinked.clone(), 3).join("\n"));
    }
    for script in scripts {
        fixture.run(&script);
        if random.bool() {
            snapshot::take(&mut fixture.files, &fixture.supplies).unwrap();
        }
        fixture.check_out();
        assert_eq!(fixture.run(LISTING), clean, "{script}");
        assert_eq!(sh(fixture.origin.root(), LISTING), users, "{script}");
    }
}

#[test]
fn a_folder_that_has_left_the_tree_goes_with_its_cache() {
    for earlier_checkouts in 0..3 {
        let mut fixture = Fixture::new();
        fixture.run("mkdir src/target; touch src/target/CACHEDIR.TAG");
        for _ in 0..earlier_checkouts {
            fixture.check_out();
        }
        assert!(fixture.files.root().join("src/target/CACHEDIR.TAG").exists());
        sh(fixture.origin.root(), "git rm -qr src");
        fixture.tree = TreeId::new(fixture.origin.git.run(&["write-tree"]).unwrap());
        fixture.check_out();
        assert!(!fixture.files.root().join("src").exists(), "{earlier_checkouts}");
    }
}

#[test]
fn a_snapshot_has_what_a_commit_could_hold_and_names_the_rest() {
    for (script, changed, left_out) in [
        ("true", "", ""),
        ("echo x > src/a; rm b; echo x > new", "b new src/a", ""),
        ("mkdir out; echo x > out/built", "", "out/"),
        ("git init -q nested; echo x > nested/file", "", "nested/"),
        ("cp .env copy", "", "copy"),
        ("echo > .gitignore; echo more >> .env", ".gitignore", ""),
        ("mkdir -p node_modules/a __pycache__; touch node_modules/a/b __pycache__/c", "", ""),
        ("mkdir target; touch target/CACHEDIR.TAG target/built", "", ""),
    ] {
        let mut fixture = Fixture::new();
        fixture.run(script);
        let snapshot = snapshot::take(&mut fixture.files, &fixture.supplies).unwrap();
        let git = &fixture.files.work_tree().git;
        let mut paths = git.changed_paths(&fixture.tree, &snapshot.tree).unwrap();
        paths.sort();
        assert_eq!([paths.join(" "), snapshot.left_out.join(" ")], [changed, left_out], "{script}");
    }
}
