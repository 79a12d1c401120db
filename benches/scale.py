"""Times codeauto on large inputs, and on a tenth of each. Needs git, ripgrep and GNU time.

cargo build --release && python3 benches/scale.py target/release/codeauto [MEASURE...]
"""

import json
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median

from harness import Json, Project, Run, call, say, scratch_project

REPEATS = 11
chance = random.Random(1)
WORDS = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 9))) for _ in range(5_000)]


def prose(words: int) -> str:
    return " ".join(chance.choices(WORDS, k=words))


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"


def peak(runs: list[Run]) -> str:
    return f"{max(run.peak_mib for run in runs):.0f} MiB"


def gaps(run: Run) -> list[float]:
    return [later - earlier for earlier, later in pairwise(run.requests)]


def add_sources(project: Project, files: int) -> None:
    """Files of 3 kB, 25 to a folder. One in 500 has a needle."""
    for number in range(files):
        lines = [prose(9) for _ in range(48)] + ["NEEDLE"] * (number % 500 == 0)
        project.write(f"src/{number // 1000}/{number // 25}/{number}.txt", "\n".join(lines))


def call_once(make_call: Callable[[], Json]) -> Callable[[list[Json]], Json]:
    return lambda messages: say("Done.") if messages[-1]["role"] == "tool" else make_call()


def first_session(project: Project) -> Path:
    project.run("-p", prose(12))
    return next(project.home.rglob("*.jsonl"))


def grep(project: Project, files: int) -> str:
    add_sources(project, files)
    project.script = call_once(lambda: call("grep_files", pattern="NEEDLE"))
    runs, ripgreps = [], []
    for _ in range(REPEATS):
        runs.append(project.run("-p", "Find it"))
        started = time.perf_counter()
        subprocess.run(["rg", "-nF", "NEEDLE", "."], cwd=project.workspace, capture_output=True, check=True)
        ripgreps.append(time.perf_counter() - started)
    ours, theirs = median(gaps(run)[0] for run in runs), median(ripgreps)
    return f"{ms(ours)}, {ours / theirs:.2f} times ripgrep, {peak(runs)}"


def sessions(project: Project, count: int) -> str:
    log = first_session(project)
    for number in range(1, count):
        log.with_stem(f"{number:08x}").write_text(log.read_text())
    runs = [project.run(typed="/sessions\n") for _ in range(REPEATS)]
    return f"{ms(median(run.seconds for run in runs))}, {peak(runs)}"


def resume(project: Project, megabytes: int) -> str:
    """Turns that each read 10 kB, with a compaction after every 50."""
    log = first_session(project)
    project.write("notes.txt", "\n".join(prose(9) for _ in range(160)))
    project.script = call_once(lambda: call("read_file", path="notes.txt"))
    start = len(log.read_text())
    project.run("--resume", "-p", prose(12))
    turn = log.read_text()[start:]
    compaction = json.dumps({"type": "compaction", "summary": prose(300), "kept": 0})
    with log.open("a") as file:
        for number in range(megabytes * 1_000_000 // len(turn)):
            file.write(re.sub(r"call_(?!id)", f"call_{number}", turn) + (compaction + "\n") * (number % 50 == 49))
    project.script = lambda _: say("Done.")
    runs = [project.run("--resume", "-p", "Go on") for _ in range(REPEATS)]
    return f"{ms(median(run.requests[0] for run in runs))} to the first request, {peak(runs)}"


def memories(project: Project, count: int) -> str:
    request = prose(12)
    without = median(project.run("-p", request).requests[0] for _ in range(REPEATS))
    for number in range(count):
        fields = f"type: project\ntitle: {prose(5)}\nproject: {project.workspace}\ntags: {prose(1)}"
        text = f"---\n{fields}\nupdatedAt: 2026-01-01T00:00:00Z\nversion: 1\n---\n\n{prose(40)}\n"
        project.write(project.home / f".codeauto/memory/{number}.md", text)
    runs = [project.run("-p", request) for _ in range(1 + REPEATS)]
    first, *later = (run.requests[0] - without for run in runs)
    return f"{ms(median(later))} more to the first request, the first time {ms(first)}, {peak(runs)}"


def write_something() -> Json:
    return call("write_file", path=f"new/{chance.getrandbits(64)}.txt", content=prose(50))


def settled_repository(project: Project, files: int) -> None:
    add_sources(project, files)
    # Git reads a file again and again while it is as new as the index.
    time.sleep(1.1)
    project.commit_all()


def checkpoint(project: Project, files: int) -> str:
    """From the reply that writes a file to the next request."""
    settled_repository(project, files)
    project.script = call_once(write_something)
    runs = [project.run("-p", "Write", "--permission-mode=accept-edits") for _ in range(1 + REPEATS)]
    first, *later = (gaps(run)[0] for run in runs)
    return f"{ms(median(later))}, the first in a workspace {ms(first)}, {peak(runs)}"


def checklist(items: int) -> str:
    return "".join(f"- [ ] Item {number}\n" for number in range(items))


def autodev(project: Project, files: int) -> str:
    """From the last request for one item to the first for the next, with `true` for verify."""
    project.write("PRD.md", checklist(1 + REPEATS))
    settled_repository(project, files)
    project.script = call_once(write_something)
    run = project.run("autodev", "run", "--yes", "--verify=true")
    return f"{ms(median(gaps(run)[1::2]))} an item, {peak([run])}"


def parallel(project: Project, items: int) -> str:
    """Two replies an item, which take 2 s each."""

    def slowly(messages: list[Json]) -> Json:
        time.sleep(2)
        return call_once(write_something)(messages)

    project.write("PRD.md", checklist(items))
    project.commit_all()
    project.script = slowly
    seconds = []
    for workers in (1, 4):
        project.sh("git switch -q main")
        flags = ["--yes", "--verify=true", "--mode=reset", f"--parallel={workers}"]
        seconds.append(project.run("autodev", "run", *flags).seconds)
    return f"{seconds[0]:.1f} s alone, {seconds[1]:.1f} s with 4 workers: {seconds[0] / seconds[1]:.2f} times faster"


MEASURES: dict[Callable[[Project, int], str], tuple[int, ...]] = {
    grep: (5_000, 50_000),
    sessions: (500, 5_000),
    resume: (10, 100),
    memories: (1_000, 10_000),
    checkpoint: (1_000, 10_000),
    autodev: (1_000, 10_000),
    parallel: (12,),
}


def main() -> None:
    for measure, sizes in MEASURES.items():
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            for size in sizes:
                with scratch_project() as project:
                    print(f"{measure.__name__} {size}: {measure(project, size)}", flush=True)


if __name__ == "__main__":
    main()
