"""`cargo test`, `npm test` and `pytest` inside each sandbox, in a checkout and in a worktree."""

import os
import subprocess
import tempfile
from pathlib import Path

from scratch import Scratch

FILES = {
    ".gitignore": "target\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "sample"\nedition = "2021"\n[dependencies]\nfastrand = "2"\n[workspace]\n',
    "src/lib.rs": "#[test]\nfn adds() { assert!(fastrand::u8(..1) == 0); }\n",
    "package.json": '{"scripts": {"test": "node --test"}}',
    "a.test.js": "require('node:test')('adds', () => {})\n",
    "test_a.py": "def test_adds(tmp_path):\n    (tmp_path / 'a').write_text('x')\n",
    "PRD.md": "- [ ] Add a file\n",
}
TESTS = "cargo test --offline && npm test && pytest"


def check(scratch: Scratch, backend: str) -> None:
    work = scratch.root / "work"
    for name, text in FILES.items():
        (work / name).parent.mkdir(exist_ok=True)
        (work / name).write_text(text)
    setup = "git init -q && git config user.name T && git config user.email t@example.invalid && git add . && git commit -qm start"
    subprocess.run(setup, shell=True, cwd=work, check=True)
    homes = {name: os.environ.get(name, str(Path.home() / folder)) for name, folder in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]}
    scratch.variables = homes | {"CODEAUTO_SANDBOX": backend}

    [result] = scratch.results([("run_command", {"command": TESTS})], "--permission-mode=auto")
    assert not result.startswith("ERROR") and result.count("1 passed") == 2, result
    model = scratch.script([("run_command", {"command": "touch new && git add new && git commit -qm new"})])
    done = scratch.run("autodev", "run", "--yes", "--worktree", "--verify", TESTS, *model)
    assert done.returncode == 0 and "Sandbox:" not in done.stderr, done.stderr + done.stdout
    print(f"ok  cargo, npm and pytest under {backend}")


for sandbox in ("bubblewrap", "landlock"):
    # Not in a temporary folder, where everything would be writable anyway.
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        check(Scratch(Path(folder).resolve()), sandbox)
