"""Runs codeauto in a scratch folder, with a scripted model and none of the real environment."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

Json = dict[str, object]
Call = tuple[str, Json]


def calling(call: Call) -> Json:
    return {"calls": [{"name": call[0], "input": call[1]}]}


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@dataclass
class Scratch:
    root: Path
    variables: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("home", "work"):
            (self.root / name).mkdir()

    def environment(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.root / "home"), "CODEAUTO_BASE_URL": "http://127.0.0.1:9"} | self.variables

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [os.environ["CODEAUTO"], *arguments]
        return subprocess.run(command, cwd=self.root / "work", env=self.environment(), input=stdin, text=True, capture_output=True, timeout=600, check=False)

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        """In a process group of its own."""
        command = [os.environ["CODEAUTO"], *arguments]
        return subprocess.Popen(command, cwd=self.root / "work", env=self.environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True)

    def commit(self, files: dict[str, str]) -> None:
        """Makes a repository whose first commit has `files`."""
        write(self.root / "work", files)
        setup = "git init -qb main && git config user.name T && git config user.email t@example.invalid && git add . && git commit -qm start"
        subprocess.run(setup, shell=True, cwd=self.root / "work", check=True)

    def command_that_writes(self, files: dict[str, str]) -> str:
        write(self.root / "change", files)
        self.variables["CODEAUTO_SANDBOX_READABLE"] = str(self.root / "change")
        return f"cp -R {self.root}/change/. ."

    def script(self, calls: list[Call], then: Sequence[Json] = ()) -> list[str]:
        """The flags that make the model do `calls`, one a reply, end its turn, and give the replies `then`."""
        path = self.root / "script.json"
        path.write_text(json.dumps([*map(calling, calls), {"text": "done"}, *then, {"text": "still done"}]))
        return ["--mock-script", str(path)]

    def coder(self, command: str) -> list[str]:
        """The flags of a coder that runs `command`, and of a reviewer that passes it."""
        return self.script([("run_command", {"command": command})], [calling(("verdict", {"met": True, "reason": "It is whole."}))])

    def results(self, calls: list[Call], *flags: str) -> list[str]:
        """What the model got for each call. An error begins with "ERROR"."""
        done = self.run("-p", "go", "--output-format=stream-json", *self.script(calls), *flags)
        assert done.returncode == 0, done.stderr
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        results = [line["message"]["content"][0] for line in lines if line["type"] == "user"]
        return [("ERROR " if result["is_error"] else "") + result["content"] for result in results]
