"""Runs codeauto in a scratch folder, with a scripted model and none of the real environment."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

Json = dict[str, object]
Call = tuple[str, Json]


@dataclass
class Scratch:
    root: Path
    variables: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("home", "work"):
            (self.root / name).mkdir()

    def run(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        variables = {"PATH": os.environ["PATH"], "HOME": str(self.root / "home"), "CODEAUTO_BASE_URL": "http://127.0.0.1:9"}
        command = [os.environ["CODEAUTO"], *arguments]
        return subprocess.run(
            command, cwd=self.root / "work", env=variables | self.variables, input=stdin, text=True, capture_output=True, timeout=600, check=False
        )

    def script(self, calls: list[Call]) -> list[str]:
        """The flags that make the model do `calls`, one a reply."""
        replies: list[Json] = [{"calls": [{"name": name, "input": arguments}]} for name, arguments in calls]
        path = self.root / "script.json"
        path.write_text(json.dumps([*replies, {"text": "done"}, {"text": "still done"}]))
        return ["--mock-script", str(path)]

    def results(self, calls: list[Call], *flags: str) -> list[str]:
        """What the model got for each call. An error begins with "ERROR"."""
        done = self.run("-p", "go", "--output-format=stream-json", *self.script(calls), *flags)
        assert done.returncode == 0, done.stderr
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        results = [line["message"]["content"][0] for line in lines if line["type"] == "user"]
        return [("ERROR " if result["is_error"] else "") + result["content"] for result in results]
