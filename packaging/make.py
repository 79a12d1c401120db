"""Makes the npm packages, the wheels, the installers and the Homebrew formula from a release's archives.

python3 packaging/make.py FOLDER URL

FOLDER has the archives of .ci/package, and gets the rest. URL is where its files will be. Needs npm and the package `wheel`.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parent
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
SUMMARY = "A terminal coding agent that you can leave alone overnight."
LICENCES = ["LICENSE", "NOTICE"]


@dataclass
class Platform:
    target: str
    # As Node names them.
    os: str
    cpu: str
    wheel_tags: list[str]

    @property
    def name(self) -> str:
        return f"codeauto-{VERSION}-{self.target}"

    @property
    def archive(self) -> str:
        return self.name + (".zip" if self.os == "win32" else ".tar.gz")

    @property
    def binary(self) -> str:
        return "codeauto.exe" if self.os == "win32" else "codeauto"

    @property
    def npm_name(self) -> str:
        return f"codeauto-{self.os}-{self.cpu}"


# The Linux binaries are static, so they fit any libc.
PLATFORMS = [
    Platform("x86_64-unknown-linux-musl", "linux", "x64", ["manylinux2014_x86_64", "musllinux_1_1_x86_64"]),
    Platform("aarch64-unknown-linux-musl", "linux", "arm64", ["manylinux2014_aarch64", "musllinux_1_1_aarch64"]),
    Platform("x86_64-apple-darwin", "darwin", "x64", ["macosx_10_12_x86_64"]),
    Platform("aarch64-apple-darwin", "darwin", "arm64", ["macosx_11_0_arm64"]),
    Platform("x86_64-pc-windows-msvc", "win32", "x64", ["win_amd64"]),
]


def copy_into(folder: Path, files: list[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)


def pack_npm(name: str, fields: dict[str, object], files: list[Path], output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        copy_into(Path(folder), files + [ROOT / licence for licence in LICENCES])
        manifest = {"name": name, "version": VERSION, "description": SUMMARY, "license": "MIT"} | fields
        Path(folder, "package.json").write_text(json.dumps(manifest, indent=2))
        subprocess.run(["npm", "pack", "--silent", "--pack-destination", output], cwd=folder, check=True)


def pack_wheel(platform: Platform, binary: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        info = Path(folder, f"codeauto-{VERSION}.dist-info")
        copy_into(Path(folder, f"codeauto-{VERSION}.data/scripts"), [binary])
        copy_into(info / "licenses", [ROOT / licence for licence in LICENCES])
        (info / "METADATA").write_text(f"Metadata-Version: 2.4\nName: codeauto\nVersion: {VERSION}\nSummary: {SUMMARY}\nLicense-Expression: MIT\n")
        tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platform.wheel_tags)
        (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: codeauto\nRoot-Is-Purelib: false\n{tags}")
        subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", output, folder], check=True)


def main(output: Path, url: str) -> None:
    built = [platform for platform in PLATFORMS if (output / platform.archive).exists()]
    if not built:
        sys.exit(f"{output} has no archive such as {PLATFORMS[0].archive}. Make one with .ci/package.")
    values = {"VERSION": VERSION, "URL": url} | {platform.target: "" for platform in PLATFORMS}
    for platform in built:
        values[platform.target] = hashlib.sha256((output / platform.archive).read_bytes()).hexdigest()
        with tempfile.TemporaryDirectory() as unpacked:
            shutil.unpack_archive(output / platform.archive, unpacked)
            binary = Path(unpacked, platform.name, platform.binary)
            # With its own `bin` it can also be installed alone, from its file.
            fields = {"os": [platform.os], "cpu": [platform.cpu], "bin": {"codeauto": platform.binary}, "preferUnplugged": True}
            pack_npm(platform.npm_name, fields, [binary], output)
            pack_wheel(platform, binary, output)

    binaries = {platform.npm_name: VERSION for platform in built}
    pack_npm("codeauto", {"bin": {"codeauto": "launcher.js"}, "optionalDependencies": binaries}, [HERE / "launcher.js", ROOT / "README.md"], output)
    for name in ("install.sh", "install.ps1", "codeauto.rb"):
        text = (HERE / name).read_text()
        for key, value in values.items():
            text = text.replace(f"@{key}@", value)
        (output / name).write_text(text)


if len(sys.argv) != 3:
    sys.exit(__doc__)
main(Path(sys.argv[1]).resolve(), sys.argv[2])
