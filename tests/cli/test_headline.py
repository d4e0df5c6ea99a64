"""The headline and its notes, on made-up traces."""
import math
import re

import pytest
from pytest import approx

from support import shapes
from support.command import analyze, perf_leak
from support.script import Script
from support.shapes import CYCLES, run_cycles, save

KIB, MIB = 1 << 10, 1 << 20


def headline(script, *arguments):
    return perf_leak("analyze", save(script), *arguments).stdout.split("\n\n")[0].splitlines()


def leak(script, _):
    script.malloc(52, ["copy_name", "serve", "main"])


def with_rss(rss_at, work=lambda *_: None, script=None):
    """Two seconds, with a reading of RSS in each of the 201 cycles."""
    def cycle(script, i):
        work(script, i)
        script.rss(50 * MIB + rss_at(i))

    return run_cycles(cycle, CYCLES + 1, script)


def climbing(i):
    return i * 100 * KIB


def test_growth_outside_the_heap_is_the_answer():
    report = analyze(save(with_rss(climbing)))
    assert report["answer"] == "RSS grew by 19.5 MiB in 2.0 s (9.8 MiB/s), outside what was traced."
    assert report["rss"] == {"bytes": 20000 * KIB, "seconds": approx(2), "cause": "outside",
                             "bytes_per_second": approx(10000 * KIB)}
    assert report["growth"]["rss_bytes"] == approx(10000 * KIB, rel=0.02)
    assert "perf-leak watch" in report["notes"][0]


def test_a_late_allocation_does_not_shorten_the_span():
    script = Script()
    for i in range(101):
        script.time = i / 10
        script.rss((10 + i) * MIB)
        if i == 90:
            script.malloc(10)
    assert "RSS grew by 100.0 MiB in 10.0 s (10.0 MiB/s)" in headline(script)[1]
    assert "RSS grew by 30.0 MiB in 3.0 s" in headline(script, "--from", "7s")[1]
    assert analyze(save(script))["growth"]["rss_bytes"] == approx(50 * MIB, rel=0.03)


@pytest.mark.parametrize("rss_at, start", [
    (lambda i: i * 2 * KIB, "RSS grew by 400.0 KiB in 2.0 s (200.0 KiB/s), outside"),
    (lambda i: (i >= 80) * 8 * MIB, "RSS grew by 8.0 MiB in 2.0 s (4.0 MiB/s, but level for the "
                                    "last 1.2 s), outside"),
    (lambda i: i % 41 * MIB, "Nothing grows"),
    (lambda i: (i >= 150) * 300 * KIB, "Nothing grows"),
    (lambda i: -climbing(i), "Nothing grows"),
], ids=["slow", "step", "sawtooth", "stray pages", "falling"])
def test_shapes_of_rss(rss_at, start):
    assert headline(with_rss(rss_at))[1].startswith(start)


@pytest.mark.parametrize("rss_at, start", [
    (lambda i: min(i, 90) * MIB, "Nothing grows"),
    (climbing, "RSS grew by 9.8 MiB in the last 1.0 s (9.8 MiB/s)"),
])
def test_start_up_is_left_out(rss_at, start):
    script = Script()
    script.exec()
    assert headline(with_rss(rss_at, script=script))[1].startswith(start)


def test_the_pages_that_a_child_brings_along_are_no_growth():
    def work(script, i):
        if i >= 100:
            script.pid = script.tid = 701
            script.rss(50 * MIB)
            script.pid = script.tid = 700

    assert headline(with_rss(lambda _: 0, work))[1].startswith("Nothing grows")


def test_growth_in_traced_blocks_is_not_called_outside():
    def work(script, i):
        if i == 0:
            script.malloc(32 * MIB, ["table", "main"])

    report = analyze(save(with_rss(climbing, work)))
    assert report["rss"]["cause"] == "traced"
    assert report["answer"].startswith("No leak is certain. RSS grew by 19.5 MiB")
    assert "outside" not in report["answer"]


def test_blocks_that_a_filter_hides_may_explain_it():
    def work(script, _):
        script.malloc(100 * KIB, ["big", "main"])

    assert "outside" not in "".join(headline(with_rss(climbing, work), "--size", 16))


def test_growth_by_blocks_that_replace_older_ones_is_fragmentation():
    def work(script, i):
        script.free(0x10000 + 0x100 * i)
        script.malloc(100 * KIB, ["replace", "main"])

    report = analyze(save(with_rss(climbing, work)))
    assert report["rss"]["cause"] == "fragmentation"
    assert "fragmentation" in report["notes"][0]


def test_a_small_leak_beside_growth_outside():
    lines = headline(with_rss(climbing, leak))
    assert lines[1].startswith("Leaking 5.1 KiB/s")
    assert lines[2] == ("RSS grew by 19.5 MiB in 2.0 s (9.8 MiB/s), and these leaks explain only "
                        "part of it: most is outside what was traced.")


def test_a_late_leaks_share_of_rss_names_its_span():
    def work(script, i):
        if i >= 100:
            script.malloc(100 * KIB, ["late", "main"])

    assert re.search(r"100% of RSS growth from 1\.0 s on", headline(with_rss(climbing, work))[1])


