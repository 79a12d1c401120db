"""Has `harbor run` give one task to each agent, with a model that solves it and with one that does not."""

import json
import subprocess
import sys
from pathlib import Path

from debian_root import inside

TASK = {
    "task.toml": 'version = "1.0"\n',
    "instruction.md": "- Write 'hello' to `greeting.txt`; $(touch quoted) is only text.\n",
    "environment/Dockerfile": "FROM debian:12\n",
    "tests/test.sh": "#!/bin/bash\n{ grep -qx hello /app/greeting.txt && [ ! -e /app/quoted ] && echo 1 || echo 0; } > /logs/verifier/reward.txt\n",
}
WRITES = [{"calls": [{"name": "write_file", "input": {"path": "greeting.txt", "content": "hello\n"}}]}, {"text": "Done."}]
DRAFTS = [{"text": "- [ ] Write the greeting"}]
PASSES = [{"calls": [{"name": "verdict", "input": {"met": True, "reason": "It is whole."}}]}, {"text": "Done."}]
CLAIMS = [{"text": "Done."}] * 4

for name, text in TASK.items():
    path = Path.home() / "task" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)

for agent, script, reward in [("Chat", [*WRITES], 1), ("Chat", [*CLAIMS], 0), ("Autodev", [*DRAFTS, *WRITES, *PASSES], 1), ("Autodev", [*DRAFTS, *CLAIMS], 0)]:
    inside("srv/script.json").write_text(json.dumps(script))
    jobs = Path.home() / f"{agent}-{reward}"
    command = ["harbor", "run", "-p", "task", "-o", str(jobs), "-e", "debian_root:DebianRoot", "-a", f"codeauto_harbor:{agent}", "-m", "anthropic/scripted"]
    done = subprocess.run([*command, "--ak", f"binary={sys.argv[1]}", "--ak", "flags=--mock-script=/srv/script.json"], cwd=Path.home(), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    [file] = jobs.glob("*/*/result.json")
    result = json.loads(file.read_text())
    assert result["exception_info"] is None, result["exception_info"]
    assert result["verifier_result"]["rewards"] == {"reward": reward}, result
    counts = result["agent_result"]
    assert counts["n_input_tokens"] is not None if agent == "Chat" else counts["metadata"]["done"] == reward, counts
    print(f"{agent}: reward {reward}")
