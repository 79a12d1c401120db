"""Real package managers install inside the seal from a private https registry, whose login they never see.

CI tries npm, pip and Cargo. By hand, name others too: registries.py maven yarn
Yarn needs `npm install -g @yarnpkg/cli-dist`.
"""

import base64
import hashlib
import io
import json
import os
import ssl
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from scratch import Scratch, write

TOKEN = "dummy-registry-token"
LOGINS = {TOKEN, f"Bearer {TOKEN}", "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()}


@dataclass
class Case:
    pages: dict[str, bytes]
    home: dict[str, str]
    project: dict[str, str]
    setup: str
    verify: str
    variables: dict[str, str] = field(default_factory=dict)


def tarball(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def npm(url: str, authority: Path) -> Case:
    version = {"name": "ours", "version": "1.0.0", "dist": {"tarball": f"{url}/ours.tgz"}}
    return Case(
        pages={
            "/ours": json.dumps({"name": "ours", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}).encode(),
            "/ours.tgz": tarball({"package/package.json": json.dumps(version), "package/index.js": ""}),
        },
        home={".npmrc": f"registry={url}/\ncafile={authority}\n{url.removeprefix('https:')}/:_authToken={TOKEN}\n"},
        project={"package.json": '{"dependencies": {"ours": "1"}}'},
        setup="npm install --no-audit --no-package-lock",
        verify="node -e 'require(\"ours\")'",
    )


def yarn(url: str, authority: Path) -> Case:
    case = npm(url, authority)
    others = "npmAlwaysAuth: true\nnpmMinimalAgeGate: 0\nnodeLinker: node-modules\n"
    case.home = {".yarnrc.yml": f"npmRegistryServer: {url}\nnpmAuthToken: {TOKEN}\n{others}"}
    case.variables = {"NODE_EXTRA_CA_CERTS": str(authority)}
    case.setup = "touch yarn.lock; yarn install --no-immutable"
    return case


def pip(url: str, authority: Path) -> Case:
    info = {"METADATA": "Metadata-Version: 2.1\nName: ours\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": ""}
    wheel = "/ours-1-py3-none-any.whl"
    return Case(
        pages={
            "/simple/ours/": f'<a href="{wheel}">{wheel[1:]}</a>'.encode(),
            wheel: zipped({"ours.py": ""} | {f"ours-1.dist-info/{name}": text for name, text in info.items()}),
        },
        home={".config/pip/pip.conf": f"[global]\nindex-url = {url.replace('://', f'://me:{TOKEN}@')}/simple\ncert = {authority}\n"},
        project={},
        setup="python3 -m pip install --disable-pip-version-check --target vendor ours",
        verify="test -e vendor/ours.py",
    )


def cargo(url: str, authority: Path) -> Case:
    crate = tarball({"ours-1.0.0/Cargo.toml": '[package]\nname = "ours"\nversion = "1.0.0"\n', "ours-1.0.0/src/lib.rs": ""})
    entry = {"name": "ours", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    return Case(
        pages={
            "/index/config.json": json.dumps({"dl": f"{url}/crates", "auth-required": True}).encode(),
            "/index/ou/rs/ours": json.dumps(entry).encode(),
            "/crates/ours/1.0.0/download": crate,
        },
        home={
            ".cargo/config.toml": f'[http]\ncainfo = "{authority}"\n[registries.our-own]\nindex = "sparse+{url}/index/"\n',
            ".cargo/credentials.toml": f'[registries.our-own]\ntoken = "{TOKEN}"\n',
        },
        project={"Cargo.toml": '[package]\nname = "a"\n[dependencies]\nours = { version = "1", registry = "our-own" }\n', "src/lib.rs": ""},
        setup="cargo fetch",
        verify="cargo check --offline",
        variables={"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))},
    )


def maven(url: str, authority: Path) -> Case:
    """A parent is downloaded before any plugin is needed."""
    parent = "<groupId>g</groupId><artifactId>ours</artifactId><version>1</version>"
    start = "<project><modelVersion>4.0.0</modelVersion>"
    server = f"<server><id>ours</id><username>me</username><password>{TOKEN}</password></server>"
    profile = f"<profile><id>p</id><repositories><repository><id>ours</id><url>{url}/repo</url></repository></repositories></profile>"
    active = "<activeProfiles><activeProfile>p</activeProfile></activeProfiles>"
    return Case(
        pages={"/repo/g/ours/1/ours-1.pom": f"{start}{parent}<packaging>pom</packaging></project>".encode()},
        home={".m2/settings.xml": f"<settings><servers>{server}</servers><profiles>{profile}</profiles>{active}</settings>"},
        project={"pom.xml": f"{start}<parent>{parent}</parent><artifactId>a</artifactId></project>"},
        setup="mvn -B validate",
        verify="mvn -B -o validate",
        variables={"SSL_CERT_FILE": str(authority)},
    )


def certify(folder: Path) -> ssl.SSLContext:
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -x509 -days 1"
    extensions = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    script = f"openssl req {key} -subj /CN=ca -keyout ca.key -out ca.crt && "
    script += f"openssl req {key} -subj /CN=localhost {extensions} -CA ca.crt -CAkey ca.key -keyout server.key -out server.crt"
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    return context


def check(scratch: Scratch, make: Callable[[str, Path], Case]) -> None:
    served: set[str] = set()

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status = 200 if self.path in case.pages else 404
            if self.headers["Authorization"] not in LOGINS:
                status = 401
            body = b""
            if status == 200:
                served.add(self.path)
                body = case.pages[self.path]
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.socket = certify(scratch.root).wrap_socket(server.socket, server_side=True)
        case = make(f"https://localhost:{server.server_port}", scratch.root / "ca.crt")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        write(scratch.root / "home", case.home)
        scratch.commit(case.project | {"PRD.md": "- [ ] Add a file\n", ".gitignore": "node_modules\ntarget\nvendor\n*.lock\n.yarn\n"})
        scratch.variables = case.variables
        search = f"! (env; grep -rsh '' $HOME {scratch.root}/home) | grep -q 'dummy-registry-toke[n]'"
        done = scratch.run("autodev", "check", f"--setup={case.setup}", f"--verify={case.verify} && {search}", *scratch.script([]))
        server.shutdown()
    assert done.returncode == 0 and served == set(case.pages), f"{served}\n{done.stdout}{done.stderr}"
    print(f"ok  {make.__name__} installs from a private registry")


for name in sys.argv[1:] or ["npm", "pip", "cargo"]:
    with tempfile.TemporaryDirectory() as root:
        check(Scratch(Path(root).resolve()), {"npm": npm, "yarn": yarn, "pip": pip, "cargo": cargo, "maven": maven}[name])