@pytest.mark.parametrize("program, step", [
    ("python3.11", "PYTHONMALLOC=malloc"), ("libruby-3.1.so.3.1.2", "ObjectSpace"),
    ("php-fpm8.2", "USE_ZEND_ALLOC=0"), ("node", "--heapsnapshot-signal"),
    ("libjvm.so", "GC.class_histogram"), ("phpstorm", "perf-leak watch")])
def test_each_runtime_has_its_next_step(program, step):
    assert step in headline(with_rss(climbing, script=Script(program)))[2]


@pytest.mark.parametrize("rss_at, said", [
    (lambda i: i * MIB, "RSS grew by 20.0 MiB in 2.0 s (10.0 MiB/s), outside what was traced."),
    (lambda i: 0, "it holds 21 samples")])
def test_a_trace_without_calls_fails_but_tells_of_rss(rss_at, said):
    script = Script()
    for i in range(21):
        script.time = i / 10
        script.rss(MIB + rss_at(i))
    message = perf_leak("analyze", save(script), status=1).stderr
    assert "no allocator events" in message and said in message


def open_file(script, i):
    shapes.acquire_handle(script, 0x1000 + i)


def test_a_leak_of_another_resource_is_told():
    script = run_cycles(open_file)
    assert headline(script)[1] == ("No leak is certain in `heap`. The resource `fopen` is leaking "
                                   "100 handles/s: see --resource fopen.")
    assert analyze(save(script))["other_resources"] == [
        {"resource": "fopen", "unit": "handles", "leaks": 1, "bytes_per_second": approx(100)}]
    both = run_cycles(lambda script, i: (leak(script, i), open_file(script, i)))
    assert headline(both)[2].startswith("The resource `fopen` is leaking")
    assert headline(both, "--resource", "fopen")[2].startswith("The resource `heap` is leaking 5.1")


@pytest.mark.parametrize("mappings_leak", [False, True])
def test_without_a_heap_the_summary_covers_every_resource(mappings_leak):
    script = Script()
    for i in range(CYCLES):
        script.time = i / 100
        shapes.mmap(script, 0x7F0000000000 + (i << 20), 4096)
        if not mappings_leak:
            shapes.munmap(script, 0x7F0000000000 + (i << 20), 4096)
        open_file(script, i)
    text = perf_leak("analyze", save(script), "--fail-on", "leak", status=3).stdout
    assert "Leaking 100 handles/s" in text and "open_log" in text
    if mappings_leak:
        assert "Leaking 400.0 KiB/s" in text and "map_file" in text
    else:
        assert "Resource mmap: Nothing grows" in text
    assert "--resource: mmap, fopen" in perf_leak("analyze", save(script), "--format", "json",
                                                  status=1).stderr


@pytest.mark.parametrize("ends", [False, True])
def test_only_a_process_that_ended_has_a_way_out(ends):
    held = []
    script = with_rss(lambda _: 0, lambda script, _: held.append(script.malloc(1024, ["hoard"])))
    for address in held:
        script.time += 1e-5
        script.free(address)
    if ends:
        script.exit()
    notes = [line for line in headline(script) if "way out" in line]
    assert notes == ends * ["The program released 201.0 KiB on its way out; --to peak shows what "
                            "it held."]


def test_the_header_names_the_target_though_only_its_child_allocates():
    script = Script("launcher")
    script.rss(MIB)
    script.fork(701, 701)
    script.comm, script.pid, script.tid = "worker", 701, 701
    script.exec()
    assert headline(run_cycles(leak, script=script))[0].startswith(
        "launcher (700) and 1 more process  ")


@pytest.mark.parametrize("seconds, program, caveat", [
    (2, "app", ["In only 2.0 s, a filling cache would look the same; to be sure, record for "
                "1 min."]),
    (2, "node", ["In only 2.0 s, a filling cache or garbage that awaits collection would look the "
                 "same; to be sure, record for 5 min."]),
    (100, "app", [])])
def test_a_short_trace_says_how_long_to_record(seconds, program, caveat):
    script = Script(program)
    for i in range(CYCLES + 1):
        script.time = seconds * i / CYCLES
        leak(script, i)
    assert [line for line in headline(script) if "record for" in line] == caveat


def test_slowing_growth_needs_a_longer_trace():
    script = Script()
    for i in range(1000):
        script.time = -40 * math.log(1 - i / 999 * (1 - math.exp(-2.5)))
        leak(script, i)
    lines = headline(script)
    assert lines[1].startswith("No leak is certain.")
    assert lines[2].endswith("100.0 s is too short to tell a leak from a filling cache; record for "
                             "10 min.")


def test_findings_are_counted_where_they_have_several_sites():
    def work(script, i):
        script.malloc(52, ["copy_name", "parse", "serve", f"route{i % 4}", "main"])

    assert re.match(r"Leaking 5\.\d KiB/s in 1 finding \(4 sites\)", headline(run_cycles(work))[1])
