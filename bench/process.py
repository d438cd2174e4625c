"""Runs other programs, and measures them."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[object]

RUNS = 5
# No further run starts once this much has been spent.
BUDGET_MS = 500
# The least that a process less its start-up counts as.
CLOCK_NOISE_MS = 0.2


class Failed(Exception):
    """A program failed. The message is the most telling line that it printed."""

    @staticmethod
    def of(program: object, status: int, printed: str) -> "Failed":
        lines = printed.strip().splitlines() or [f"exit status {status}"]
        line = next((text for text in lines if "error" in text.lower()), lines[-1])
        return Failed(f"{Path(str(program)).name}: {line[:300]}")


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: object, cwd: Path | None = None) -> str:
    """The standard output of a command that must succeed."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise Failed(f"{words[0]} is not installed") from None
    if done.returncode:
        raise Failed.of(words[0], done.returncode, done.stdout + done.stderr)
    return done.stdout


def cpu_ms_within(command: Command, seconds: int) -> tuple[float, bool]:
    """The user and system time of one run, and whether it was stopped, which happens after about so many seconds."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=log)
        resource.prlimit(child.pid, resource.RLIMIT_CPU, (seconds + 1, seconds + 1))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        was_stopped = child.returncode == -signal.SIGKILL
        if child.returncode and not was_stopped:
            log.seek(0)
            raise Failed.of(command[0], child.returncode, log.read())
    return 1000 * (usage.ru_utime + usage.ru_stime), was_stopped


def cpu_ms(command: Command, runs: int = RUNS, budget_ms: float = BUDGET_MS) -> float:
    """The least CPU time of a few runs."""
    times: list[float] = []
    while len(times) < runs and sum(times) < budget_ms:
        spent, was_stopped = cpu_ms_within(command, 600)
        if was_stopped:
            raise Failed(f"{Path(str(command[0])).name}: stopped after {spent / 1000:.0f} s")
        times.append(spent)
    return min(times)


def startup_ms(command: Command) -> float:
    """The time of a command that has nothing to do. Much is subtracted from it, so it gets more runs."""
    return cpu_ms(command, runs=20, budget_ms=2000)


def peak_kib(command: Command) -> int:
    """The most memory that a run holds. A child of Python would inherit Python's peak, so GNU time starts it."""
    with tempfile.NamedTemporaryFile("r") as report:
        run("time", "--format=%M", f"--output={report.name}", *command)
        return int(report.read())
