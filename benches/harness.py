"""What the benchmarks share: a scripted model on loopback, and a scratch project. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# From the messages of a request to the delta of its reply, both as in Chat Completions.
Script = Callable[[list[Json]], Json]


def say(text: str) -> Json:
    return {"content": text}


def call(name: str, **arguments: object) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": "", "type": "function", "function": function}]}


def is_review(request: Json) -> bool:
    """A reviewer of an item can give a verdict, and cannot run commands. The scripted one passes every item."""
    names = {tool.get("function", tool)["name"] for tool in request.get("tools", [])}
    return "verdict" in names and "run_command" not in names


@dataclass
class Run:
    """Times are seconds since the launch."""

    requests: list[float]
    seconds: float
    peak_mib: float


@dataclass
class Project:
    home: Path
    workspace: Path
    script: Script = lambda _: say("Done.")
    arrivals: list[float] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    # Is told the body of each request.
    listener: Callable[[Json], object] = lambda _: None

    def write(self, path: Path | str, text: str) -> None:
        file = self.workspace / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def sh(self, script: str) -> None:
        subprocess.run(["sh", "-ec", script], cwd=self.workspace, env=self.environment, check=True)

    def commit_all(self) -> None:
        self.write(self.home / ".gitconfig", "[user]\nname=Bench\nemail=bench@example.invalid\n[gc]\nauto=0\n")
        self.sh("git init -qb main; git add -A; git commit -qm start; git gc -q")

    def run(self, *arguments: str, typed: str = "", exit_code: int = 0, under: Sequence[str] = ()) -> Run:
        """`under` is a command that starts the program, such as a tracer."""
        peak = self.home / "peak"
        self.arrivals.clear()
        started = time.perf_counter()
        # A process inherits the peak memory of its parent, so a small parent has to measure it.
        ended = subprocess.run(
            ["time", "-o", peak, "-f", "%M", *under, program(), *arguments],
            cwd=self.workspace,
            env=self.environment,
            input=typed,
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - started
        if ended.returncode != exit_code or (exit_code == 0 and "warning" in ended.stderr):
            sys.exit(f"{arguments} exited with {ended.returncode}:\n{ended.stdout}{ended.stderr}")
        return Run([at - started for at in self.arrivals], seconds, int(peak.read_text().split()[-1]) / 1024)


def program() -> Path:
    return Path(sys.argv[1]).resolve()


@contextmanager
def scratch_project() -> Iterator[Project]:
    # Sixteen workers may connect at once.
    ThreadingHTTPServer.request_queue_size = 64

    class Model(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            arrival = time.perf_counter()
            request = json.loads(body)
            if is_review(request):
                delta = call("verdict", met=True, reason="It does what the item asks.")
            else:
                project.arrivals.append(arrival)
                project.listener(request)
                delta = project.script(request["messages"])
            chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    with tempfile.TemporaryDirectory() as root, ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        project = Project(Path(root, "home"), Path(root, "work"))
        project.home.mkdir()
        project.workspace.mkdir()
        project.environment = {
            "HOME": str(project.home),
            "PATH": os.environ["PATH"],
            "TERM": "xterm-256color",
            "CODEAUTO_PROVIDER": "llama.cpp",
            "CODEAUTO_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "CODEAUTO_MODEL": "bench",
            "CODEAUTO_CONTEXT_WINDOW": "10000000",
            "CODEAUTO_REFLECTION": "false",
            # The scripted model keeps its patches there.
            "CODEAUTO_SANDBOX_WRITABLE": f"{project.home},{os.environ.get('CODEAUTO_SANDBOX_WRITABLE', '')}",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield project
        server.shutdown()
