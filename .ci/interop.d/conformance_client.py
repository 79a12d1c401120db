#!/usr/bin/env python3
"""The client that the conformance suite runs: codeauto, with a model that makes each scenario's calls.

With a login page for its argument, it is the browser instead.
"""

import json
import os
import re
import sys
import tempfile
import urllib.request
from pathlib import Path

from scratch import Call, Json, Scratch

TOOLS: dict[str, list[tuple[str, Json]]] = {
    "tools_call": [("add_numbers", {"a": 2, "b": 3})],
    "elicitation-sep1034-client-defaults": [("test_client_elicitation_defaults", {})],
    "sse-retry": [("test_reconnection", {})],
    "sep-2322-client-request-state": [(f"test_mrtr_{name}", {}) for name in ("echo_state", "no_state", "unrelated", "no_result_type")],
    "http-standard-headers": [("test_headers", {})],
    "http-invalid-tool-headers": [("valid_tool", {"region": "us-west1"})],
}
RESOURCES_AND_PROMPTS: list[Call] = [
    ("list_mcp_resources", {}),
    ("read_mcp_resource", {"server": "s", "uri": "file:///path/to/file%20name.txt"}),
    ("list_mcp_prompts", {}),
    ("get_mcp_prompt", {"server": "s", "name": "test_prompt"}),
]


def main(scratch: Scratch, url: str, scenario: str) -> int:
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    scratch.run("mcp", "add", "s", "--url", url).check_returncode()
    tools = TOOLS.get(scenario, []) + [(call["name"], call["arguments"]) for call in context.get("toolCalls", [])]
    if scenario.startswith("auth/"):
        scratch.variables["BROWSER"] = __file__
        login = scratch.run("mcp", "login", "s", *(["--client-id", context["client_id"]] if "client_id" in context else []))
        if login.returncode != 0:
            print(login.stderr, file=sys.stderr)
            return login.returncode
        tools = [("test-tool", {})]
    calls: list[Call] = [("mcp_s_" + re.sub(r"\W+", "_", name), arguments) for name, arguments in tools]
    calls += RESOURCES_AND_PROMPTS if scenario == "http-standard-headers" else []
    # The blank lines take the default for each field that the server asks for.
    done = scratch.run("--permission-mode=bypass", *scratch.script(calls), stdin="go\n" + "\n" * 20)
    print(done.stdout + done.stderr, file=sys.stderr)
    # Some scenarios pass a client that never got connected.
    return done.returncode or int("The MCP server s failed" in done.stderr and scenario == "initialize")


if "MCP_CONFORMANCE_SCENARIO" not in os.environ:
    urllib.request.urlopen(sys.argv[1], timeout=10).close()
else:
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Scratch(Path(folder)), sys.argv[-1], os.environ["MCP_CONFORMANCE_SCENARIO"]))
