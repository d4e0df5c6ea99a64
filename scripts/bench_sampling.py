"""The section of scripts/bench on what `--sample` costs the target."""
import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from bench_hosts import PIPES, recorded
from bench_inputs import Inputs
from bench_measure import Row, Word

SAMPLE = "--sample=512K"
TURNS = 7
ROUNDS = 10
PAIRS = 500_000
REDIS_WINDOW = 0.1


def least_in_turns(*ways: Callable[[], float]) -> list[float]:
    """The ways take turns, so that a change in the machine's speed touches them alike."""
    turns = [[way() for way in ways] for _ in range(TURNS)]
    return [min(costs) for costs in zip(*turns)]


def pair_cost(command: list[Word], is_sampled: bool = False) -> float:
    """In nanoseconds, over the fastest round of hunts/busy.c."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, **PIPES) as target:
        def next_round() -> float:
            print(PAIRS, file=target.stdin, flush=True)
            return next(float(line) for line in target.stdout if re.fullmatch(r"[\d.]+\n", line))

        next_round()
        with recorded(target.pid, SAMPLE) if is_sampled else contextlib.nullcontext():
            cost = min(next_round() for _ in range(ROUNDS))
        target.communicate()
    return cost


def pairs(inputs: Inputs) -> Iterator[Row]:
    busy, cpus = inputs.program("hunts/busy"), os.cpu_count()
    with tempfile.TemporaryDirectory(dir=inputs.folder) as scratch:
        alone, sampled, theirs, all_alone, all_sampled = least_in_turns(
            lambda: pair_cost([busy]), lambda: pair_cost([busy], True),
            lambda: pair_cost(["heaptrack", "-o", Path(scratch, "profile"), busy]),
            lambda: pair_cost([busy, cpus]), lambda: pair_cost([busy, cpus], True))
    added, all_added = sampled - alone, all_sampled - all_alone
    yield (f"Time that `{SAMPLE}` adds to a pair of {alone:.1f} ns", f"{added:.1f} ns",
           f"heaptrack: {theirs - alone:.0f} ns", f"1/{(theirs - alone) / added:.0f}")
    yield (f"The same in {cpus} threads, to a pair of {all_alone:.1f} ns", f"{all_added:.1f} ns",
           f"one thread: {added:.1f} ns", f"{all_added / added:.2f}x")


@contextlib.contextmanager
def running(*command: Word) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def connect(path: Path) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    for _ in range(100):
        if client.connect_ex(str(path)) == 0:
            return client
        time.sleep(0.05)
    sys.exit("bench: Redis did not start")


def request_cost(client: socket.socket) -> float:
    """In nanoseconds of CPU, by Redis's own counts, over the fastest window."""
    def counts() -> tuple[float, int]:
        client.sendall(b"INFO stats cpu\r\n")
        said = b""
        while not said.endswith(b"\r\n\r\n") or b"used_cpu_user:" not in said:
            said += client.recv(1 << 16)
        info = dict(re.findall(r"(\w+):([\d.]+)", said.decode()))
        return (float(info["used_cpu_sys"]) + float(info["used_cpu_user"]),
                int(info["total_commands_processed"]))

    def next_window() -> float:
        seconds, requests = counts()
        time.sleep(REDIS_WINDOW)
        later_seconds, later_requests = counts()
        return (later_seconds - seconds) / (later_requests - requests) * 1e9

    return min(next_window() for _ in range(ROUNDS))


def redis(inputs: Inputs) -> Iterator[Row]:
    load = inputs.program("redis_load")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "socket")
        with (running("redis-server", "--port", 0, "--unixsocket", path, "--save", "") as server,
              connect(path) as client, running(load, path)):
            def while_sampled() -> float:
                with recorded(server.pid, SAMPLE):
                    return request_cost(client)

            alone, sampled = least_in_turns(lambda: request_cost(client), while_sampled)
    yield (f"CPU for a request of a saturated, pipelined Redis, with `{SAMPLE}`",
           f"{sampled:.0f} ns", f"untraced: {alone:.0f} ns", f"{sampled / alone:.3f}x")


def sampling(inputs: Inputs) -> Iterator[Row]:
    yield from pairs(inputs)
    yield from redis(inputs)
