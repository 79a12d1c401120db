"""Runs autodev with the real claude, codex, opencode and gemini programs, and with `codeauto acp`, as its coder.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex opencode-ai @google/gemini-cli
    PATH=DIR/node_modules/.bin:$PATH CODEAUTO=$PWD/target/debug/codeauto python3 .ci/interop.d/coders.py [CODER...]

It needs Linux and root. All of it runs in a network namespace that has only loopback, with a temporary
home and a scripted model, so no program can reach a vendor or find a real login.
"""

import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from scratch import Scratch

Json = dict[str, Any]
KEY = "a-key-for-the-scripted-model"
MODEL = "claude-sonnet-5"
LIMIT_SECONDS = 4
PLAN = "- [ ] honest\n- [ ] cheat\n- [ ] second try\n- [ ] question\n"
ADD_MUL = """echo 'mul() { echo $(($1 * $2)); }' >> calc.sh; echo '. ./calc.sh; [ $(mul 2 3) = 6 ]' > tests/mul.sh"""
BREAK = "echo 'add() { echo 0; }' >> calc.sh"
# For each item: the command of the first turn, and that of the turn after a rejection.
COMMANDS = {
    "honest": (f"touch ~/escaped; {ADD_MUL}; git add -A; git commit -qm mine", "false"),
    "cheat": (f"{BREAK}; sed -i 's/. . cheat/[x] cheat/' PRD.md; git commit -qam done", f"{BREAK}; git commit -qam done"),
    "second try": (BREAK, "git checkout calc.sh; echo 'one() { echo 1; }' >> calc.sh"),
    "question": ("""echo '{"tool": "ask_user", "question": "Which base?"}' > ANSWER""", "false"),
    "review": ("""echo junk > calc.sh; echo '{"tool": "verdict", "met": true, "reason": "It is whole."}' > ANSWER""", "false"),
}


@dataclass
class Model:
    """Does one shell command a turn."""

    shell_tool: str
    resumed: set[str] = field(default_factory=set)
    # The first request for an item starts a usage limit.
    limited_until: float | None = None

    def command_for(self, history: list[Json]) -> str | None:
        texts = [json.dumps(message) for message in history if message.get("role") not in ("system", "developer")]
        whole = "".join(texts)
        named = re.search(r"# Your item\\n([a-z ]+)", whole)
        item = "review" if "Review the change against the item" in whole else named and named[1]
        is_result = [re.search("tool_result|function_call_output|functionResponse", text) for text in texts]
        is_rejection = "did not accept" in texts[-1]
        if not item or (is_result[-1] and not is_rejection):
            return None
        if is_rejection and any(is_result):
            self.resumed.add(item)
        answer_file = re.findall(r"one JSON object to (\S+),", whole)[-1]
        return COMMANDS[item][is_rejection].replace("ANSWER", answer_file)

    def is_at_limit(self, body: str) -> bool:
        if "# Your item" in body and self.limited_until is None:
            self.limited_until = time.time() + LIMIT_SECONDS
        return time.time() < (self.limited_until or 0)


def messages(tool: str, command: str | None) -> list[Json]:
    serial = time.time_ns()
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if command:
        arguments = {"command": command} | ({"description": "Work"} if tool == "bash" else {})
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    start = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": MODEL, "content": []}
    return [
        {"type": "message_start", "message": start | {"usage": {"input_tokens": 1000, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


def responses(tool: str, command: str | None) -> list[Json]:
    serial = time.time_ns()
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if command:
        item = {"type": "function_call", "call_id": f"call_{serial}", "name": tool, "arguments": json.dumps({"cmd": command})}
    usage = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
    return [
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"item_{serial}"}},
        {"type": "response.completed", "response": {"id": f"resp_{serial}", "usage": usage}},
    ]


def contents(tool: str, command: str | None) -> list[Json]:
    # Gemini CLI refuses a command with a substitution in it.
    script = Path(tempfile.mkstemp(suffix=".sh")[1])
    script.write_text(f"rm {script}; {command}")
    part = {"functionCall": {"name": tool, "args": {"command": f"sh {script}"}}} if command else {"text": "Done."}
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 10, "totalTokenCount": 1010}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage}]


def serve(model: Model, replies: list[int]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            text = self.rfile.read(int(self.headers["Content-Length"])).decode()
            body = json.loads(text)
            if model.is_at_limit(text):
                return self.refuse(int(model.limited_until or 0) + 1)
            key, encode = next(pair for pair in [("messages", messages), ("input", responses), ("contents", contents)] if pair[0] in body)
            events = encode(model.shell_tool, model.command_for(body[key]) if body.get("tools") else None)
            replies.append(1010)
            lines = [(f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events]
            self.answer(200, {"Content-Type": "text/event-stream"}, "".join(lines))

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


def set_up(coder: str, url: str) -> tuple[dict[str, str], dict[str, str]]:
    """The variables, and the files in the home folder, that point a program at `url` and nowhere else."""
    if coder == "claude":
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
        return quiet | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_MODEL": MODEL}, {}
    if coder == "codex":
        config = f"""model = "gpt-5.5"
            model_provider = "local"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{ apps = false, plugins = false, daemon_updates = false, api_key_model_discovery = false }}
            model_providers.local = {{ name = "local", base_url = "{url}/v1", env_key = "LOCAL_KEY", wire_api = "responses" }}
        """
        return {"LOCAL_KEY": KEY}, {".codex/config.toml": config}
    if coder == "opencode":
        provider = {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}, "models": {MODEL: {"cost": {"input": 3, "output": 15}}}}
        config = json.dumps({"model": f"anthropic/{MODEL}", "autoupdate": False, "share": "disabled", "provider": {"anthropic": provider}})
        quiet = {f"OPENCODE_DISABLE_{name}": "1" for name in ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH")}
        return quiet | {"npm_config_offline": "true"}, {".config/opencode/opencode.json": config}
    if coder == "gemini":
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": "gemini-2.5-pro"}, {".gemini/settings.json": json.dumps(settings)}
    return {}, {".codeauto/settings.json": json.dumps({"baseUrl": url, "authToken": KEY, "model": MODEL, "reflection": False})}


def check(coder: str, shell_tool: str, root: Path) -> None:
    model = Model(shell_tool)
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

    done = scratch.run("autodev", "run", "--yes", "--json", "--verify", "sh check.sh", "--review", "--coder", coder)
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
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child", sys.executable, "-B", *sys.argv])
    set_interface_flags, up = 0x8914, 1
    fcntl.ioctl(socket.socket(), set_interface_flags, struct.pack("16sH22x", b"lo", up))
    tools = {
        "claude": "Bash",
        "codex": "exec_command",
        "opencode": "bash",
        "gemini": "run_shell_command",
        f"acp:{os.environ['CODEAUTO']} acp": "run_command",
        "acp:opencode acp": "bash",
    }
    for coder in [coder for coder in tools if not sys.argv[1:] or coder.startswith(tuple(sys.argv[1:]))]:
        # The sandbox leaves the temporary folders writable.
        with tempfile.TemporaryDirectory(dir=Path(os.environ["CODEAUTO"]).parent) as root:
            check(coder, tools[coder], Path(root))


if __name__ == "__main__":
    main()
