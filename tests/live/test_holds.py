"""Whatever perf-leak does, each call of the target returns what it would have returned untouched.
PERF_LEAK_HOLDS sets how often each target is held."""
import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from support.attaching import changed_code
from support.command import perf_leak
from support.recording import Recorder, begin, ready, state_of, wait_until
from support.scan_reports import Scan, knows_sleeping_threads, live, needs_ptrace
from support.skips import not_on_arm64

pytestmark = needs_ptrace

HOLDS = int(os.environ.get("PERF_LEAK_HOLDS", 8))
LOST, LOST_SIZE, KEPT_SIZE, BLOCKED_CALLS = 500, 1000, 1208, 10
MOST_PRESERVED_REGISTERS = 20
SAMPLED = not_on_arm64("there is no sampling")
KINDS = {"blocked": ["blocked"], "busy": ["busy"], "waking": ["waking"],
         "busy and masked": ["busy", "masked"], "waking and masked": ["waking", "masked"]}


def blocked_threads(process):
    """How often each has gone to sleep. A call that starts again would add one."""
    texts = (task.read_text() for task in Path(f"/proc/{process.pid}/task").glob("*/status"))
    return [re.search(r"^voluntary_ctxt_switches:\s*(\d+)", text, re.M)[1] for text in texts
            if "Name:\tblocked" in text and "sleeping" in text]


class Target:
    def __init__(self, process, kind):
        self.process, self.pid = ready(process), process.pid
        self.blocked = BLOCKED_CALLS if kind == "blocked" else 0
        wait_until(lambda: len(blocked_threads(process)) == self.blocked)
        self.sleeps = blocked_threads(process)

    def rounds(self):
        begin(self.process)
        rounds, faults = map(int, self.process.stdout.readline().split())
        assert faults == 0
        return rounds

    def assert_undisturbed(self):
        before = self.rounds()
        wait_until(lambda: self.blocked or self.rounds() > before)
        assert blocked_threads(self.process) == self.sleeps


@pytest.fixture
def target(build, start):
    return lambda kind: Target(start(build("undisturbed.c"), *KINDS[kind]), kind)


def lost_of(scan, size):
    return sum(group["unreachable_blocks"] or 0 for group in scan.groups if group["size"] == size)


@pytest.mark.parametrize("kind", KINDS)
def test_a_scan_disturbs_no_call_and_is_exact(target, kind):
    held = target(kind)
    for _ in range(HOLDS):
        scan = Scan(*live(held))
        assert lost_of(scan, KEPT_SIZE) == 0
        if knows_sleeping_threads():
            assert scan.totals["unreachable_blocks"] == lost_of(scan, LOST_SIZE) == LOST
            assert scan.report["warnings"] == []
    held.assert_undisturbed()


@pytest.mark.parametrize("kind", ["blocked", "busy", "waking"])
@pytest.mark.parametrize("lacking", ["bpf", "bpf,breakpoints", "bpf,perf"])
def test_a_lesser_kernel_costs_only_certainty(target, without, kind, lacking):
    held = target(kind)
    without(lacking)
    for _ in range(max(HOLDS // 4, 1)):
        scan = Scan(*live(held))
        assert (scan.totals["unreachable_blocks"] or 0) == lost_of(scan, LOST_SIZE) <= LOST
        assert lost_of(scan, LOST_SIZE) == LOST or "proven lost" in scan.report["warnings"][0]
        if kind == "blocked":
            assert lost_of(scan, LOST_SIZE) >= LOST - BLOCKED_CALLS * MOST_PRESERVED_REGISTERS
    held.assert_undisturbed()


@SAMPLED
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("option", [("--sample", "512K"), ("--size", "100")], ids=lambda o: o[0])
def test_a_sampler_comes_and_goes(uprobes, target, kind, option):
    held = target(kind)
    for _ in range(max(HOLDS // 4, 1)):
        perf_leak("record", "-p", held.pid, *option, "--duration", "1ms", "-o", "/dev/null")
        assert changed_code(held.pid) == []
    held.assert_undisturbed()


@pytest.mark.parametrize("kind", ["blocked", "busy"])
def test_a_hunt_disturbs_no_call(uprobes, target, kind):
    held = target(kind)
    done = perf_leak("hunt", "-p", held.pid, "--duration", "100ms", "--max-pause", "60s",
                     "--format", "json")
    assert json.loads(done.stdout)["scan"]["partial"] == (not knows_sleeping_threads())
    held.assert_undisturbed()


def test_signals_that_it_ignores_reach_no_blocked_thread(target):
    if not knows_sleeping_threads():
        pytest.skip("the main thread must be stopped here, and its signals then go to others")
    held, is_over = target("blocked"), threading.Event()

    def send():
        while not is_over.wait(0.0002):
            held.process.send_signal(signal.SIGWINCH)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        for _ in range(HOLDS):
            Scan(*live(held))
    finally:
        is_over.set()
        sender.join()
    held.assert_undisturbed()


def is_writing(process):
    call = Path(f"/proc/{process.pid}/syscall").read_text().split()
    return state_of(process.pid) == "S" and call[1:2] in (["0x1"], ["0x2"])


def test_a_stock_python_prints_all_to_a_slow_pipe(start):
    process = start("/usr/bin/python3", "-u", "-c", 'print("x" * 1000000)')
    wait_until(lambda: is_writing(process))
    assert Scan(*live(process)).totals["unreachable_blocks"] == 0
    assert len(process.stdout.read()) == 1000001


@SAMPLED
def test_a_thread_that_stays_blocked_does_not_keep_the_patch_in(uprobes, start):
    process = ready(start("/usr/bin/python3", "-u", "-c",
                          'print("ready"); input(); print("x" * 1000000)'))
    recorder = Recorder(start, "--pid", process.pid, "--size", "100")
    assert changed_code(process.pid) != []
    begin(process)
    wait_until(lambda: is_writing(process))
    assert "cannot be restored" not in recorder.stop() and changed_code(process.pid) == []
    assert len(process.stdout.read()) == 1000001


@SAMPLED
def test_a_sampler_does_not_borrow_a_thread_in_a_transfer(uprobes, build, start):
    process = ready(start(build("undisturbed.c"), "alone", stderr=subprocess.PIPE))
    wait_until(lambda: is_writing(process))
    done = perf_leak("record", "-p", process.pid, "--sample", "512K", status=1)
    assert "could cut short" in done.stderr
    assert len(process.stderr.read(1 << 20)) == 1 << 20
    assert process.communicate("\n")[0] == "0 0\n"
