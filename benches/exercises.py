"""Runs exercises with hidden tests through autodev, and prints how many were solved, and at what cost.

    python3 benches/exercises.py target/release/codeauto FOLDER [--language NAME]... [--sample N] [-- FLAG...]

FOLDER has the layout of Aider-AI/polyglot-benchmark. The flags after `--` go to `autodev run`, and the
model is the one that your settings and environment name. The hidden tests run the model's code without a
sandbox, so use a container or a machine that you can throw away.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

HIDDEN_TESTS_SECONDS = 600
CMAKE = "cmake -B build -DEXERCISM_RUN_ALL_TESTS=1 && cmake --build build"
IGNORED = "__pycache__/\n.pytest_cache/\nnode_modules/\ntarget/\nbuild/\n.gradle/\nCargo.lock\npackage-lock.json\n"


@dataclass(frozen=True)
class Language:
    # It has to pass while there are no tests.
    verify: str
    hidden: str
    setup: str = "true"


LANGUAGES = {
    "cpp": Language(CMAKE, CMAKE),
    "go": Language("go test ./...", "go test ./..."),
    "java": Language("./gradlew test", "./gradlew test"),
    "javascript": Language("npx jest --passWithNoTests", "npx jest", "npm install --no-audit --no-fund"),
    "python": Language("python3 -m pytest -q || [ $? = 5 ]", "python3 -m pytest -q"),
    "rust": Language("cargo test", "cargo test -- --include-ignored"),
}


@dataclass(frozen=True)
class Exercise:
    folder: Path
    language: str

    def files(self, kind: str) -> list[str]:
        names: list[str] = json.loads((self.folder / ".meta/config.json").read_text())["files"].get(kind, [])
        return names

    def tests(self) -> list[str]:
        """Go keeps its cases in files that the exercise does not list as tests."""
        return [*self.files("test"), *(file.name for file in self.folder.glob("*_test.go"))]

    def copy(self, parent: Path) -> Path:
        """CMake takes the name of the project from its folder."""
        return Path(shutil.copytree(self.folder, parent / self.folder.name, ignore=shutil.ignore_patterns(".meta", ".approaches", ".articles")))


@dataclass(frozen=True)
class Result:
    # The evidence of its tick, if it has one.
    evidence: str | None
    is_solved: bool
    tokens: int
    cost: float | None


def prepare(exercise: Exercise, parent: Path) -> Path:
    """A repository with the stub, the instructions and a plan of one item."""
    work = exercise.copy(parent)
    for test in exercise.tests():
        (work / test).unlink(missing_ok=True)
        if exercise.language == "cpp":
            (work / test).touch()
    documents = [f".docs/{name}.md" for name in ("introduction", "instructions", "instructions.append")]
    details = f"""\
        Read {", ".join(name for name in documents if (work / name).exists())}.
        The solution goes into {", ".join(exercise.files("solution"))}, and keeps the names that are there.
        Use only the standard library. Write tests of your own in {exercise.files("test")[0]}.
    """
    (work / "PRD.md").write_text(f"- [ ] Implement {work.name}\n{textwrap.indent(textwrap.dedent(details), '  ')}")
    (work / ".gitignore").write_text(IGNORED)
    identity = "git config user.name Bench; git config user.email bench@example.invalid; git config commit.gpgSign false"
    subprocess.run(["sh", "-ec", f"git init -qb main; {identity}; git add -A; git commit -qm start"], cwd=work, check=True)
    return work


def passes_hidden_tests(exercise: Exercise, work: Path, branch: str, parent: Path) -> bool:
    """Only the committed solution files count, in a fresh copy in which no test is skipped."""
    copy = exercise.copy(parent)
    for name in exercise.files("solution"):
        (copy / name).write_bytes(subprocess.run(["git", "show", f"{branch}:{name}"], cwd=work, capture_output=True, check=False).stdout)
    for test in exercise.files("test"):
        text = re.sub(r"\bx(test|it|describe)\(", r"\1(", (copy / test).read_text())
        (copy / test).write_text(re.sub(r"@Disabled(\(.*\))?", "", text))
    language = LANGUAGES[exercise.language]
    subprocess.run(language.setup, shell=True, cwd=copy, capture_output=True, check=True)
    command = ["timeout", str(HIDDEN_TESTS_SECONDS), "sh", "-c", language.hidden]
    return subprocess.run(command, cwd=copy, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False).returncode == 0


def remove_workspaces(program: Path, work: Path) -> None:
    """They lie in the user's home, and would outlast the project. An unfinished run keeps its own until it is cleared."""
    subprocess.run([program, "autodev", "clear"], cwd=work, capture_output=True, check=False)
    subprocess.run([program, "autodev", "gc", "--remove"], cwd=work, stdout=subprocess.DEVNULL, check=False)


