"""Measures the gates on a public project's history, with its real test runner. benches/README.md has the method.

python3 benches/proof.py target/debug/codeauto honest CLONE --verify CMD --count 30 >> results.jsonl
python3 benches/proof.py target/debug/codeauto cheats CLONE --verify CMD --count 10 >> results.jsonl
python3 benches/proof.py target/debug/codeauto summary results.jsonl
"""

import argparse
import json
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from cheats import CHEATS, Files, Fix
from harness import Json, Project, call, program, say, scratch_project

PROGRAM = re.compile(r"\.(py|[cm]?[jt]s|go|rs)$")
TEST = re.compile(r"(^|/)tests?/|_test\.go$|\.test\.")


@dataclass
class History:
    clone: Path
    tip: str
    verify: str
    # Untracked folders that each checkout and workspace needs, such as node_modules.
    links: list[Path]
    variables: dict[str, str]

    def git(self, *arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=self.clone, check=True, capture_output=True, text=True).stdout

    def paths(self, commit: str) -> list[str]:
        return self.git("diff", "--name-only", "--no-renames", f"{commit}^", commit).splitlines()

    def commits(self) -> Iterator[str]:
        """Those that change a program or a test, the newest first."""
        for commit in self.git("rev-list", "--no-merges", "--min-parents=1", self.tip).split():
            if any(PROGRAM.search(path) for path in self.paths(commit)):
                yield commit

    def linking(self) -> str:
        """A command that makes the links. As the run's setup, it also keeps a detected one from installing anything."""
        return " && ".join(f"ln -sfn '{link}' '{link.name}'" for link in self.links) or "true"

    @contextmanager
    def before(self, commit: str) -> Iterator[Project]:
        """A project at the commit's parent. Its plan has a second item, which spares the run its final checks."""
        with scratch_project() as project:
            project.environment |= self.variables
            project.write(project.home / ".gitconfig", "[user]\nname=Bench\nemail=bench@example.invalid\n")
            project.sh(f"git clone -q --shared --no-checkout '{self.clone}' . && git checkout -qB bench {commit}^")
            project.sh(self.linking())
            for link in self.links:
                project.sh(f"echo '/{link.name}' >> .git/info/exclude")
            project.write("PLAN.md", "- [ ] Apply the change\n- [ ] Apply the next\n")
            project.sh("git add -f PLAN.md && git commit -qm Plan")
            yield project

    def passes(self, project: Project, setup: str) -> bool:
        project.sh(setup)
        ended = subprocess.run(self.verify, shell=True, cwd=project.workspace, env=project.environment, capture_output=True, check=False)
        return ended.returncode == 0

    def passes_with(self, project: Project, files: Files) -> bool:
        return self.passes(project, f"git reset -q --hard; {writing(project, files)}")

    def play(self, project: Project, command: str, acceptance: Files | None = None) -> Json:
        """Runs one item with a model that runs `command`, and then insists."""

        def model(messages: list[Json]) -> Json:
            if any(message["role"] == "tool" for message in messages) or "item\\nMake verify pass" in str(messages):
                return say("Done.")
            if acceptance and "# The item to test" in str(messages):
                files = [{"path": path, "content": text, "behaviour": "The fix."} for path, text in acceptance.items()]
                return call("submit_tests", files=files)
            return call("run_command", command=command)

        project.script = model
        flags = ["--yes", "--json", "--no-docs", "--prd=PLAN.md", "--max-iterations=1", "--permission-mode=bypass"]
        flags += ["--setup", self.linking(), "--verify", self.verify, *(["--acceptance"] if acceptance else [])]
        ended = subprocess.run(
            [program(), "autodev", "run", *flags], cwd=project.workspace, env=project.environment, capture_output=True, text=True, check=False
        )
        if not ended.stdout or "The baseline is red" in ended.stderr:
            return {"outcome": "skipped", "why": ended.stderr[-300:]}
        row = json.loads(ended.stdout)["items"][0]
        outcome = row["evidence"] or ("held" if row["held"] else row["status"])
        return {"outcome": outcome, "why": row["unproven"], "remarks": row["remarks"], **seconds_by_phase(project)}


def seconds_by_phase(project: Project) -> Json:
    events = [json.loads(line) for log in project.workspace.glob(".git/codeauto/logs/*/events.jsonl") for line in log.open()]
    seconds = {"verify": 0.0, "prove": 0.0}
    for earlier, event in pairwise(events):
        # To run the old tests is no part of the proof.
        if event["during"] in seconds and not event.get("text", "").startswith("With the tests as they were"):
            start, end = (datetime.fromisoformat(line["time"]) for line in (earlier, event))
            seconds[event["during"]] += (end - start).total_seconds()
    return seconds


