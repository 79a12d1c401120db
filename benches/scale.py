"""Times codeauto on large inputs, and on a tenth of each. Needs git, ripgrep, strace and GNU time.

cargo build --release && python3 benches/scale.py target/release/codeauto [MEASURE[=SIZE]...]

With no measure it runs all. A measure with no size runs at each of its usual sizes.
"""

import json
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path
from statistics import mean, median

from harness import Json, Project, Run, call, say, scratch_project

REPEATS = 11
ROUNDS = 5
SHORT_PLAN = 2
LONG_PLAN = 22
WRITING_CALLS = "write,writev,pwrite64,pwritev,pwritev2,sendto,sendmsg,sendfile,copy_file_range,splice"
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


def bare_git(project: Project) -> float:
    """What it costs to commit a change like an item's."""
    seconds = []
    for number in range(REPEATS):
        project.write(f"new/bare-{number}.txt", prose(50))
        project.write("PRD.md", (project.workspace / "PRD.md").read_text() + "\n")
        started = time.perf_counter()
        project.sh("git add -A && git commit -qm bare")
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def last_items(project: Project, files: int, items: int) -> str:
    """From one item's first request to the next one's, with `true` for verify."""
    project.write("PRD.md", checklist(items))
    settled_repository(project, files)
    project.script = call_once(write_something)
    run = project.run("autodev", "run", "--yes", "--verify=true", f"--max-iterations={items}")
    ours = median([later - earlier for earlier, later in pairwise(run.requests[::2])][-REPEATS:])
    after_reply, bare = median(gaps(run)[1::2][-REPEATS:]), bare_git(project)
    return f"{ms(ours)} an item, {ours / bare:.1f} times bare git's {ms(bare)}; from the last reply {ms(after_reply)}, {after_reply / bare:.1f} times; {peak([run])}"


def autodev(project: Project, files: int) -> str:
    return last_items(project, files, 1 + REPEATS)


def long_run(project: Project, items: int) -> str:
    return last_items(project, 10_000, items)


def night(project: Project, items: int, verify: str = "true", under: tuple[str, ...] = (), work: Callable[[], Json] = write_something) -> Run:
    """A whole run of the plan, in which each item makes one call."""
    project.script = call_once(work)
    run = project.run("autodev", "run", "--yes", f"--verify={verify}", f"--max-iterations={items}", under=under)
    ticks = (project.workspace / "PRD.md").read_text().count("- [x]")
    if ticks != items:
        sys.exit(f"The checkout has {ticks} ticks of {items}.")
    return run


def plan_next_night(project: Project, items: int) -> None:
    """The user merges the last run's branch, and commits a new plan."""
    project.sh("git switch -qC main")
    project.write("PRD.md", "".join(f"- [ ] Item {chance.getrandbits(32)}\n" for _ in range(items)))
    project.sh("git add -A; git commit -qm plan")


def item_cost(project: Project, files: int) -> str:
    """What one more item adds to the whole command: the difference of a long run and a short one, with workspaces kept."""
    project.write("PRD.md", checklist(1))
    settled_repository(project, files)
    night(project, 1)
    costs, bare_costs = [], []
    for _ in range(ROUNDS):
        plan_next_night(project, SHORT_PLAN)
        short = night(project, SHORT_PLAN)
        plan_next_night(project, LONG_PLAN)
        long = night(project, LONG_PLAN)
        costs.append((long.seconds - short.seconds) / (LONG_PLAN - SHORT_PLAN))
        bare_costs.append(bare_git(project))
    ours = median(costs)
    bare = median(bare_costs)
    return f"{ms(ours)} for one more item ({ms(min(costs))} to {ms(max(costs))}), {ours / bare:.2f} times bare git's {ms(bare)}"


def seconds_to_first_check(project: Project) -> float:
    """Verify itself notes the time."""
    stamps = project.home / "stamps"
    stamps.write_text("")
    started = time.time()
    night(project, 1, verify=f"date +%s.%N >> {stamps}")
    return float(stamps.read_text().split()[0]) - started


