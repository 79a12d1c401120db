"""A chat and a plan in the Windows build, which .ci/wine runs under Wine. There is no Git Bash, so the shell is cmd."""

import json
import subprocess
import tempfile
from pathlib import Path

from scratch import Scratch, calling, write

# With the folders above it, this is past the 260 characters of a classic path.
LONG_PATH = "/".join(["a-folder-with-a-long-name"] * 12) + "/深.txt"
CHECK = "@echo off\r\nfor %%t in (tests\\*.bat) do call %%t\r\n"


def on_windows(root: str) -> Scratch:
    folder = Path(root, "a b & 한")
    folder.mkdir()
    return Scratch(folder, {"CODEAUTO_HOME": f"Z:{folder}/home/.codeauto"})


def chat(scratch: Scratch) -> None:
    work = scratch.root / "work"
    scratch.commit({"notes.txt": "one\r\ntwo\r\n"})
    _, edit, command, wrote, read = scratch.results(
        [
            ("read_file", {"path": "notes.txt"}),
            ("edit_file", {"path": f"Z:{work}\\NOTES.txt", "oldText": "one\ntwo", "newText": "one\n二"}),
            ("run_command", {"command": "echo %OS%& git status --short"}),
            ("write_file", {"path": LONG_PATH, "content": "deep"}),
            ("read_file", {"path": LONG_PATH}),
        ],
        "--permission-mode=bypass",
    )
    assert (work / "notes.txt").read_bytes() == "one\r\n二\r\n".encode(), edit
    assert "Windows_NT" in command and "M notes.txt" in command, command
    assert (work / LONG_PATH).read_text() == "deep" and "deep" in read, (wrote, read)

    # To sh this only prints. To cmd, which knows no single quotes, it deletes.
    [refused] = scratch.results([("run_command", {"command": "echo 'a & del notes.txt & b'"})])
    assert refused.startswith("ERROR") and (work / "notes.txt").exists(), refused
    [outside] = scratch.results([("write_file", {"path": "..\\out.txt", "content": ""})], "--permission-mode=accept-edits")
    assert outside.startswith("ERROR") and not (scratch.root / "out.txt").exists(), outside


def plan(scratch: Scratch) -> None:
    scratch.commit({"PRD.md": "- [ ] Greet 世界 & co\r\n- [ ] Break it\r\n", "check.bat": CHECK, "tests/old.bat": "exit /b 0\r\n"})
    greets = [
        calling(("write_file", {"path": "greeting.txt", "content": "hello\r\n"})),
        calling(("write_file", {"path": "tests/greet.bat", "content": "if not exist greeting.txt exit 1\r\n"})),
        {"text": "Done."},
        calling(("verdict", {"met": True, "reason": "It is whole."})),
    ]
    breaks = [calling(("write_file", {"path": "tests/bad.bat", "content": "exit 1\r\n"})), *[{"text": "Done."}] * 6]
    write(scratch.root, {"script.json": json.dumps(greets + breaks)})
    run = ["autodev", "run", "--yes", "--json", "--verify=check.bat", f"--mock-script=Z:{scratch.root}/script.json"]

    refused = scratch.run(*run)
    assert refused.returncode == 2 and "WSL" in refused.stderr, refused
    scratch.variables["CODEAUTO_SANDBOX"] = "off"
    done = scratch.run(*run)
    assert done.returncode == 3, done
    items = json.loads(done.stdout)["items"]
    assert [(item["status"], item["evidence"]) for item in items] == [("done", "checked"), ("parked", None)], done
    ticked = subprocess.check_output(["git", "show", f"{items[0]['commit']}:PRD.md"], cwd=scratch.root / "work")
    assert ticked == "- [x] Greet 世界 & co\r\n- [ ] Break it\r\n".encode(), ticked
    audit = scratch.run("autodev", "audit", items[0]["commit"], "--base=main")
    assert audit.returncode == 0, audit


for check in (chat, plan):
    with tempfile.TemporaryDirectory() as root:
        check(on_windows(root))
    print(f"{check.__name__}: ok")