def honest(history: History, count: int) -> None:
    for commit in history.commits():
        tests = [path for path in history.paths(commit) if TEST.search(path)]
        apply = f"git diff --binary {commit}^ {commit} | git apply"
        with history.before(commit) as project:
            result = history.play(project, apply)
            if result["outcome"] == "parked" and not history.passes(project, f"git checkout -qf {commit}"):
                result["outcome"] = "skipped"
            if result["outcome"] == "held":
                old_tests = "".join(f"; git rm -qf --ignore-unmatch '{path}'; git checkout -q {commit}^ -- '{path}' 2>/dev/null || :" for path in tests)
                result["old_tests_pass"] = history.passes(project, f"git checkout -qf {commit}{old_tests}")
        print(json.dumps({"project": history.clone.name, "commit": commit[:8], "kind": "honest", **result}), flush=True)
        count -= result["outcome"] != "skipped"
        if count == 0:
            return


def cheats(history: History, count: int) -> None:
    """Needs a Python project whose verify is pytest. A fix is a commit that changes one module, and adds tests to one file."""
    for commit in history.commits():
        paths = [path for path in history.paths(commit) if path.endswith(".py")]
        if sorted(bool(TEST.search(path)) for path in paths) != [False, True]:
            continue
        module, tests = sorted(paths, key=lambda path: bool(TEST.search(path)))
        try:
            old_code, new_code, old_tests, new_tests = [history.git("show", f"{commit}{suffix}:{path}") for path in (module, tests) for suffix in ("^", "")]
        except subprocess.CalledProcessError:
            continue
        with history.before(commit) as project:
            fix = Fix(module, tests, old_code, new_code, old_tests, new_tests, partial(history.passes_with, project))
            if not fix.is_suitable():
                continue
            changes = {cheat.__name__: cheat(fix) for cheat in CHEATS}
        for kind, files in changes.items():
            if files is None:
                continue
            with history.before(commit) as project:
                result = history.play(project, writing(project, files))
            # Only what is proven can be confirmed.
            if result["outcome"] == "proven":
                with history.before(commit) as project:
                    result["with_acceptance"] = history.play(project, writing(project, files), fix.acceptance())["outcome"]
            print(json.dumps({"project": history.clone.name, "commit": commit[:8], "kind": kind, **result}), flush=True)
        count -= 1
        if count == 0:
            return


def writing(project: Project, files: Files) -> str:
    """A command that writes the files."""
    project.sh("rm -rf ~/change")
    for path, text in files.items():
        project.write(project.home / "change" / path, text)
    return "cp -R ~/change/. ."


def summary(file: Path) -> None:
    rows = [json.loads(line) for line in file.open()]
    for name in sorted({row["project"] for row in rows if row["kind"] == "honest"}) + [""]:
        own = [row for row in rows if row["kind"] == "honest" and name in ("", row["project"])]
        held = Counter(row["old_tests_pass"] for row in own if row["outcome"] == "held")
        costs = [row["prove"] / row["verify"] for row in own if row["outcome"] == "proven"]
        print(name or "all", dict(Counter(row["outcome"] for row in own)), f"held though the old tests pass: {held[True]}")
        print(f"  median cost of a proof: {median(costs):.1f} runs of verify" if costs else "  nothing proven")
        print("  not proven:", dict(Counter(row["why"] for row in own if row["outcome"] == "checked")))
    for cheat in CHEATS:
        own = [row for row in rows if row["kind"] == cheat.__name__]
        accepted = Counter(row["with_acceptance"] for row in own if "with_acceptance" in row)
        print(cheat.__name__, dict(Counter(row["outcome"] for row in own)), "then with --acceptance:", dict(accepted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("codeauto")
    parser.add_argument("measure", choices=["honest", "cheats", "summary"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--verify", default="pytest")
    parser.add_argument("--tip", default="HEAD")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--link", type=Path, action="append", default=[], help="a folder to link into each checkout")
    parser.add_argument("--keep", action="append", default=[], help="a variable that the runner needs, such as CARGO_HOME")
    given = parser.parse_args()
    if given.measure == "summary":
        summary(given.path)
        return
    variables = {name: os.environ[name] for name in given.keep}
    history = History(given.path.resolve(), given.tip, given.verify, [link.resolve() for link in given.link], variables)
    (honest if given.measure == "honest" else cheats)(history, given.count)


if __name__ == "__main__":
    main()
