"""Times the TUI through a pseudo-terminal of 200x50. Linux only.

cargo build --release && python3 benches/tui.py target/release/codeauto
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import program, say, scratch_project

LAUNCHES = 30
KEYS = 200
IDLE_SECONDS = 5


@contextmanager
def launch(lines: int = 0) -> Iterator[tuple[int, int, float]]:
    """Yields the terminal, the process id and the time of the launch. A reply has `lines` lines."""
    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    # The terminal's own echo must not be taken for the program's.
    modes = termios.tcgetattr(device)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(device, termios.TCSANOW, modes)
    with scratch_project() as project:
        text = "".join(f"- line **{number}** 你好 `code`\n" for number in range(lines)) + "\nΩ"
        project.script = lambda _: say(text)
        started = time.perf_counter()
        process = subprocess.Popen(
            [program(), "--tui"],
            cwd=project.workspace,
            env=project.environment,
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
        )
        try:
            yield terminal, process.pid, started
        finally:
            process.kill()
            process.wait()
            os.close(terminal)
            os.close(device)


def wait_for(terminal: int, text: str) -> None:
    seen = b""
    while text.encode() not in seen:
        if not select.select([terminal], [], [], 60)[0]:
            sys.exit(f"{text!r} never came. The end of the output: {seen[-500:]!r}")
        seen += os.read(terminal, 1 << 16)


def wait_for_quiet(terminal: int, seconds: float) -> None:
    while select.select([terminal], [], [], seconds)[0]:
        os.read(terminal, 1 << 16)


def echo_ms(terminal: int, since: float) -> float:
    os.write(terminal, "é".encode())
    wait_for(terminal, "é")
    return (time.perf_counter() - since) * 1000


def cpu_ticks(process_id: int) -> int:
    fields = Path(f"/proc/{process_id}/stat").read_text().rsplit(")", 1)[1].split()
    return int(fields[11]) + int(fields[12])


def main() -> None:
    times = []
    for _ in range(LAUNCHES):
        with launch() as (terminal, _, started):
            times.append(echo_ms(terminal, started))
    print(f"launch to echo: median {statistics.median(times):.1f} ms")
    for count in (500, 50_000):
        with launch(count) as (terminal, process_id, _):
            wait_for(terminal, "╭")
            os.write(terminal, b"Go\r")
            wait_for(terminal, "Ω")
            wait_for_quiet(terminal, 1)
            times = []
            for _ in range(KEYS):
                times.append(echo_ms(terminal, time.perf_counter()))
                wait_for_quiet(terminal, 0.025)
            before = cpu_ticks(process_id)
            time.sleep(IDLE_SECONDS)
            print(
                f"{count} lines: key to frame, median {statistics.median(times):.2f} ms;",
                f"{cpu_ticks(process_id) - before} CPU ticks in {IDLE_SECONDS} idle seconds",
            )


if __name__ == "__main__":
    main()
