"""Plays vendors' recorded streams to codeauto, and compares its text, calls and usage with a plain reading of each.

    pip install pyyaml
    CODEAUTO=$PWD/target/debug/codeauto python3 .ci/interop.d/recordings.py CLONE...

A CLONE is one of 0xPlaygrounds/rig or pydantic/pydantic-ai, whose cassettes are recordings of real traffic. A stream is
left out if its request asks for something that codeauto never does, such as a vendor's own tools or several choices.
"""

import json
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import yaml  # type: ignore[import-untyped,unused-ignore]
from scratch import Scratch

Json = dict[str, Any]
PROVIDERS = {"/messages": "anthropic", "/chat/completions": "openai", "/responses": "openai-responses"}
NEVER_ASKED = ("mcp_servers", "background", "context_management", "plugins", "web_search_options", "compound_custom")


@dataclass(frozen=True)
class Recording:
    file: Path
    provider: str
    request: Json
    status: int
    body: str


@dataclass
class Reading:
    text: str = ""
    calls: list[tuple[str, str]] = field(default_factory=list)
    # All of the input, the cached part of it, and the output.
    usage: tuple[int, int, int] | None = None
    fails: bool = False


def recordings(clone: Path) -> Iterator[Recording]:
    for file in sorted(clone.rglob("*.yaml")):
        if "cassettes" not in file.parts:
            continue
        for document in yaml.load_all(file.read_text(), yaml.CBaseLoader):
            exchanges = [(it["when"]["path"], it["when"].get("body"), it["then"]["status"], it["then"].get("body")) for it in [document] if "when" in it]
            for it in document.get("interactions", []) if isinstance(document, dict) else []:
                if "response" not in it:
                    continue
                body = it["response"].get("body", {}).get("string") or json.dumps(it["response"].get("parsed_body"))
                exchanges.append((urlparse(it["request"]["uri"]).path, it["request"].get("parsed_body"), it["response"]["status"]["code"], body))
            for path, request, status, body in exchanges:
                provider = next((name for ending, name in PROVIDERS.items() if path.endswith(ending)), None)
                if provider and isinstance(body, str):
                    request = json.loads(request) if isinstance(request, str) and request.startswith("{") else request
                    yield Recording(file, provider, request if isinstance(request, dict) else {}, int(status), body)


def is_like_ours(request: Json) -> bool:
    tools = all(tool.get("type", "function") == "function" or "input_schema" in tool for tool in request.get("tools") or [])
    return tools and "input_audio" not in json.dumps(request) and int(request.get("n", 1)) == 1 and not any(request.get(key) for key in NEVER_ASKED)


def read_messages(events: list[Json]) -> Reading:
    reading, counts, arguments = Reading(), Counter[str](), dict[int, list[str]]()
    for event in events:
        block, delta = event.get("content_block", {}), event.get("delta", {})
        reading.text += block.get("text", "") + delta.get("text", "")
        if block.get("type") == "tool_use":
            arguments[event["index"]] = [block["name"], json.dumps(block["input"]) if block.get("input") else ""]
        if event.get("index") in arguments:
            arguments[event["index"]][1] += delta.get("partial_json", "")
        for key, count in (event.get("message", event).get("usage") or {}).items():
            if isinstance(count, int):
                counts[key] = count
    reading.calls = [(name, text) for name, text in arguments.values()]
    cached = counts["cache_read_input_tokens"]
    reading.usage = (counts["input_tokens"] + cached + counts["cache_creation_input_tokens"], cached, counts["output_tokens"])
    return reading


