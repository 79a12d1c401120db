"""Runs other agents' programs against a scripted model, where they can reach nothing else."""

import fcntl
import json
import os
import socket
import struct
import sys
import time
from typing import Any

Json = dict[str, Any]
KEY = "a-key-for-the-scripted-model"
MODEL = "claude-sonnet-5"
# With too few for its tools to be in the prompt, codeauto would warn.
INPUT_TOKENS = 10_000
OUTPUT_TOKENS = 10
TOTAL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS


def leave_the_network() -> None:
    """Starts this script again where there is only loopback, and where all its processes end with it."""
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child", sys.executable, "-B", *sys.argv])
    set_interface_flags, up = 0x8914, 1
    fcntl.ioctl(socket.socket(), set_interface_flags, struct.pack("16sH22x", b"lo", up))


def shell_arguments(tool: str, command: str) -> Json:
    if tool == "exec_command":
        return {"cmd": command}
    return {"command": command} | ({"description": "Work"} if tool == "bash" else {})


def as_stream(events: list[Json]) -> str:
    return "".join((f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events)


def messages(tool: str, arguments: Json | None) -> list[Json]:
    """A reply in Anthropic's format: a call, or without arguments an answer."""
    serial = time.time_ns()
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if arguments:
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    start = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": MODEL, "content": []}
    return [
        {"type": "message_start", "message": start | {"usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if arguments else "end_turn"}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def responses(tool: str, arguments: Json | None) -> list[Json]:
    """The same in OpenAI's."""
    serial = time.time_ns()
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if arguments:
        item = {"type": "function_call", "call_id": f"call_{serial}", "name": tool, "arguments": json.dumps(arguments)}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": TOTAL_TOKENS}
    return [
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"item_{serial}"}},
        {"type": "response.completed", "response": {"id": f"resp_{serial}", "usage": usage}},
    ]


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
    if coder == "pi":
        local = {"baseUrl": url, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": MODEL}]}
        quiet = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        return quiet, {".pi/agent/models.json": json.dumps({"providers": {"local": local}})}
    if coder == "gemini":
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_MODEL": "gemini-2.5-pro"}, {".gemini/settings.json": json.dumps(settings)}
    return {}, {".codeauto/settings.json": json.dumps({"baseUrl": url, "authToken": KEY, "model": MODEL, "reflection": False})}