def second_night(project: Project, files: int) -> str:
    """From the launch to the start of verify. Each day the user merges the branch, and changes one file in 100."""
    project.write("PRD.md", checklist(1))
    settled_repository(project, files)
    sources = sorted(project.workspace.glob("src/**/*.txt"))
    first = seconds_to_first_check(project)
    later = []
    for _ in range(ROUNDS):
        for source in chance.sample(sources, files // 100):
            project.write(source, prose(430))
        plan_next_night(project, 1)
        later.append(seconds_to_first_check(project))
    return f"{ms(later[0])} to the first check; nights 2 to {1 + ROUNDS} take {ms(min(later))} to {ms(max(later))}, the first {ms(first)}"


@dataclass
class Written:
    """In bytes."""

    to_files: int = 0
    # These are mostly the requests to the model, and the input of git.
    to_pipes_and_sockets: int = 0

    def total(self) -> int:
        return self.to_files + self.to_pipes_and_sockets


def written_by_run(project: Project, items: int, work: Callable[[], Json]) -> Written:
    """Adds up what the writing system calls of codeauto's own threads return. What git and verify write is left out.

    `wchar` in /proc/PID/io cannot tell this, because it takes in each child that has ended.
    """
    project.write("PRD.md", checklist(items))
    project.commit_all()
    follow_threads = ("--follow-forks", "--output-separately", "--detach-on=execve")
    show_writes = (f"--trace={WRITING_CALLS}", "--decode-fds=path", "--string-limit=0")
    night(project, items, under=("strace", "-qq", *follow_threads, *show_writes, f"--output={project.home}/trace"), work=work)
    written = Written()
    for trace in project.home.glob("trace.*"):
        for target, count in re.findall(r"^\w+\(\d+<(.*?)>.* = (\d+)$", trace.read_text(), re.MULTILINE):
            if target.startswith("/"):
                written.to_files += int(count)
            else:
                written.to_pipes_and_sockets += int(count)
    return written


def growth(few: int, many: int) -> str:
    return f"{few:,} and {many:,} bytes, {many / few:.1f} times"


def change_something() -> Json:
    return call("run_command", command=f"echo {prose(50)} > notes.txt")


def compare_bytes(project: Project, items: int, work: Callable[[], Json]) -> str:
    """Each project starts with only its plan, since the fixed cost of many files would hide the growth."""
    few = written_by_run(project, items, work)
    with scratch_project() as other:
        many = written_by_run(other, 10 * items, work)
    in_all = growth(few.total(), many.total())
    to_files = growth(few.to_files, many.to_files)
    return f"{items} and {10 * items} items write {in_all}; to files alone {to_files}"


def bytes_written(project: Project, items: int) -> str:
    """Each item changes the same file, so only the run grows."""
    return compare_bytes(project, items, change_something)


def bytes_with_new_files(project: Project, items: int) -> str:
    """Each item adds a file, so the project grows too."""
    return compare_bytes(project, items, write_something)


def cache(project: Project, items: int) -> str:
    """The mean share of an item's first request that repeats the previous item's, in whole blocks and in bytes."""
    titles = "".join(f"- [ ] {prose(8)}\n  {prose(25)}\n" for _ in range(items))
    project.write("PRD.md", f"# Plan\n\n{prose(300)}\n\n{titles}")
    project.commit_all()
    bodies: list[Json] = []
    project.script = lambda messages: say(prose(20)) if messages[-1]["role"] == "tool" else write_something()
    project.listener = bodies.append
    project.run("autodev", "run", "--yes", "--verify=true")
    firsts = [json.dumps([body["tools"], body["messages"]]) for body in bodies if len(body["messages"]) == 2]
    by_block, by_byte = [], []
    for earlier, later in pairwise(firsts):
        common = len(commonprefix([earlier, later]))
        marks = [later.index('{"role": "user"'), later.index("</system-reminder>", later.index('{"role": "user"'))]
        by_block.append(max([mark for mark in marks if mark <= common], default=0) / len(later))
        by_byte.append(common / len(later))
    return f"{mean(by_block):.0%} up to a cache mark, {mean(by_byte):.0%} as a prefix"


def plan(project: Project, items: int) -> str:
    project.write("PRD.md", "".join(f"- [ ] {prose(8)}\n  {prose(25)}\n" for _ in range(items)))
    project.commit_all()
    run = project.run("autodev", "plan", "--verify=true", exit_code=0 if items <= 5_000 else 2)
    return f"{ms(run.seconds)}, {peak([run])}"


def one_item(project: Project, *flags: str, exit_code: int = 0) -> str:
    project.write("PRD.md", checklist(1))
    project.commit_all()
    run = project.run("autodev", "run", "--yes", "--no-docs", *flags, exit_code=exit_code)
    return f"{ms(run.seconds)} for a run of one item, {peak([run])}"


def report(project: Project, tests: int) -> str:
    cases = "".join(f'<testcase classname="suite" name="test_{number}"/>\n' for number in range(tests))
    project.write(project.home / "report.xml", f"<testsuite>{cases}</testsuite>")
    project.write(".gitignore", "report.xml\n")
    project.script = call_once(write_something)
    return one_item(project, "--verify=cp ~/report.xml .", "--test-report=report.xml", exit_code=0 if tests <= 200_000 else 2)


def diff(project: Project, lines: int) -> str:
    """The item adds so many lines of Python, with a test. A reviewer would refuse so many."""
    project.write(project.home / "big.py", "".join(f"value_{number} = {number} + 1\n" for number in range(lines)))
    project.script = call_once(lambda: call("run_command", command="cp ~/big.py .; echo 'def test_a(): assert 1' > test_a.py"))
    return one_item(project, "--verify=test -f big.py || test ! -f test_a.py", "--no-review")


def transcript(project: Project, megabytes: int) -> str:
    """An outside coder prints so much, in one line."""
    return one_item(project, "--verify=true", f"--coder=cmd:touch a; head -c {megabytes}000000 /dev/zero | tr -c a a", "--no-review")


def alone_and_in_parallel(project: Project, items: int, workers: int, reply_seconds: float, *checks: str) -> str:
    """Each item has two replies."""

    def slowly(messages: list[Json]) -> Json:
        time.sleep(reply_seconds)
        return call_once(write_something)(messages)

    project.write("PRD.md", checklist(items))
    project.commit_all()
    project.script = slowly
    seconds = []
    for at_once in (1, workers):
        project.sh("git switch -q main")
        flags = ["--yes", *checks, "--mode=reset", f"--parallel={at_once}"]
        seconds.append(project.run("autodev", "run", *flags).seconds)
    return f"{seconds[0]:.1f} s alone, {seconds[1]:.1f} s with {workers} workers: {seconds[0] / seconds[1]:.2f} times faster"


def parallel(project: Project, items: int) -> str:
    return alone_and_in_parallel(project, items, items // 3, 2, "--verify=true")


def parallel_with_tests(project: Project, items: int) -> str:
    project.write("test_a.py", "import unittest\n\nclass A(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(1 + 1, 2)\n")
    project.write(".gitignore", "__pycache__\n")
    return alone_and_in_parallel(project, items, 4, 1.5, "--verify=python3 -m unittest", "--no-prove")


MEASURES: dict[Callable[[Project, int], str], tuple[int, ...]] = {
    grep: (5_000, 50_000),
    sessions: (500, 5_000),
    resume: (10, 100),
    memories: (1_000, 10_000),
    checkpoint: (1_000, 10_000),
    autodev: (1_000, 10_000, 100_000),
    long_run: (500,),
    item_cost: (10_000,),
    second_night: (10_000,),
    bytes_written: (20,),
    bytes_with_new_files: (20,),
    parallel: (12, 48),
    parallel_with_tests: (8,),
    cache: (12, 60),
    # The last size of each of these is past a limit.
    plan: (500, 5_000, 50_000),
    report: (20_000, 200_000, 2_000_000),
    diff: (10_000, 100_000, 1_000_000),
    transcript: (1, 10, 1_000),
}


def main() -> None:
    by_name = {measure.__name__: measure for measure in MEASURES}
    chosen = []
    for argument in sys.argv[2:] or by_name:
        name, _, given_size = argument.partition("=")
        if name not in by_name:
            sys.exit(f"There is no measure {name}. There are: {', '.join(by_name)}.")
        sizes = (int(given_size),) if given_size else MEASURES[by_name[name]]
        chosen += [(name, size) for size in sizes]
    for name, size in chosen:
        with scratch_project() as project:
            print(f"{name} {size}: {by_name[name](project, size)}", flush=True)


if __name__ == "__main__":
    main()
