"""Drives perf-leak's clock, through the file that lib/base/io/clock.h describes."""
import mmap
import time
from pathlib import Path

MOST_SKIPS = 100_000


class Clock:
    def __init__(self, path="clock"):
        self.environment = {"PERF_LEAK_CLOCK": str(Path(path).resolve())}
        with open(path, "w+b") as file:
            file.truncate(8 + 16 * MOST_SKIPS)
            self.words = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
        self.skipped = 0

    def skip(self, seconds):
        self.skipped += seconds
        count = self.words[0]
        self.words[1 + 2 * count] = time.monotonic_ns()
        self.words[2 + 2 * count] = round(self.skipped * 1e9)
        self.words[0] = count + 1
