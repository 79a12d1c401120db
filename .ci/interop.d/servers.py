"""The reference MCP servers, over stdio, HTTP and SSE."""

import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from scratch import Call, Scratch


def check(scratch: Scratch, title: str, cases: list[tuple[Call, str]]) -> None:
    results = scratch.results([call for call, _ in cases], "--permission-mode=bypass")
    for (call, expected), result in zip(cases, results, strict=True):
        assert expected in result and result.startswith("ERROR") == expected.startswith("ERROR"), f"{title} {call}: {result}"
    print(f"ok  {title}: {len(cases)} calls")


def everything(name: str) -> list[tuple[Call, str]]:
    return [
        ((f"mcp_{name}_echo", {"message": "你好"}), "你好"),
        ((f"mcp_{name}_get_sum", {"a": 2, "b": "3"}), "5"),
        ((f"mcp_{name}_get_sum", {"a": "x"}), "ERROR"),
        ((f"mcp_{name}_get_tiny_image", {}), "An image (image/png"),
        (("list_mcp_resources", {"server": name}), "demo://resource/static/document/architecture.md"),
        (("read_mcp_resource", {"server": name, "uri": "demo://resource/static/document/architecture.md"}), "Architecture"),
        (("list_mcp_prompts", {"server": name}), "args-prompt (city*, state)"),
        (("get_mcp_prompt", {"server": name, "name": "args-prompt", "arguments": {"city": "Seoul"}}), "Seoul"),
    ]


def wait_for(port: int) -> None:
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError("the HTTP server did not start")


def main(scratch: Scratch) -> None:
    work = scratch.root / "work"
    scratch.run("mcp", "add", "fs", "mcp-server-filesystem", str(work)).check_returncode()
    scratch.run("mcp", "add", "all", "mcp-server-everything", "stdio").check_returncode()
    check(scratch, "server-everything over stdio", everything("all"))
    check(scratch, "server-filesystem over stdio", [
        (("mcp_fs_write_file", {"path": str(work / "a.txt"), "content": "안녕"}), "a.txt"),
        (("mcp_fs_read_text_file", {"path": str(work / "a.txt")}), "안녕"),
        (("mcp_fs_read_text_file", {"path": str(scratch.root / "script.json")}), "ERROR"),
    ])

    for transport, path in [("streamableHttp", "mcp"), ("sse", "sse")]:
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = reserved.getsockname()[1]
        variables = {"PATH": os.environ["PATH"], "PORT": str(port)}
        with subprocess.Popen(["mcp-server-everything", transport], env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(port)
                scratch.run("mcp", "add", "all", "--url", f"http://127.0.0.1:{port}/{path}").check_returncode()
                check(scratch, f"server-everything over {transport}", everything("all"))
                (scratch.root / "home/.codeauto/mcp.json").write_text(json.dumps({"all": {"type": transport, "url": f"http://127.0.0.1:{port}/{path}"}}))
                check(scratch, f"the same with the type {transport}", everything("all")[:1])
            finally:
                server.kill()


with tempfile.TemporaryDirectory() as folder:
    main(Scratch(Path(folder).resolve()))
