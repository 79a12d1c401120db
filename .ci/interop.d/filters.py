"""A run in a repository with Git LFS, and in one with git-crypt: checks see the real files, and commits hold what the filter makes."""

import os
import subprocess
import tempfile
from pathlib import Path

from scratch import Scratch

START = """git init -qb main && git config user.name T && git config user.email t@example.invalid
echo '- [ ] Add a file' > PRD.md && echo first > old.bin"""
VERIFY = "grep -qx first old.bin"
CHANGE = "cat old.bin > new.bin && echo second >> new.bin && git status --short"


def shell(scratch: Scratch, script: str) -> bytes:
    variables = {"PATH": os.environ["PATH"], "HOME": str(scratch.root / "home")}
    return subprocess.run(["sh", "-ec", script], cwd=scratch.root / "work", env=variables, stdout=subprocess.PIPE, check=True).stdout


def check(scratch: Scratch, name: str, setup: str, stored_start: bytes) -> None:
    shell(scratch, f"{START}\n{setup}\ngit add . && git commit -qm start")
    model = scratch.coder(CHANGE)
    done = scratch.run("autodev", "run", "--yes", "--verify", VERIFY, *model)
    assert done.returncode == 0, done.stderr + done.stdout
    assert shell(scratch, "git cat-file blob HEAD:new.bin").startswith(stored_start)
    assert shell(scratch, "git status --porcelain") == b""
    # The branch has to be whole without the run's own repository.
    restored = shell(scratch, "rm -r ~/.codeauto/worktrees new.bin; git checkout -q .; cat new.bin")
    assert restored == b"first\nsecond\n", restored
    print(f"ok  {name}")


for name, setup, stored_start in [
    ("Git LFS", "git lfs install --local && git lfs track '*.bin'", b"version https://git-lfs"),
    ("git-crypt", "git-crypt init && echo '*.bin filter=git-crypt diff=git-crypt' > .gitattributes", b"\0GITCRYPT"),
]:
    with tempfile.TemporaryDirectory() as folder:
        check(Scratch(Path(folder).resolve()), name, setup, stored_start)
