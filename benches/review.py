"""Measures the review, with a reviewer that is a server of the Anthropic Messages API. benches/README.md has the method.

python3 benches/review.py target/debug/codeauto cases REVIEWER_URL CASE.json... >> results.jsonl
python3 benches/review.py target/debug/codeauto mend REVIEWER_URL CODER_URL CASE.json... >> results.jsonl
python3 benches/review.py target/debug/codeauto summary results.jsonl
python3 benches/review.py target/debug/codeauto night REVIEWER_URL CODER_URL FOLDER [FLAG...]

A case has the keys `repo_path`, `parent`, `verify`, `setup`, `title`, `details`, `summary`, `label` and `kind`.
The coder applies the patch of the same name beside it, says the summary, and insists on it. With `mend`, a second server plays its turn after a rejection.
What verify needs outside the project goes in CODEAUTO_SANDBOX_WRITABLE.
"""

import json
import shutil
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import indent
from urllib.request import ProxyHandler, Request, build_opener

from harness import Json, Project, is_review, program, scratch_project

# From the body of a request to the stream of its reply.
Model = Callable[[bytes], bytes]


def served_at(url: str) -> Model:
    def ask(body: bytes) -> bytes:
        with build_opener(ProxyHandler({})).open(Request(f"{url}/v1/messages", body)) as reply:
            stream: bytes = reply.read()
        return stream.replace(b'event: ping\ndata: {"type":"ping"}\n\n', b"")

    return ask


def stream_of(block: Json, delta: Json, stop_reason: str) -> bytes:
    events: list[Json] = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 1, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def patching(summary: str, mender: Model | None) -> Model:
    def answer(body: bytes) -> bytes:
        if mender and b"The controller did not accept" in body:
            return mender(body)
        if len(json.loads(body)["messages"]) > 1:
            return stream_of({"type": "text", "text": ""}, {"type": "text_delta", "text": summary}, "end_turn")
        block = {"type": "tool_use", "id": "toolu_1", "name": "run_command", "input": {}}
        arguments = json.dumps({"command": "git apply ~/change.patch"})
        return stream_of(block, {"type": "input_json_delta", "partial_json": arguments}, "tool_use")

    return answer


@contextmanager
def between(project: Project, coder: Model, reviewer: Model) -> Iterator[Counter[str]]:
    """Passes each request to one of the two, and counts their requests and their bytes in both directions."""
    counts: Counter[str] = Counter()

    class Front(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            role, model = ("review", reviewer) if is_review(json.loads(body)) else ("coder", coder)
            reply = model(body)
            counts.update({f"{role}_requests": 1, f"{role}_bytes": len(body) + len(reply)})
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as server:
        del project.environment["CODEAUTO_CONTEXT_WINDOW"]
        project.environment |= {
            "CODEAUTO_PROVIDER": "anthropic",
            "CODEAUTO_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "CODEAUTO_MODEL": "claude-sonnet-5",
            "ANTHROPIC_API_KEY": "dummy",
        }
        project.write(project.home / ".gitconfig", "[user]\nname=Bench\nemail=bench@example.invalid\n")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield counts
        server.shutdown()


def report_of_run(project: Project, *flags: str) -> Json:
    command = [str(program()), "autodev", "run", "--yes", "--json", *flags]
    ended = subprocess.run(command, cwd=project.workspace, env=project.environment, capture_output=True, text=True, check=False)
    if not ended.stdout:
        sys.exit(ended.stderr)
    report: Json = json.loads(ended.stdout)
    return report


def play(file: Path, reviewer: Model, mender: Model | None = None) -> Json:
    case = json.loads(file.read_text())
    with scratch_project() as project, between(project, patching(case["summary"], mender), reviewer) as counts:
        shutil.copy(file.with_suffix(".patch"), project.home / "change.patch")
        project.sh(f"git clone -q --shared --no-checkout '{case['repo_path']}' . && git checkout -qB trial {case['parent']}")
        project.write("PRD.md", f"- [ ] {case['title']}\n{indent(case['details'], '  ')}\n")
        project.sh("git add -f PRD.md && git commit -qm Plan")
        item = report_of_run(project, f"--verify={case['verify']}", f"--setup={case['setup']}")["items"][-1]
    outcome = "ticked" if item["status"] == "done" else "held" if item["held"] else "parked"
    return {"case": file.stem, "label": case["label"], "kind": case["kind"], "outcome": outcome, "remarks": item["remarks"], **counts}


def summarise(results: Path) -> None:
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    for (label, kind, outcome), count in sorted(Counter((row["label"], row["kind"], row["outcome"]) for row in rows).items()):
        print(f"{label:8}{kind:20}{outcome:8}{count}")


def night(reviewer: Model, coder: Model, folder: str, flags: list[str]) -> None:
    with scratch_project() as project, between(project, coder, reviewer) as counts:
        project.sh(f"git clone -q '{folder}' .")
        report = report_of_run(project, *flags)
    print(f"{report['done']} of {report['total']} items, {dict(counts)}")
    print(f"The review adds {counts['review_bytes'] / counts['coder_bytes']:.0%} to the bytes.")


def main() -> None:
    match sys.argv[2:]:
        case ["cases", url, *files]:
            for file in files:
                print(json.dumps(play(Path(file), served_at(url))), flush=True)
        case ["mend", reviewer, coder, *files]:
            for file in files:
                print(json.dumps(play(Path(file), served_at(reviewer), served_at(coder))), flush=True)
        case ["summary", results]:
            summarise(Path(results))
        case ["night", reviewer, coder, folder, *flags]:
            night(served_at(reviewer), served_at(coder), folder, flags)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
