"""Measures what the seal adds to a command and to an install. docs/performance.md has the method.

python3 benches/seal.py target/release/codeauto [FOLDER_WITH_PACKAGE_LOCK]
"""

import os
import statistics
import subprocess
import sys
import time
from itertools import pairwise

from harness import Json, Project, call, program, scratch_project

COMMANDS = 100
INSTALLS = 5
GIT_CONFIG = "[user]\nname=Bench\nemail=bench@example.invalid\n"


def autodev(project: Project, sandbox: str, *arguments: str) -> None:
    certificates = {name: os.environ[name] for name in ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"] if name in os.environ}
    variables = project.environment | certificates | {"CODEAUTO_SANDBOX": sandbox, "CODEAUTO_SANDBOX_WRITABLE": ""}
    command = [str(program()), "autodev", *arguments]
    subprocess.run(command, cwd=project.workspace, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def command_ms(sandbox: str) -> float:
    """The median time from one request to the next, while the model runs a command that does next to nothing."""

    def script(messages: list[Json]) -> Json:
        count = sum(message["role"] == "tool" for message in messages)
        return call("run_command", command=f"touch file{count}") if count < COMMANDS else {"content": "Done."}

    with scratch_project() as project:
        project.script = script
        project.write(project.home / ".gitconfig", GIT_CONFIG)
        project.write("PRD.md", "- [ ] Add files\n")
        project.sh("git init -q && git add . && git commit -qm start")
        autodev(project, sandbox, "run", "--yes")
        return 1000 * statistics.median(later - earlier for earlier, later in pairwise(project.arrivals))


def install_seconds(sandbox: str, folder: str) -> float:
    """The time of a whole `check`, whose setup is `npm ci` with an empty cache."""
    with scratch_project() as project:
        project.write(project.home / ".gitconfig", GIT_CONFIG)
        project.write("PRD.md", "- [ ] Add files\n")
        project.sh(f"cp '{folder}'/package.json '{folder}'/package-lock.json . && git init -q && git add . && git commit -qm start")
        started = time.perf_counter()
        autodev(project, sandbox, "check", "--setup=npm ci --no-audit", "--verify=test -d node_modules")
        return time.perf_counter() - started


def main() -> None:
    print(f"A command: {command_ms('off'):.1f} ms without the seal, and {command_ms('auto'):.1f} ms with it")
    for folder in sys.argv[2:]:
        pairs = [[install_seconds(sandbox, folder) for sandbox in ("off", "auto")] for _ in range(INSTALLS)]
        without, sealed = (statistics.median(times) for times in zip(*pairs, strict=True))
        print(f"An install: {without:.2f} s without the seal, and {sealed:.2f} s with it")


if __name__ == "__main__":
    main()
