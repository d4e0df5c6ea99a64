"""Threads and processes that come and go."""
from pathlib import Path

import pytest

from support.command import IS_SANITIZED, analyze, peak_memory, perf_leak, unfreed_by_size
from support.perfdata import CODE, ROUND, PerfData, words
from support.script import Script
from support.shapes import save

OLDER, CACHE = 0x9000, 0x7000


def test_a_second_release_is_an_echo_only_while_the_block_is_gone():
    script = Script()
    for is_allocated_again in False, True:
        script.tid = 700
        address = script.malloc(32)
        script.tid = 701
        script.event("heap__release__sdallocx", f"handle={address:#x}")
        if is_allocated_again:
            script.tid = 700
            script.malloc(32, address=address)
            script.tid = 701
        script.free(address)
    totals = analyze(save(script))["totals"]
    assert (totals["frees"], totals["unfreed_blocks"], totals["unknown_frees"]) == (3, 0, 0)


@pytest.mark.parametrize("last_frees, tid, from_start, older", [
    ([CACHE], 701, False, 0),
    (["small", CACHE], 701, False, 0),
    (["small", 0x8000, CACHE], 701, False, 0),
    ([OLDER, CACHE], 701, False, 1),
    ([OLDER, OLDER, "small", CACHE], 701, False, 1),
    ([0x8000, "small", CACHE], 701, True, 0),
    ([OLDER], 700, False, 1),
])
def test_glibcs_frees_at_a_threads_end(last_frees, tid, from_start, older):
    script = Script()
    if from_start:
        script.exec()
    script.tid = tid
    small = script.malloc(24)
    script.lines.insert(-1, "\t2724a __libc_start_call_main+0x7a (/usr/lib/libc.so.6)")
    for address in [small, *last_frees]:
        script.free(small if address == "small" else address)
    script.exit()
    assert analyze(save(script))["totals"]["unknown_frees"] == older


def test_without_a_sign_of_glibc_a_threads_last_free_is_the_programs():
    script = Script()
    script.tid = 701
    script.malloc(24)
    script.free(OLDER)
    script.exit()
    assert analyze(save(script))["totals"]["unknown_frees"] == 1


def test_text_without_exits_still_shows_a_leak_in_each_thread():
    script = Script()
    for request in range(300):
        script.time, script.tid = request / 100, 701 + request
        script.malloc(55, ["serve"])
        script.free(CACHE)
    report = analyze(save(script))
    assert report["totals"]["unknown_frees"] == 1  # the first could be the program's
    assert [site["verdict"] for site in report["leaks_by_backtrace"]] == ["leak"]


def test_a_process_that_ends_before_any_call_was_not_idle():
    perf = PerfData()
    Path("trace").write_bytes(perf.pipe([perf.comm(1, "app"), perf.exit(2)]))
    assert "The process ended before" in perf_leak("analyze", "trace", status=1).stderr


def test_a_child_that_ends_is_not_the_target_ending():
    perf = PerfData()
    records = [perf.comm(1, "app"), perf.fork(2, 900)]
    perf.pid = 900
    Path("trace").write_bytes(perf.pipe([*records, perf.exit(3)]))
    assert "was the process idle" in perf_leak("analyze", "trace", status=1).stderr


def test_another_allocator_explains_silence_better_than_an_ending():
    perf = PerfData()
    records = [perf.comm(1, "app"), perf.mapping(2, "/lib/libjemalloc.so.2"), perf.exit(3)]
    Path("trace").write_bytes(perf.pipe(records))
    assert "has libjemalloc.so.2 loaded" in perf_leak("analyze", "trace", status=1).stderr


def test_a_process_outlives_its_first_thread():
    script = Script()
    script.exec()
    script.fork(700, 701)
    first, _ = script.malloc(10), script.malloc(20)
    script.exit()
    script.tid = 701
    script.free(first)
    script.exit()
    report = analyze(save(script))
    assert unfreed_by_size(report) == {20: 1} and report["trace"]["processes"] == [
        {"pid": 700, "name": "app"}]


def forking_server(children):
    perf = PerfData()
    body = words(0x1000, 0, 0, 0, 0) + words(2 << 32 | 5) + b"/lib/one.so\0"
    records = [perf.sideband(10, 1, perf.task() + words(CODE + 0x1000 * n) + body)
               for n in range(200)]
    for number in range(children):
        time = 10 * number + 10
        perf.pid = 700
        records.append(perf.fork(time, 1000 + number))
        perf.pid = 1000 + number
        records += [*perf.malloc(time + 1, 64, 0x5000), *perf.free(time + 3, 0x5000),
                    perf.exit(time + 4), ROUND]
    Path("trace").write_bytes(perf.pipe(records))
    return "trace"


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer keeps freed memory")
@pytest.mark.long
def test_an_ended_process_costs_little_more_than_its_name():
    few, many = (peak_memory("analyze", forking_server(count)) for count in (20000, 60000))
    assert (many - few) / 40000 < 150
    assert len(analyze("trace")["trace"]["processes"]) == 60000
