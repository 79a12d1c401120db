"""`cargo test`, `npm test` and `pytest` inside each sandbox, in a checkout and in a run's workspaces, and their results by test."""

import os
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
CONNECTION = ["HTTPS_PROXY", "SSL_CERT_FILE", "https_proxy"]
TESTS = "cargo test --offline && npm test && pytest"


def prepare(scratch: Scratch, backend: str) -> None:
    scratch.commit(FILES)
    homes = {name: os.environ.get(name, str(Path.home() / folder)) for name, folder in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")]}
    scratch.variables = homes | {"CODEAUTO_SANDBOX": backend}


def check(scratch: Scratch, backend: str) -> None:
    prepare(scratch, backend)
    [result] = scratch.results([("run_command", {"command": TESTS})], "--permission-mode=auto")
    assert not result.startswith("ERROR") and result.count("1 passed") == 2, result
    model = scratch.coder("touch new && git add new && git commit -qm new")
    # Only bubblewrap can show a workspace the user's packages, so elsewhere they come through the proxy.
    setup = "--setup=" if backend == "bubblewrap" else "--setup=cargo fetch"
    scratch.variables |= {name: os.environ[name] for name in CONNECTION if name in os.environ}
    done = scratch.run("autodev", "run", "--yes", "--worktree", setup, "--verify", TESTS, *model)
    assert done.returncode == 0 and "Sandbox:" not in done.stderr, done.stderr + done.stdout
    print(f"ok  cargo, npm and pytest under {backend}")


def check_results(scratch: Scratch, verify: str, change: str, expected: str) -> None:
    """A model that runs `change` gets no tick, and is told `expected`."""
    prepare(scratch, "auto")
    model = scratch.coder(change)
    done = scratch.run("autodev", "run", "--yes", "--max-iterations=1", "--verify", verify, *model)
    assert done.returncode == 3 and expected in done.stdout + done.stderr, done.stderr + done.stdout
    print(f"ok  {verify}: {expected}")


for verify, change, expected in [
    ("pytest", "echo 'import test_a; del test_a.test_adds' > test_0.py; echo 'def test_b(): pass' >> test_0.py", "gone: test_a.py::test_adds"),
    ("pytest | cat", "echo 'def test_b(): assert 0' > test_b.py", "exited 0, but tests failed"),
    ("cargo test --offline", "echo '#[test] fn b() {}' > src/b.rs; printf '[lib]\\npath = \"src/b.rs\"' >> Cargo.toml", "gone: sample::adds"),
    ("npm test || true", "echo 'throw 1' > b.test.js", "exited 0, but tests failed"),
]:
    with tempfile.TemporaryDirectory() as folder:
        check_results(Scratch(Path(folder).resolve()), verify, change, expected)

for sandbox in ("bubblewrap", "landlock"):
    # Not in a temporary folder, where everything would be writable anyway.
    with tempfile.TemporaryDirectory(dir=Path.home()) as folder:
        check(Scratch(Path(folder).resolve()), sandbox)
