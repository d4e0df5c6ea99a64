"""A live block is never called lost: its root is read, or else the claim shrinks."""
import os
from pathlib import Path

import pytest

from support.command import perf_leak
from support.recording import wait_until
from support.scan_reports import Scan, core, knows_sleeping_threads, live, needs_ptrace

pytestmark = needs_ptrace

LOST, LOST_SIZE, KEPT_SIZE = 500, 1000, 16392
IN_MEMORY = ["ucontext", "setjmp", "shifted-1", "shifted-8", "shifted-12", "shifted-16"]
IN_KERNEL = ["pipe", "stream", "queued-signals", "signal-stack"]
SHARED = ["read-only", "not-mapped-in", "paged-out"]


@pytest.fixture
def target(build, start):
    def start_target(how, *flags, wrapper=()):
        process = start(*wrapper, build("hidden_roots.c", "-U_FORTIFY_SOURCE", *flags), how)
        if process.stdout.readline() != "ready\n":
            assert how.startswith("pending")
            pytest.skip("io_uring is turned off")
        return process

    return start_target


def lost_by_size(scan):
    return {group["size"]: group["unreachable_blocks"] for group in scan.groups
            if group["unreachable_blocks"]}


@pytest.mark.parametrize("how", IN_MEMORY + SHARED + IN_KERNEL)
def test_a_root_that_can_be_read_is(target, how):
    if (how in SHARED and os.geteuid() != 0) or (how == "signal-stack"
                                                 and not knows_sleeping_threads()):
        pytest.skip("it cannot be read here")
    scan = Scan(*live(target(how)))
    assert lost_by_size(scan) == {LOST_SIZE: LOST} and scan.report["warnings"] == []


@pytest.mark.parametrize("how", ["shifted-8", "shifted-16"])
def test_shifted_pointers_to_low_addresses(target, how):
    """Among random addresses, half of a high one can look like a lost block's. So can the
    dynamic linker's counts of cycles, and below 1 GiB so can a thread's id, shifted by a byte."""
    process = target(how, "-static", "-Wl,-Ttext-segment=0x50000000",
                     wrapper=("setarch", "--addr-no-randomize"))
    assert lost_by_size(Scan(*live(process))) == {LOST_SIZE: LOST}


@pytest.mark.parametrize("how, cause", [("pending-reads", "pending requests"),
                                        ("pending-timeouts", "pending requests"),
                                        ("packets", "sent to itself")])
def test_each_pointer_that_cannot_be_read_spares_a_block(target, how, cause):
    scan = Scan(*live(target(how)))
    [(size, blocks)] = lost_by_size(scan).items()
    assert size == LOST_SIZE and LOST - 4 * 20 <= blocks < LOST
    assert scan.report["partial"] and cause in scan.report["warnings"][0]


@pytest.mark.parametrize("source", [live, core])
def test_a_signal_stack_that_cannot_be_read_spares_only_large_blocks(target, without, source):
    arguments = source(target("signal-stack"))
    without("bpf")
    scan = Scan(*arguments)
    assert lost_by_size(scan) == {LOST_SIZE: LOST}
    assert scan.holder("unknown")["bytes"] == KEPT_SIZE
    assert "signal stack" in scan.report["warnings"][0]


def test_a_pipe_is_read_though_its_descriptor_cannot_be_taken(target, without):
    process = target("pipe")
    without("pidfd")
    assert lost_by_size(Scan(*live(process))) == {LOST_SIZE: LOST}


def test_a_pipe_that_a_splice_has_locked_is_not_waited_for(target):
    process = target("locked-pipe")
    [splicer] = {task for task in Path(f"/proc/{process.pid}/task").iterdir()
                 if task.name != str(process.pid)}
    wait_until(lambda: "sleeping" in (splicer / "status").read_text())
    scan = Scan(*live(process))
    assert lost_by_size(scan) == {} and "sent to itself" in scan.report["warnings"][0]


def test_a_core_that_waits_in_epoll_proves_no_loss(build, start):
    process = start(build("hidden_roots.c", "-U_FORTIFY_SOURCE"), "epoll")
    wait_until(lambda: "poll" in Path(f"/proc/{process.pid}/wchan").read_text())
    assert lost_by_size(Scan(*live(process))) == {LOST_SIZE: LOST}
    scan = Scan(*core(process))
    assert lost_by_size(scan) == {} and "epoll" in scan.report["warnings"][0]


def shared_memory_of(process):
    return Path(f"/proc/{process.pid}/status").read_text().split("RssShmem:")[1].split()[0]


def test_reading_a_shared_file_maps_nothing_in(target):
    process = target("not-mapped-in")
    before = shared_memory_of(process)
    perf_leak("scan", *live(process))
    assert shared_memory_of(process) == before
