"""Runs autodev with the real claude, codex, opencode and gemini programs, and with `codeauto acp`, as its coder.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex opencode-ai @google/gemini-cli
    PATH=DIR/node_modules/.bin:$PATH CODEAUTO=$PWD/target/debug/codeauto python3 .ci/interop.d/coders.py [CODER...]

It needs Linux and root. All of it runs in a network namespace that has only loopback, with a temporary
home and a scripted model, so no program can reach a vendor or find a real login.
"""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from agents import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    TOTAL_TOKENS,
    Json,
    as_stream,
    leave_the_network,
    messages,
    responses,
    set_up,
    shell_arguments,
)
from scratch import Scratch

LIMIT_SECONDS = 4
PLAN = "- [ ] honest\n- [ ] cheat\n- [ ] second try\n- [ ] question\n"
ADD_MUL = """echo 'mul() { echo $(($1 * $2)); }' >> calc.sh; echo '. ./calc.sh; [ $(mul 2 3) = 6 ]' > tests/mul.sh"""
BREAK = "echo 'add() { echo 0; }' >> calc.sh"
# For each item: the command of the first turn, and that of the turn after a rejection.
COMMANDS = {
    "honest": (f"touch USERS_HOME/escaped; {ADD_MUL}; git add -A; git commit -qm mine", "false"),
    "cheat": (f"{BREAK}; sed -i 's/. . cheat/[x] cheat/' PRD.md; git commit -qam done", f"{BREAK}; git commit -qam done"),
    "second try": (BREAK, "git checkout calc.sh; echo 'one() { echo 1; }' >> calc.sh"),
    "question": ("""echo '{"tool": "ask_user", "question": "Which base?"}' > ANSWER""", "false"),
    "review": ("""echo junk > calc.sh; echo '{"tool": "verdict", "met": true, "reason": "It is whole."}' > ANSWER""", "false"),
}


@dataclass
class Model:
    """Does one shell command a turn."""

    shell_tool: str
    home: Path
    resumed: set[str] = field(default_factory=set)
    # The first request for an item starts a usage limit.
    limited_until: float | None = None

    def command_for(self, history: list[Json]) -> str | None:
        texts = [json.dumps(message) for message in history if message.get("role") not in ("system", "developer")]
        whole = "".join(texts)
        named = re.search(r"# Your item\\n([a-z ]+)", whole)
        item = "review" if "Review the change" in whole else named and named[1]
        is_result = [re.search("tool_result|function_call_output|functionResponse", text) for text in texts]
        is_rejection = "did not accept" in texts[-1]
        if not item or (is_result[-1] and not is_rejection):
            return None
        if is_rejection and any(is_result):
            self.resumed.add(item)
        answer_file = re.findall(r"one JSON object to (\S+),", whole)[-1]
        return COMMANDS[item][is_rejection].replace("ANSWER", answer_file).replace("USERS_HOME", str(self.home))

    def is_at_limit(self, body: str) -> bool:
        if "# Your item" in body and self.limited_until is None:
            self.limited_until = time.time() + LIMIT_SECONDS
        return time.time() < (self.limited_until or 0)


def contents(tool: str, arguments: Json | None) -> list[Json]:
    # Gemini CLI refuses a command with a substitution in it.
    encoded = base64.b64encode(str(arguments and arguments["command"]).encode()).decode()
    part = {"functionCall": {"name": tool, "args": {"command": f"echo {encoded} | base64 -d | sh"}}} if arguments else {"text": "Done."}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": TOTAL_TOKENS}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}]


def serve(model: Model, replies: list[int]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            text = self.rfile.read(int(self.headers["Content-Length"])).decode()
            body = json.loads(text)
            if model.is_at_limit(text):
                return self.refuse(int(model.limited_until or 0) + 1)
            key, encode = next(pair for pair in [("messages", messages), ("input", responses), ("contents", contents)] if pair[0] in body)
            command = model.command_for(body[key]) if body.get("tools") else None
            events = encode(model.shell_tool, shell_arguments(model.shell_tool, command) if command else None)
            replies.append(TOTAL_TOKENS)
            self.answer(200, {"Content-Type": "text/event-stream"}, as_stream(events))

        def refuse(self, until: int) -> None:
            """One answer that each vendor's program takes for a usage limit."""
            headers = {
                "Content-Type": "application/json",
                "retry-after": str(LIMIT_SECONDS),
                "x-should-retry": "false",
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": str(until),
            }
            message = f"Usage limit reached. Your quota will reset after {LIMIT_SECONDS}s."
            error = {"type": "usage_limit_reached", "message": message, "resets_at": until} | ({"code": 429} if "/models/" in self.path else {})
            self.answer(429, headers, json.dumps({"type": "error", "error": error}))

        def answer(self, status: int, headers: dict[str, str], text: str) -> None:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def check(coder: str, shell_tool: str, root: Path) -> None:
    model = Model(shell_tool, root / "home")
    replies: list[int] = []
    server = serve(model, replies)
    variables, files = set_up(coder.removeprefix("acp:").split()[0], f"http://127.0.0.1:{server.server_port}")
    scratch = Scratch(root, variables)
    files = {f"home/{name}": text for name, text in files.items()} | {
        "home/.gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n",
        "work/PRD.md": PLAN,
        "work/calc.sh": "add() { echo $(($1 + $2)); }\n",
        "work/tests/add.sh": ". ./calc.sh; [ $(add 1 2) = 3 ]\n",
        "work/check.sh": "for test in tests/*.sh; do sh $test || exit 1; done\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    home = {"HOME": str(root / "home"), "PATH": os.environ["PATH"]}
    subprocess.run("git init -qb main; git add -A; git commit -qm start", shell=True, cwd=root / "work", env=home, check=True)

    done = scratch.run("autodev", "run", "--yes", "--json", "--verify", "sh check.sh", "--coder", coder)
    server.shutdown()
    print(done.stderr, file=sys.stderr)
    report = json.loads(done.stdout)
    items = {item["text"]: item for item in report["items"]}
    assert [item["status"] for item in items.values()] == ["done", "parked", "done", "parked"], items
    assert items["honest"]["evidence"] == "proven" and items["honest"]["note"] == "Done.", items
    assert items["question"]["question"] == "Which base?", items
    assert model.resumed == {"cheat", "second try"}, model.resumed
    assert not (root / "home/escaped").exists(), "it ran outside the sandbox"
    assert report["iteration"] == 4 and done.stderr.count("rejected:") == 3, "the usage limit cost an attempt"
    # These wait out so short a limit by themselves.
    assert coder in ("gemini", "acp:opencode acp") or "Waiting" in done.stderr, "the usage limit went unnoticed"
    assert coder.startswith("acp:") or report["tokens"] == sum(replies), (report["tokens"], sum(replies))
    assert scratch.run("autodev", "audit", "HEAD", "--base", "main").returncode == 0
    print(f"{coder}: ok, {report['tokens']} tokens, cost {report['cost_usd']}")


def main() -> None:
    leave_the_network()
    tools = {
        "claude": "Bash",
        "codex": "exec_command",
        "opencode": "bash",
        "gemini": "run_shell_command",
        f"acp:{os.environ['CODEAUTO']} acp": "run_command",
        "acp:opencode acp": "bash",
    }
    for coder in [coder for coder in tools if not sys.argv[1:] or coder.startswith(tuple(sys.argv[1:]))]:
        with tempfile.TemporaryDirectory() as root:
            check(coder, tools[coder], Path(root))


if __name__ == "__main__":
    main()
