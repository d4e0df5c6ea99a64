"""What a scan costs the target and perf-leak, for scripts/bench."""
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator

from bench_inputs import PERF_LEAK, Inputs
from bench_measure import Cost, Row, Word, best, measure

GIB_OF_200 = 5_160_000  # blocks
LIBRARIES = {"jemalloc": "libjemalloc.so.?", "tcmalloc": "libtcmalloc_minimal.so.?",
             "mimalloc": "libmimalloc.so.?"}


@contextlib.contextmanager
def started(*command: Word) -> Iterator[subprocess.Popen]:
    """It ends with its input."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, text=True) as target:
        yield target


def ask(target: subprocess.Popen) -> float:
    print(file=target.stdin, flush=True)
    return float(target.stdout.readline())


def scan_command(pid: int, *options: str) -> list[Word]:
    return [PERF_LEAK, "scan", "--pid", pid, "--max-pause=1m", "--format=json", *options]


def felt_pause(target: subprocess.Popen, way: str) -> tuple[float, float]:
    ask(target)
    report = measure(*scan_command(target.pid, f"--snapshot={way}"), keep_output=True).output
    return ask(target), json.loads(report)["pause"]


def pause(inputs: Inputs) -> Iterator[Row]:
    """By the target's own clock: the longest that one of its threads went without running."""
    for title, *arguments in (("", 0, 0, 0), (" that a child shares", 0, 1, 0),
                              (" and 1,000 threads", 1000, 0, 0), (" that changes", 0, 0, 1)):
        with started(inputs.program("bench_pause"), 1024, *arguments) as target:
            for way in "pause", "fork":
                felt, stated = min(felt_pause(target, way) for _ in range(5))
                yield (f"Pause of a scan by {way}, with a heap of 1 GiB{title}", f"{felt:.3f} s",
                       f"the report says {stated:.3f} s", f"{felt:.3f} s a GiB")


def scan_program(*command: Word) -> tuple[Cost, dict]:
    with started(*command) as target:
        target.stdout.readline()
        cost = best(*scan_command(target.pid), runs=3, keep_output=True)
    return cost, json.loads(cost.output)


def scan_heap(inputs: Inputs, blocks: int, shape: str, size: Word) -> tuple[Cost, dict]:
    cost, report = scan_program(inputs.program("bench_heap"), blocks, shape, size)
    if report["totals"]["unreachable_blocks"] != (blocks if shape == "lost" else 1000):
        sys.exit(f"bench: wrong totals for a {shape} of {blocks} blocks: {report['totals']}")
    return cost, report


def describe(cost: Cost, report: dict) -> str:
    return (f"{cost.peak_bytes / report['totals']['rss_bytes']:.0%} of the heap in memory; "
            f"paused {report['pause']:.2f} s")


def against_sanitizer(inputs: Inputs, shape: str, title: str) -> Row:
    cost, report = scan_heap(inputs, GIB_OF_200, shape, 200)
    with started(inputs.program("bench_heap", "-fsanitize=leak"), GIB_OF_200, shape, 200) as target:
        target.stdout.readline()
        theirs = min(ask(target) for _ in range(3))
    return (f"Scan of 1 GiB in blocks of 200 B, as {title}", cost,
            f"LeakSanitizer's check: {theirs:.3g} s",
            f"{theirs / cost.seconds:.1f}x as fast; {describe(cost, report)}")


def scan(inputs: Inputs) -> Iterator[Row]:
    yield against_sanitizer(inputs, "tree", "a tree")
    yield against_sanitizer(inputs, "ordered", "a tree in the order of its addresses")
    for blocks, shape, size, title in ((6_500_000, "tree", 72, "a tree"),
                                       (6_500_000, "lost", 72, "a lost tree"),
                                       (6_500_000, "list", 72, "one list"),
                                       (4_000_000, "list", "mixed", "one list of mixed sizes")):
        (small, _), (large, report) = (scan_heap(inputs, count, shape, size)
                                       for count in (blocks // 10, blocks))
        mebibytes = report["totals"]["rss_bytes"] / 2**20
        yield (f"Scan of {blocks:,} blocks in {mebibytes:.0f} MiB, as {title}", large,
               f"a tenth of the heap: {small}",
               f"{large.seconds / small.seconds:.1f}x the time; {describe(large, report)}")


def allocators(inputs: Inputs) -> Iterator[Row]:
    program = inputs.program("bench_heap")
    commands = {name: ["env", f"LD_PRELOAD={min(Path('/usr/lib').glob(f'*/{pattern}'))}", program]
                for name, pattern in LIBRARIES.items()}
    commands["musl"] = [inputs.program("bench_heap", compiler="musl-gcc")]
    for title, *heap in (("200 B", GIB_OF_200, "tree", 200),
                         ("mixed sizes", 4_000_000, "tree", "mixed")):
        usual, _ = scan_program(program, *heap)
        for name, command in commands.items():
            cost, report = scan_program(*command, *heap)
            lost = report["totals"]["unreachable_blocks"]
            if report["allocator"] != name or not 980 <= lost <= 1000:
                sys.exit(f"bench: wrong totals on {name}: {report['totals']}")
            yield (f"Scan of a tree of {title} on {name}", cost, f"on glibc: {usual}",
                   f"{cost.seconds / usual.seconds:.2f}x the time, "
                   f"{cost.peak_bytes / usual.peak_bytes:.2f}x the memory; "
                   f"paused {report['pause']:.2f} s")


def scan_redis() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        with subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", socket, "--save", "",
                               "--enable-debug-command", "yes"], stdout=subprocess.DEVNULL,
                              env={**os.environ, "LD_PRELOAD": "libc.so.6"}) as server:
            while not socket.exists() and server.poll() is None:
                time.sleep(0.01)
            try:
                measure("redis-cli", "-s", socket, "debug", "populate", 2_000_000, "key", 400)
                cost = best(*scan_command(server.pid), runs=3, keep_output=True)
            finally:
                server.kill()
    report = json.loads(cost.output)
    totals = report["totals"]
    return (f"Scan of Redis on glibc, with {totals['in_use_blocks']:,} blocks in "
            f"{totals['rss_bytes'] / 2**20:.0f} MiB", cost, "", describe(cost, report))


def service(inputs: Inputs) -> Iterator[Row]:
    yield scan_redis()
    with started(inputs.program("bench_heap"), 150_000, "tree", 200, 199) as target:
        target.stdout.readline()
        cost = best(*scan_command(target.pid, "--tree"), runs=2, keep_output=True)
    yield ("Scan of 200 processes that share 30 MiB", cost, "",
           f"{len(json.loads(cost.output)['processes'])} scanned")
