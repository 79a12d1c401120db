"""Writes the linker script that puts the functions of a short chat side by side. Needs valgrind and nm.

CARGO_PROFILE_RELEASE_STRIP=false cargo build --release
python3 benches/start_order.py target/release/codeauto > crates/cli/start-order.ld
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / ".ci/interop.d"))
from agents import set_up
from peers import Conversation, serve

# These parts of a name differ from one build to the next.
HASH = re.compile(r"(?<=17h)[0-9a-f]{16}E.*|Cs[0-9A-Za-z]+_")
MAX_PATTERN_CHARS = 160
HEAD = """\
/* Written by benches/start_order.py. Linux maps a program 64 KiB at a time, so one whose first functions
   lie together starts sooner and takes less memory. A name that no longer exists does no harm. */
SECTIONS { .text.start : {"""
TAIL = """\
*(.text.unlikely.*)
} } INSERT BEFORE .text;"""


def functions_called(program: Path) -> set[str]:
    """In a chat that reads a file and runs a command. Those of the C library are among them."""
    with tempfile.TemporaryDirectory() as root:
        home = Path(root, "home")
        project = Path(root, "project")
        profile = Path(root, "profile")
        project.mkdir()
        (project / "AGENTS.md").write_text("Be brief.\n")
        conversation = Conversation([("read_file", {"path": "AGENTS.md"}), ("run_command", {"command": "echo done"})])
        with serve(conversation, "run_command") as server:
            variables, files = set_up("codeauto", f"http://127.0.0.1:{server.server_port}")
            variables |= {"PATH": os.environ["PATH"], "HOME": str(home)}
            for path, text in files.items():
                (home / path).parent.mkdir(parents=True, exist_ok=True)
                (home / path).write_text(text)
            subprocess.run(["git", "init", "-q"], cwd=project, env=variables, check=True)
            callgrind = ["valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no", f"--callgrind-out-file={profile}"]
            command = [*callgrind, str(program), "--permission-mode=bypass", "-p", "Go."]
            subprocess.run(command, cwd=project, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=300, check=True)
            server.shutdown()
        # After a ' comes the depth of a recursion.
        return set(re.findall(r"^fn=([^'\n]+)", profile.read_text(), re.MULTILINE))


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    listing = subprocess.run(["nm", "--defined-only", "--just-symbols", program], capture_output=True, text=True, check=True)
    names = functions_called(program) & set(listing.stdout.split())
    if not names:
        sys.exit(f"{program} has no symbols. Build it with CARGO_PROFILE_RELEASE_STRIP=false.")
    patterns = {HASH.sub("*", name)[:MAX_PATTERN_CHARS].rstrip("*") for name in names}
    print(HEAD)
    for pattern in sorted(patterns):
        print(f"*(.text.{pattern}*)")
    print(TAIL)


if __name__ == "__main__":
    main()
