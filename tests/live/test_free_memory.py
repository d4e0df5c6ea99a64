"""Memory that an allocator keeps: its parts, its pins, and each cure tried on the workload."""
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.allocators import build_on, on_each
from support.command import balanced, perf_leak
from support.recording import begin, ready, wait_until
from support.scan_reports import Scan, first_screen, live, needs_ptrace
from support.tracing import output_of

pytestmark = needs_ptrace
MIB = 1 << 20


def anonymous_bytes(process):
    rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
    lazy, whole = (int(re.search(rf"{key}: +(\d+)", rollup)[1])
                   for key in ("LazyFree", "Anonymous"))
    return (whole - lazy) * 1024


def cure_of(process, kind):
    [cure] = [cure for cure in Scan(*live(process)).report["free"]["cures"] if cure["kind"] == kind]
    assert cure["bytes"] > 30 * MIB
    return cure


def test_peaks_in_many_arenas_are_explained(build, start):
    process = ready(start(build("slack.c"), "peaks"))
    free = Scan(*live(process)).report["free"]
    assert [place["bytes"] for place in free["places"][:8]] == [approx(8 * MIB, rel=0.02)] * 8
    pins = free["pins"][0]
    assert (pins["holder"], pins["type"], pins["blocks"]) == ("results", "struct result", 8 * 32)
    assert pins["pinned_bytes"] == approx(64 * MIB, rel=0.02)
    lines = first_screen(*live(process))
    assert re.fullmatch(r"Next: malloc_trim\(0\) would return 6\d\.\d MiB, "
                        r"among 256 blocks held by `results`\.", lines[2])
    assert any("is free, in 8 arenas" in line for line in lines)


@pytest.mark.parametrize("allocator, shape", [("glibc", "peaks"), ("glibc", "burst"),
                                              ("tcmalloc", "burst")])
def test_a_call_returns_what_was_forecast(build, start, allocator, shape):
    process = ready(start(build_on(build, allocator, "slack.c"), shape))
    cure, before = cure_of(process, "release"), anonymous_bytes(process)
    begin(process)
    ready(process)
    assert cure["bytes"] == approx(before - anonymous_bytes(process), rel=0.2)


def test_malloc_trim_returns_only_whole_pages(build, start):
    process = ready(start(build("hunts/swollen.c"), "freed"))
    cure, before = cure_of(process, "release"), anonymous_bytes(process)
    begin(process)
    ready(process)
    assert cure["bytes"] == approx(before - anonymous_bytes(process), rel=0.02)


@pytest.mark.parametrize("allocator, shape, kind", [
    ("glibc", "peaks", "arenas"), ("glibc", "buffers", "threshold"),
    ("mimalloc", "burst", "release"),
    pytest.param("jemalloc", "burst", "release", marks=pytest.mark.long)])
def test_a_setting_returns_what_was_forecast(build, start, allocator, shape, kind):
    program = build_on(build, allocator, "slack.c")
    process = ready(start(program, shape))
    cure = cure_of(process, kind)
    cured = ready(start(program, shape, env=dict([cure["action"].split("=", 1)])))
    wait_until(lambda: anonymous_bytes(process) - anonymous_bytes(cured)
               == approx(cure["bytes"], rel=0.2))


def test_malloc_trim_is_not_offered_for_the_tops_of_other_arenas(build, start):
    process = ready(start(build("slack.c"), "buffers"))
    assert "MALLOC_MMAP_THRESHOLD_" in first_screen(*live(process))[2]
    before = anonymous_bytes(process)
    begin(process)
    ready(process)
    assert anonymous_bytes(process) == approx(before, rel=0.05)


@on_each()
def test_pins_that_lie_apart_return_what_was_forecast(build, start, allocator):
    """The allocator is also told to give back what it can, as it would in time."""
    program = build_on(build, allocator, "hunts/swollen.c")
    settings = {"MALLOC_CONF": "dirty_decay_ms:0", "MIMALLOC_DECOMMIT_DELAY": "0",
                "MIMALLOC_PURGE_DELAY": "0", "TCMALLOC_AGGRESSIVE_DECOMMIT": "1"}
    process, cured = (ready(start(program, mode, env=settings)) for mode in ("freed", "apart"))
    assert cure_of(process, "move")["bytes"] == approx(
        anonymous_bytes(process) - anonymous_bytes(cured), rel=0.2)


def test_a_hunt_names_the_code_that_makes_the_pins(build, start, uprobes):
    process = start(build("hunts/arena_peaks.c", "-O1"))
    perf_leak("hunt", "--pid", process.pid, "--duration", "7s", "--keep", "kept")
    report = balanced(json.loads(perf_leak("analyze", "kept", "--format=json").stdout))
    conclusion = report["conclusion"]
    assert [conclusion[key] for key in ("state", "kind", "name")] == ["growth", "free", "glibc"]
    assert re.fullmatch(r"malloc_trim\(0\) would return .* MiB, among \d+ blocks "
                        r"from log_result\(\), held by `results`\.", conclusion["next"])
    [finding] = [finding for finding in report["findings"] if finding["name"] == "log_result"]
    assert "from log_result(), held by `results`  #1\n" in perf_leak("analyze", "kept").stdout
    assert finding["pinned_bytes"] == approx(conclusion["bytes"], rel=0.2)


@pytest.mark.stock
def test_redis_agrees_with_its_own_figures(start):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    socket = Path("socket").absolute()
    server = start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                   "--enable-debug-command", "yes", stdout=subprocess.DEVNULL)
    wait_until(socket.exists)

    def ask(*words):
        return output_of("redis-cli", "-s", socket, *words)

    def figure(name):
        return int(re.search(rf"{name}:(\d+)", ask("info", "memory"))[1])

    # It does not count what Lua and its libraries take.
    uncounted = Scan(*live(server)).totals["in_use_bytes"] - figure("used_memory")
    assert 0 < uncounted < MIB

    def compare():
        scan = Scan(*live(server))
        assert scan.totals["in_use_bytes"] - uncounted == approx(figure("used_memory"), rel=0.005)
        assert scan.report["allocator"] == "jemalloc" and scan.report["warnings"] == []
        assert scan.holders[0]["name"].startswith("server")
        assert scan.totals["unreachable_bytes"] < 4096
        return scan.report

    for keys in 200000, 400000:
        ask("debug", "populate", keys, "key", 500)
        assert compare()["conclusion"]["kind"] == "held"
    ask("eval", "for i = 0, 399999 do if i % 8 > 0 then redis.call('del', 'key:' .. i) end end", 0)
    report = compare()
    assert (report["conclusion"]["kind"], report["conclusion"]["name"]) == ("free", "jemalloc")
    assert report["free"]["pins"][0]["holder"].startswith("server")
    # It refreshes this figure only now and then.
    wait_until(lambda: report["free"]["pinned_bytes"]
               == approx(figure("allocator_frag_bytes"), rel=0.05))
