"""What CPython's objects and frames cost, for scripts/bench."""
import json
import os
import signal
import subprocess
import sys
from typing import Iterator

from bench_inputs import PERF_LEAK, ROOT, Inputs
from bench_measure import Row, best, measure
from bench_scan import ask, scan_command, started

PROGRAM = ROOT / "test-data/programs/python/bench.py"


def against_guppy(python: str) -> Row:
    with started(python, PROGRAM, "objects") as target:
        target.stdout.readline()
        cost = best(*scan_command(target.pid), runs=3, keep_output=True)
        theirs = min(ask(target) for _ in range(3))
    report = json.loads(cost.output)
    if sum(group["blocks"] for group in report["groups"] if group["type"] == "Request") != 10**6:
        sys.exit("bench: wrong count of objects")
    return (f"Scan of six million Python objects in {report['totals']['rss_bytes'] >> 20} MiB",
            cost, f"guppy3's table by class: {theirs:.3g} s",
            f"{theirs / cost.seconds:.1f}x as fast; paused {report['pause']:.2f} s, "
            f"1/{theirs / report['pause']:.0f} of that")


def traced_call(target: subprocess.Popen, environment: dict) -> float:
    command = [PERF_LEAK, "record", "--pid", str(target.pid), "-o", "/dev/null"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True,
                          env={**os.environ, **environment}) as recorder:
        while "recording process" not in recorder.stderr.readline() and recorder.poll() is None:
            pass
        seconds = ask(target)
        recorder.send_signal(signal.SIGINT)
        recorder.communicate()
    return seconds * 1e6


def frames(inputs: Inputs, python: str, depth: int) -> Row:
    without = {"LD_PRELOAD": str(inputs.program("lesser_kernel", "-shared", "-fPIC")),
               "WITHOUT": "bpf"}
    with started(python, PROGRAM, "calls", depth) as target:
        target.stdout.readline()
        turns = [(traced_call(target, {}), traced_call(target, without)) for _ in range(5)]
    ours, plain = map(min, zip(*turns))
    return (f"A traced malloc and free beneath {depth} frames of Python", f"{ours:.1f} µs",
            f"without those frames: {plain:.1f} µs", f"{ours / plain - 1:.0%} more")


def python(inputs: Inputs) -> Iterator[Row]:
    folder = inputs.folder / "python"
    if not folder.exists():
        measure("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "python=3.11",
                "guppy3")
    yield against_guppy(str(folder / "bin/python"))
    for depth in 10, 100:
        yield frames(inputs, str(folder / "bin/python"), depth)
