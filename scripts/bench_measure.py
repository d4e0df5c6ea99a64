"""Running and timing commands, for scripts/bench."""
import contextlib
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Union

Word = Union[str, int, Path]
Row = tuple[str, object, object, str]  # the measure, ours, theirs, and how they compare


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str

    def __str__(self) -> str:
        return (f"{self.seconds:.3g} s ({self.cpu_seconds:.3g} s CPU), "
                f"{self.peak_bytes / 2**20:.0f} MiB")


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def measure(*command: Word, feed: Iterable[bytes] = (), keep_output: bool = False) -> Cost:
    """GNU time takes the peak, because a child of Python starts with Python's."""
    with tempfile.TemporaryDirectory() as scratch:
        usage, output, errors = (Path(scratch, name) for name in ("usage", "output", "errors"))
        with output.open("wb") as out, errors.open("wb") as err:
            start = time.perf_counter()
            process = subprocess.Popen(
                ["time", "-f", "%U %S %M", "-o", usage, *map(str, command)], bufsize=0,
                stdin=subprocess.PIPE, stdout=out if keep_output else subprocess.DEVNULL,
                stderr=err)
            with contextlib.suppress(BrokenPipeError):
                process.stdin.writelines(feed)
            process.stdin.close()
            status = process.wait()
            seconds = time.perf_counter() - start
        if status != 0:
            sys.exit(f"bench: {' '.join(map(str, command))} failed:\n{errors.read_text()}")
        user, system, peak = usage.read_text().split()
        return Cost(seconds, float(user) + float(system), int(peak) * 1024, output.read_text())


def best(*command: Word, runs: int = 5, keep_output: bool = False) -> Cost:
    return min((measure(*command, keep_output=keep_output) for _ in range(runs)),
               key=lambda cost: cost.seconds)
