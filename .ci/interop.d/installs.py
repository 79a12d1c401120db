"""Installs the release in /srv/release in each way, and uses it. .ci/installs runs this inside a bare Debian root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from scratch import Scratch

RELEASE = Path("/srv/release")
HOME = Path("/home/user")
INSTALLER = f"curl -fsSL http://127.0.0.1:{sys.argv[1]}/install.sh | sh"
NPM = "node /opt/npm/bin/npm-cli.js install --silent --offline --ignore-scripts"
WAYS = {
    "npm/bin": f"{NPM} --global --prefix ~/npm {RELEASE}/codeauto-linux-*.tgz",
    "launcher/node_modules/.bin": f"{NPM} --prefix ~/launcher {RELEASE}/*.tgz && realpath ~/launcher/node_modules/.bin/codeauto | grep launcher.js",
    "venv/bin": f"python3 -m venv ~/venv && ~/venv/bin/pip install --quiet --no-index --find-links {RELEASE} codeauto",
    ".local/bin": INSTALLER,
}


def install(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, shell=True, env=os.environ | {"HOME": str(HOME)}, text=True, capture_output=True, check=False)


def use(scratch: Scratch) -> None:
    demo = scratch.run("demo")
    assert demo.returncode == 0 and "Proven:" in demo.stdout, demo
    scratch.commit({"PRD.md": "- [ ] Greet\n", "check.sh": "sh greet.sh\n", "greet.sh": ""})
    run = scratch.run("autodev", "run", "--yes", "--json", "--verify=sh check.sh", *scratch.coder("echo 'echo hello' > greet.sh"))
    assert run.returncode == 0 and json.loads(run.stdout)["done"] == 1, run
    audit = scratch.run("autodev", "audit", "HEAD", "--base=main")
    assert audit.returncode == 0, audit


assert not shutil.which("cargo")
HOME.mkdir()
server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), partial(SimpleHTTPRequestHandler, directory=str(RELEASE)))
threading.Thread(target=server.serve_forever, daemon=True).start()
for folder, command in WAYS.items():
    installed = install(command)
    assert installed.returncode == 0, installed
    os.environ["CODEAUTO"] = str(HOME / folder / "codeauto")
    with tempfile.TemporaryDirectory() as root:
        use(Scratch(Path(root)))
    print(f"{folder}: ok")

[archive] = RELEASE.glob("*.tar.gz")
archive.write_bytes(archive.read_bytes() + b"\0")
(HOME / ".local/bin/codeauto").unlink()
refused = install(INSTALLER)
assert refused.returncode == 1 and "wrong checksum" in refused.stderr, refused
assert not list((HOME / ".local/bin").iterdir())
print("a changed archive: refused")