def read_chat(events: list[Json]) -> Reading:
    reading = Reading()
    for event in events:
        for choice in event.get("choices") or []:
            delta = choice.get("delta") or {}
            content = delta.get("content") or delta.get("refusal") or ""
            reading.text += content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")
            reading.fails |= choice.get("finish_reason") == "error"
            for piece in delta.get("tool_calls") or []:
                function = piece.get("function") or {}
                if function.get("name"):
                    reading.calls.append((function["name"], ""))
                name, text = reading.calls.pop()
                reading.calls.append((name, text + (function.get("arguments") or "")))
        if usage := event.get("usage") or event.get("x_groq", {}).get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("num_cached_tokens") or 0
            reading.usage = (usage["prompt_tokens"], cached, max(usage["completion_tokens"], usage["total_tokens"] - usage["prompt_tokens"]))
    return reading


def read_responses(events: list[Json]) -> Reading:
    """The text comes from the deltas and the calls from the last event, both of which codeauto passes over."""
    reading, response = Reading(), events[-1].get("response", {})
    reading.text = "".join(event["delta"] for event in events if event["type"] in ("response.output_text.delta", "response.refusal.delta"))
    items = response.get("output") or [event["item"] for event in events if event["type"] == "response.output_item.done"]
    reading.calls = [(item["name"], item["arguments"]) for item in items if item["type"] == "function_call"]
    if usage := response.get("usage"):
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens", 0)
        reading.usage = (usage["input_tokens"], cached, max(usage["output_tokens"], usage["total_tokens"] - usage["input_tokens"]))
    return reading


def as_value(arguments: str) -> object:
    try:
        return json.loads(arguments or "{}") or {}
    except ValueError:
        return arguments


def difference(recording: Recording, lines: list[Json]) -> str | None:
    data = [line[5:] for line in recording.body.splitlines() if line.startswith("data:") and line[5:].strip() != "[DONE]"]
    events = [json.loads(line) for line in data]
    replies = [line["message"] for line in lines if line["type"] == "assistant"]
    if any(event.get("error") or event.get("type") in ("error", "response.failed") for event in events):
        return "it should have failed" if replies else None
    expected = {"anthropic": read_messages, "openai": read_chat, "openai-responses": read_responses}[recording.provider](events)
    if expected.fails or not replies:
        return None if expected.fails and not replies else f"expected {expected}, got {lines[-1].get('result')}"
    blocks, usage = replies[0]["content"], replies[0]["usage"]
    cached = usage["cache_read_input_tokens"]
    for what, ours, theirs in [
        ("text", "".join("".join(block.get("text", "") for block in blocks).split()), "".join(expected.text.split())),
        ("calls", [(block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"], [(name, as_value(text)) for name, text in expected.calls]),
        ("usage", expected.usage and (usage["input_tokens"] + cached + usage["cache_creation_input_tokens"], cached, usage["output_tokens"]), expected.usage),
    ]:
        if ours != theirs:
            return f"{what}: expected {str(theirs)[:200]}, got {str(ours)[:200]}"
    return None


def main() -> None:
    playing: list[Recording] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            recording = playing.pop() if playing else None
            self.send_response(200 if recording else 400)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(recording.body.encode() if recording else b"The recording has ended.")

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as root:
        scratch = Scratch(Path(root), {"CODEAUTO_BASE_URL": f"http://127.0.0.1:{server.server_port}", "CODEAUTO_REFLECTION": "false"})
        for recording in (recording for clone in sys.argv[1:] for recording in recordings(Path(clone))):
            if recording.status != 200 or "data:" not in recording.body[:400]:
                continue
            if not is_like_ours(recording.request):
                counts["left out"] += 1
                continue
            playing[:] = [recording]
            flags = ["--output-format=stream-json", "--max-steps=1", "--permission-mode=plan", "--no-network", "--model=m"]
            done = scratch.run("-p", "go", "--provider", recording.provider, *flags)
            problem = difference(recording, [json.loads(line) for line in done.stdout.split("\n") if line])
            counts["wrong" if problem else "right"] += 1
            if problem:
                print(f"{recording.file}: {problem}")
    print(dict(counts))
    sys.exit(1 if counts["wrong"] or not counts["right"] else 0)


if __name__ == "__main__":
    main()
