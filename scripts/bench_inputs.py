"""The inputs of scripts/bench: recordings, and streams too long to record in good time."""
import os
import random
import re
import struct
import subprocess
import sys
from array import array
from pathlib import Path
from typing import Callable, Iterator

from bench_measure import Word, say

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests/support"))  # not as a package, which needs pytest
import perfdata  # noqa: E402
import tracing  # noqa: E402

PERF_LEAK = os.environ.get("PERF_LEAK", str(ROOT / "build/cmd/perf-leak"))
LIVE_BLOCKS = 4096
CHAIN = tuple(perfdata.CODE + 0x100 * level for level in range(1, 13))


def prepare_tracing() -> None:
    if tracing.why_no_tracing():
        sys.exit(f"bench: cannot record: {tracing.why_no_tracing()}")
    os.environ["PERF_LEAK_GROUP"] = tracing.GROUP


class Inputs:
    """Each is made when first asked for, unless the folder holds it already."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str, make: Callable[[Path], object]) -> Path:
        path, unfinished = self.folder / name, self.folder / "unfinished"
        if not path.exists():
            say(f"making {name}")
            unfinished.unlink(missing_ok=True)
            make(unfinished)
            unfinished.rename(path)
        subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)  # into the page cache
        return path

    def program(self, name: str, *flags: str, compiler: str = "gcc") -> Path:
        key = Path(name).name + "".join(flags) + ("" if compiler == "gcc" else f"-{compiler}")
        return self.get(key, lambda path: tracing.output_of(
            compiler, "-O2", "-g", "-fno-omit-frame-pointer", "-pthread", *flags, "-o", path,
            ROOT / f"test-data/programs/{name}.c"))

    def churn(self, pairs: int, stacks: int = 16, threads: int = 1) -> list[Word]:
        return [self.program("bench_churn"), pairs, max(LIVE_BLOCKS, stacks), stacks, threads]

    def recording(self, name: str, command: list[Word], *options: str) -> Path:
        return self.get(name, lambda path: record_classic(path, command, *options))

    def reference(self) -> Path:
        return self.recording("reference.data", self.churn(10**6), "-g", "-m", "16M")

    def reference_text(self) -> Path:
        reference = self.reference()

        def convert(path: Path) -> None:
            with path.open("wb") as text:
                subprocess.run(["perf", "script", "-i", reference], stdout=text, check=True)

        return self.get("reference.txt", convert)

    def calls_from(self, library: Path, count: int) -> Path:
        return self.get(f"calls-{count}.data",
                        lambda path: path.write_bytes(calls_from(library, count)))


def record_classic(path: Path, command: list[Word], *options: str) -> str:
    prepare_tracing()
    return tracing.record_classic(path, command, *options)


def generated(blocks: int, freed: bool) -> Iterator[bytes]:
    """Pipe-form perf.data with twelve frames on each event and a round every 16 MB. If `freed`,
    each block replaces an older one; else all stay live."""
    perf = perfdata.PerfData()
    records = perf.free(0, 0, chain=CHAIN) * freed + perf.malloc(0, 64, 0, chain=CHAIN)
    per_round = 25000
    words = array("Q", b"".join(records) * per_round)
    stride = len(words) // per_round

    yield perf.pipe([perf.mapping(0, "/generated")])
    for first in range(0, blocks, per_round):
        numbers = range(first + 1, first + per_round + 1)
        addresses = array("Q", (16 + 16 * (n % LIVE_BLOCKS if freed else n) for n in numbers))
        start = 0
        for step, record in enumerate(records):
            end = start + len(record) // 8
            times = range(4 * numbers.start + step, 4 * numbers.stop, 4)
            words[start + 3::stride] = array("Q", times)
            if step != len(records) - 2:  # malloc's entry holds the size
                set_last_field(words, end, stride, addresses)
            start = end
        yield words.tobytes() + perfdata.ROUND


def set_last_field(words: array, end: int, stride: int, values: array) -> None:
    """Raw data follows its 32-bit size, so a field straddles two words."""
    halves, parts = memoryview(words).cast("B").cast("I"), memoryview(values).cast("B").cast("I")
    halves[2 * end - 3::2 * stride] = parts[::2]
    halves[2 * end - 2::2 * stride] = parts[1::2]


def calls_from(library: Path, count: int) -> bytes:
    """perf.data in which that many functions of the library each leave a block."""
    symbols = (line.split() for line in tracing.output_of("nm", "-D", library).splitlines())
    functions = sorted({int(row[0], 16) for row in symbols if row[1:2] in (["T"], ["W"])})
    build_id = re.search(r"Build ID: (\w+)", tracing.output_of("readelf", "-n", library))[1]
    identity = struct.pack("<I20s", len(build_id) // 2, bytes.fromhex(build_id))

    perf = perfdata.PerfData()
    mapping = perf.task() + perfdata.words(perfdata.CODE, 2**32, 0) + identity + bytes(8)
    records = [perf.sideband(10, 0, mapping + bytes(library) + b"\0", misc=2 | 1 << 14)]
    for index, function in enumerate(random.Random(1).sample(functions, count), 1):
        records += perf.malloc(2 * index, 8, 16 * index, chain=[perfdata.CODE + function + 1])
    return perf.file(records)