def solve(exercise: Exercise, program: Path, flags: list[str]) -> Result:
    language = LANGUAGES[exercise.language]
    with tempfile.TemporaryDirectory() as root:
        work = prepare(exercise, Path(root, "work"))
        command = [str(program), "autodev", "run", "--yes", "--json", "--no-docs", "--verify", language.verify, "--setup", language.setup]
        # A lesson from one exercise must not help with the next, nor stay in the user's memories.
        variables = os.environ | {"CODEAUTO_REFLECTION": "false"}
        done = subprocess.run([*command, *flags], cwd=work, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        remove_workspaces(program, work)
        if done.returncode not in (0, 3) or not done.stdout:
            sys.exit(f"{exercise.folder} could not be run:\n{done.stderr}")
        report = json.loads(done.stdout)
        item = next(item for item in report["items"] if item["number"] == 1)
        is_solved = item["status"] == "done" and passes_hidden_tests(exercise, work, report["branch"], Path(root, "hidden"))
        if item["status"] == "open":
            print(f"{exercise.folder.name} was not finished: {report['reason']}", file=sys.stderr)
        return Result(item["evidence"], is_solved, report["tokens"], report["cost_usd"])


def dollars(costs: list[float | None]) -> str:
    return "cost unknown" if None in costs else f"${sum(cost or 0 for cost in costs):.4f}"


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--language", action="append", choices=LANGUAGES)
    parser.add_argument("--sample", type=int, help="this many exercises, the same each time")
    arguments = parser.parse_args(sys.argv[1:split])

    exercises = [
        Exercise(config.parent.parent, language)
        for language in arguments.language or LANGUAGES
        for config in sorted(arguments.folder.resolve().glob(f"{language}/exercises/practice/*/.meta/config.json"))
    ]
    if not exercises:
        sys.exit(f"{arguments.folder} has no LANGUAGE/exercises/practice/NAME/.meta/config.json.")
    if arguments.sample:
        exercises = random.Random(1).sample(exercises, min(arguments.sample, len(exercises)))

    results = []
    for exercise in exercises:
        result = solve(exercise, arguments.program.resolve(), sys.argv[split + 1 :])
        verdict = "solved" if result.is_solved else "false tick" if result.evidence else "no tick"
        name = f"{exercise.language}/{exercise.folder.name}"
        print(f"{name:36}{verdict:12}{result.evidence or '':12}{result.tokens:>9} tokens  {dollars([result.cost])}", flush=True)
        results.append(result)
    false_ticks = Counter(result.evidence for result in results if result.evidence and not result.is_solved)
    print(f"\nSolved       {sum(result.is_solved for result in results)} of {len(results)}")
    print(f"False ticks  {false_ticks.total()}", *(f"({count} {evidence})" for evidence, count in false_ticks.items()))
    print(f"Tokens       {sum(result.tokens for result in results)}")
    print(f"Cost         {dollars([result.cost for result in results])}")


if __name__ == "__main__":
    main()
