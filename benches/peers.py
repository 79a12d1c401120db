"""Times codeauto beside other agents, all against one scripted model. Needs Linux, root and GNU time.

npm install --prefix DIR @anthropic-ai/claude-code @openai/codex opencode-ai @mariozechner/pi-coding-agent
python3 benches/peers.py target/release/codeauto DIR [AGENT...]

Each run has an empty home and a fresh git project, in a network namespace that has only loopback.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parent.parent / ".ci/interop.d"))
from agents import (
    MODEL,
    Json,
    as_stream,
    leave_the_network,
    messages,
    responses,
    set_up,
    shell_arguments,
)

RUNS = 5
STEPS = 200
PROMPT = "Do as the script says."


@dataclass
class Agent:
    # Below `node_modules`. It is the native program where there is one, so that no launcher is counted.
    program: str
    flags: list[str]
    shell_tool: str
    # The tool that reads a file, and its argument.
    read_tool: tuple[str, str] | None


AGENTS = {
    "codeauto": Agent("", ["--permission-mode=bypass", "--max-steps=1000", "-p"], "run_command", ("read_file", "path")),
    "codex": Agent("@openai/codex-linux-*/vendor/*/bin/codex", ["exec", "--dangerously-bypass-approvals-and-sandbox"], "exec_command", None),
    "claude": Agent("@anthropic-ai/claude-code-linux-*/claude", ["--allowedTools=Bash,Read", "--permission-mode=dontAsk", "-p"], "Bash", ("Read", "file_path")),
    "opencode": Agent("opencode-linux-*/bin/opencode", ["run", "--title=Bench"], "bash", ("read", "filePath")),
    "pi": Agent(".bin/pi", ["--provider", "local", "--model", MODEL, "-p"], "bash", ("read", "path")),
}


@dataclass
class Conversation:
    """The calls that the model is to make, and what happened. Times are those of `perf_counter`."""

    calls: list[tuple[str, Json]]
    arrivals: list[float] = field(default_factory=list)
    replies: list[float] = field(default_factory=list)
    first_request: bytes = b""
    last_request: bytes = b""
    started: float = 0
    peak_mib: float = 0

    def step_ms(self) -> float:
        return 1000 * median(arrival - reply for reply, arrival in zip(self.replies, self.arrivals[1:]))


def serve(conversation: Conversation, shell_tool: str) -> ThreadingHTTPServer:
    class Model(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            step = len(conversation.arrivals)
            # Some agents ask for a title or the like on the side, without their tools.
            is_step = f'"{shell_tool}"'.encode() in body
            if is_step:
                conversation.arrivals.append(time.perf_counter())
                conversation.first_request = conversation.first_request or body
                conversation.last_request = body
            tool, arguments = conversation.calls[step] if is_step and step < len(conversation.calls) else ("", None)
            reply = as_stream((responses if "responses" in self.path else messages)(tool, arguments)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            if is_step:
                conversation.replies.append(time.perf_counter())
            self.wfile.write(reply)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    return server


def converse(name: str, kind: str) -> Conversation:
    """`kind` is "reply", "shell" or "read"."""
    agent = AGENTS[name]
    program = min(Path(sys.argv[2]).resolve().glob(f"node_modules/{agent.program}")) if agent.program else Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as root:
        home, project, peak = Path(root, "home"), Path(root, "project"), Path(root, "peak")
        project.mkdir()
        conversation = Conversation([])
        for step in range(STEPS):
            if kind == "shell":
                conversation.calls.append((agent.shell_tool, shell_arguments(agent.shell_tool, f"echo step-$(({step}+0))-done")))
            elif kind == "read" and agent.read_tool:
                file = project / f"{step}.txt"
                file.write_text(f"step-{step}-done\n" * 10)
                conversation.calls.append((agent.read_tool[0], {agent.read_tool[1]: str(file)}))
        with serve(conversation, agent.shell_tool) as server:
            variables, files = set_up(name, f"http://127.0.0.1:{server.server_port}")
            variables |= {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
            for path, text in (files | {".gitconfig": "[user]\nname=Bench\nemail=bench@example.invalid\n"}).items():
                (home / path).parent.mkdir(parents=True, exist_ok=True)
                (home / path).write_text(text)
            subprocess.run("git init -q; git add -A; git commit -q --allow-empty -m start", shell=True, cwd=project, env=variables, check=True)
            command: list[str | Path] = ["time", "-o", peak, "-f", "%M", program, *agent.flags, PROMPT]
            conversation.started = time.perf_counter()
            ended = subprocess.run(command, cwd=project, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=600, check=False)
            server.shutdown()
        has_all_results = all(f"step-{step}-done".encode() in conversation.last_request for step in range(len(conversation.calls)))
        if ended.returncode != 0 or not conversation.arrivals or not has_all_results:
            sys.exit(f"{name} did not do all of {kind}:\n{ended.stderr.decode()[-2000:]}")
        conversation.peak_mib = int(peak.read_text()) / 1024
        return conversation


def main() -> None:
    leave_the_network()
    for name in sys.argv[3:] or AGENTS:
        replies = [converse(name, "reply") for _ in range(RUNS)]
        figures = {
            "start ms": 1000 * median(run.arrivals[0] - run.started for run in replies),
            "peak MiB": median(run.peak_mib for run in replies),
            "request bytes": len(replies[0].first_request),
            "tools": len(json.loads(replies[0].first_request)["tools"]),
        }
        for kind in ["shell", "read"] if AGENTS[name].read_tool else ["shell"]:
            figures[f"{kind} step ms"] = converse(name, kind).step_ms()
        print(f"{name}:", ", ".join(f"{label} {round(figure, 2)}" for label, figure in figures.items()), flush=True)


if __name__ == "__main__":
    main()
