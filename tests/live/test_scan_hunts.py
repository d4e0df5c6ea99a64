"""`scan` on programs with known answers, live and from a core. Each one's first comment has its
answer. A stale pointer on a stack may hold on to the latest few of the lost blocks."""
import re
import signal
from pathlib import Path

import pytest
from pytest import approx

from support.command import DATA, perf_leak
from support.recording import ready, state_of, wait_until
from support.scan_reports import Scan, core, first_screen, live, needs_ptrace, offset_of, steps
from support.skips import need_leaking_jq
from support.tracing import output_of

pytestmark = needs_ptrace
MIB = 1 << 20
CLOCK_NANOSLEEP = ("230", "115")  # on x86-64 and on arm64
both_ways = pytest.mark.parametrize("source", [live, core])


def heap_size(process):
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    found = re.search(r"^(\w+)-(\w+) .*\[heap\]", maps, re.M)
    return int(found[2], 16) - int(found[1], 16) if found else 0


def grown_to(process, size):
    wait_until(lambda: heap_size(process) >= size and state_of(process.pid) == "S")
    return process


def stopped_between_turns(process):
    """In the middle of a turn its thread holds blocks that are about to be lost."""
    def is_stopped_in_its_sleep():
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: state_of(process.pid) == "S")
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(process.pid) == "T")
        return Path(f"/proc/{process.pid}/syscall").read_text().split()[0] in CLOCK_NANOSLEEP
    wait_until(is_stopped_in_its_sleep)
    return process


@both_ways
def test_jqs_leak_is_lost(start, source):
    need_leaking_jq()
    jq = start("jq", "--unbuffered", 'ltrimstr("x")')
    jq.stdin.write("1\n" * 10000)
    jq.stdin.flush()
    assert [jq.stdout.readline() for _ in range(10000)] == ["1\n"] * 10000
    target = source(jq)

    scan = Scan(*target)
    assert 19800 <= scan.totals["unreachable_blocks"] <= 20000
    errors, messages = scan.losses[0]["path"]
    assert (scan.losses[0]["shape"], errors["min_size"], messages["type"]) == ("head", 24, "text")
    lines = first_screen(*target)
    assert re.match(r"7\d\d\.\d KiB is lost: nothing points to it\.", lines[1])
    assert re.search(r"#1 +lost .* x 24 B, and the text that only they point to", "\n".join(lines))


@both_ways
def test_what_was_lost_before_anybody_looked(build, start, source):
    target = source(grown_to(start(build("hunts/leaked_before_attach.c", "-O1")), 500 * MIB))
    scan = Scan(*target)
    [loss] = scan.losses
    assert loss["blocks"] >= 7998 and loss["bytes"] == loss["blocks"] * 65544
    assert scan.totals["in_use_blocks"] - loss["blocks"] <= 3

    lines = first_screen(*target, "--contents")
    assert re.match(r"5\d\d\.\d MiB is lost|499\.9 MiB is lost", lines[1])
    assert re.search(r'#1 +lost .* x 65,544 B text\n +"plugin-config:  plugin', "\n".join(lines))


@pytest.fixture
def cycle_and_map(build):
    return build("hunts/cycle_and_map.cc", "-O1")


def stripped(program):
    output_of("strip", program, "-o", "bare")
    return Path("bare").resolve()


def check_cycles(scan):
    """Returns how many sessions were opened."""
    [cycles] = [loss for loss in scan.losses if loss["shape"] == "cycle"]
    count = cycles["structures"]
    members = {step["type"]: step["blocks"] for step in [cycles["path"][0], *cycles["ring"]]}
    assert cycles["shape"] == "cycle" and cycles["blocks"] == 5 * count
    assert members == dict.fromkeys(["Session", "Connection", "std::shared_ptr<Session> count"],
                                    count)
    assert (cycles["path"][1]["min_size"], cycles["path"][1]["blocks"]) == (520, count)
    assert scan.blocks_of("Session", "vtable") == approx(count, abs=3)
    return count


@both_ways
def test_a_lost_cycle_is_told_from_a_growing_map(cycle_and_map, start, source):
    target = source(stopped_between_turns(grown_to(start(cycle_and_map), 500_000)))
    scan = Scan(*target)
    count = check_cycles(scan)
    log = scan.holder("audit_log")
    assert log["module"] == str(cycle_and_map) and "std::map<long, std::string>" in log["detail"]
    assert steps(log["path"]) == [(None, "std::map node", approx(count, abs=4)),
                                  ("second", "text", approx(count, abs=4))]
    assert scan.holder("cache")["blocks"] == approx(200, abs=2)
    text = "\n".join(first_screen(*target))
    assert "audit_log -> std::map node (linked) .second -> text" in text
    assert re.search(r"lost .* in [\d,]+ cycles, and the 520", text) and "may leak too" in text


@both_ways
def test_also_in_a_stripped_file(cycle_and_map, start, source):
    process = grown_to(start(stripped(cycle_and_map)), 500_000)
    scan = Scan(*source(stopped_between_turns(process)))
    count = check_cycles(scan)
    root_of_tree = offset_of(cycle_and_map, "audit_log") + 16
    assert scan.holder(f"bare+{root_of_tree:#x}")["blocks"] == approx(2 * count, abs=8)


@pytest.mark.parametrize("is_stripped", [False, True])
def test_growth_ranks_the_map_above_the_larger_cache(cycle_and_map, start, is_stripped):
    process = grown_to(start(stripped(cycle_and_map) if is_stripped else cycle_and_map), 500_000)
    scan = Scan(*live(process), "--interval", "1s")
    name = f"bare+{offset_of(cycle_and_map, 'audit_log') + 16:#x}" if is_stripped else "audit_log"
    assert scan.holders[0]["name"] == name
    # Each turn of the loop adds 72 + 104 B to the log, and loses 56 + 56 + 24 + 56 + 520 B.
    assert scan.losses[0]["bytes_per_second"] == approx(
        scan.holders[0]["bytes_per_second"] * 712 / 176, rel=0.2)


@both_ways
def test_fragmentation_is_no_leak(build, start, source):
    program = build("hunts/fragmentation.c", "-O1", DATA / "programs/named/hurry.c")
    target = source(ready(start(program)))
    scan = Scan(*target)
    assert scan.losses == [] and scan.holders[0]["name"] == "table"
    assert scan.holders[0]["bytes"] == approx(60_000_000, rel=0.01)
    # It has freed 28,000 blocks of 1,000 B, none of them beside another.
    assert scan.totals["free_bytes"] == approx(28_000 * 1008, rel=0.01)
    lines = first_screen(*target)
    assert re.search(r"of which 57\.\d MiB is held by `table`", lines[0])
    assert lines[1].startswith("Nothing is lost.")
    assert re.search(r"\n2[67]\.\d MiB is free: 2[67]\.\d MiB is pinned", "\n".join(lines))
    perf_leak("scan", *target, "--fail-on", "unreachable")
