"""An environment for Harbor that needs no Docker: the folder in DEBIAN_ROOT, entered with chroot."""

import os
import shutil
import subprocess
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

ROOT = Path(os.environ["DEBIAN_ROOT"])
ENTER = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" env -i -C "$@"'


def inside(path: str) -> Path:
    return ROOT / str(path).lstrip("/")


class DebianRoot(BaseEnvironment):
    @staticmethod
    def type() -> str:
        return "debian-root"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def _validate_definition(self) -> None:
        assert inside("usr/bin/git").exists(), "Run .ci/installs first."

    async def start(self, force_build: bool) -> None:
        await self.stop(delete=True)
        for folder in ("app", "logs/agent", "logs/verifier", "logs/artifacts"):
            inside(folder).mkdir(parents=True)

    async def stop(self, delete: bool) -> None:
        for folder in ("app", "logs", "tests", "installed-agent", "root/.codeauto"):
            if inside(folder).exists():
                shutil.rmtree(inside(folder))

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copyfile(source_path, inside(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, inside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copyfile(inside(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(inside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command: str, cwd: str | None = None, env: dict[str, str] | None = None, timeout_sec: int | None = None, user: str | int | None = None) -> ExecResult:
        variables = {"PATH": "/usr/bin:/usr/sbin", "HOME": "/root"} | (self._merge_env(env) or {})
        words = [cwd or "/app", *(f"{name}={value}" for name, value in variables.items()), "bash", "-c", command]
        return run(["unshare", "--mount", "sh", "-c", ENTER, str(ROOT), *words], timeout_sec)


def run(command: list[str], timeout: int | None) -> ExecResult:
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)
    return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)
