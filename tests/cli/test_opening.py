"""The conclusion, its three lines and the notes, on made-up traces."""
import math

import pytest
from pytest import approx

from support import shapes
from support.command import analyze, cause, perf_leak
from support.script import Script
from support.shapes import CYCLES, run_cycles, save

KIB, MIB = 1 << 10, 1 << 20


def opening(script, *arguments):
    return perf_leak("analyze", save(script), *arguments).stdout.split("\n\n")[0].splitlines()


def state_of(script, *arguments):
    return analyze(save(script), *arguments)["conclusion"]["state"]


def notes_of(script, *arguments):
    return analyze(save(script), *arguments)["notes"]


def leak(script, _):
    script.malloc(52, ["copy_name", "serve", "main"])


def with_rss(rss_at, work=lambda *_: None, script=None):
    """Ten seconds, with a reading of RSS in each of the 201 cycles."""
    script = script or Script()
    for i in range(CYCLES + 1):
        script.time = i / 20
        script.free(script.malloc(16, ["scratch", "serve", "main"]))
        work(script, i)
        script.rss(50 * MIB + rss_at(i))
    return script


def climbing(i):
    return i * 100 * KIB


def test_growth_outside_the_heap_is_the_answer():
    report = analyze(save(with_rss(climbing)))
    assert cause(report) == ("growth", "mapped", None) and report["account"] is None
    assert report["conclusion"]["bytes_per_second"] == approx(2000 * KIB)
    assert report["answer"] == (
        "app (700) grows by 2.0 MiB/s: more and more is in anonymous mappings.")
    assert report["rss"] == {"bytes": 20000 * KIB, "seconds": approx(10), "cause": "outside",
                             "bytes_per_second": approx(2000 * KIB)}
    assert report["growth"]["rss_bytes"] == approx(10000 * KIB, rel=0.02)
    assert "--probes mmap" in report["conclusion"]["next"]


def test_a_late_allocation_does_not_shorten_the_span():
    script = Script()
    for i in range(101):
        script.time = i / 10
        script.rss((10 + i) * MIB)
        if i == 90:
            script.malloc(10)
    assert analyze(save(script))["rss"]["bytes"] == 100 * MIB
    assert analyze(save(script), "--from", "7s")["rss"]["bytes"] == 30 * MIB
    assert analyze(save(script))["growth"]["rss_bytes"] == approx(50 * MIB, rel=0.03)


@pytest.mark.parametrize("rss_at, state, start", [
    (lambda i: i * 2 * KIB, "growth", "grows by 40.0 KiB/s"),
    (lambda i: i // 20 * MIB, "growth", "grows by 1.0 MiB/s"),
    (lambda i: i * MIB + i % 20 * MIB, "growth", "grows by 20.0 MiB/s"),
    (lambda i: (i >= 80) * 8 * MIB, "steady", "is steady: it grew at first, and not in the last 6"),
    (lambda i: (i >= 160) * 8 * MIB, "undecided", "may grow by 819.2 KiB/s"),
    (lambda i: i % 41 * MIB, "steady", "is steady: nothing"),
    (lambda i: i % 101 * MIB, "steady", "is steady: nothing"),
    (lambda i: (i >= 150) * 300 * KIB, "steady", "is steady: nothing"),
    (lambda i: -climbing(i), "steady", "is steady: nothing"),
], ids=["slow", "stairs", "rising saw-tooth", "early step", "late step", "saw-tooth",
        "two long teeth", "stray pages", "falling"])
def test_shapes_of_rss(rss_at, state, start):
    report = analyze(save(with_rss(rss_at)))
    assert report["conclusion"]["state"] == state
    assert report["answer"].startswith("app (700) " + start)


def test_steady_says_what_could_hide_and_needs_time():
    script = with_rss(lambda _: 0)
    assert opening(script)[1] == "A leak slower than 12.8 KiB/s could hide in that time."
    assert state_of(script, "--to", "3s") == "undecided"


@pytest.mark.parametrize("rss_at, state", [(lambda i: min(i, 90) * MIB, "steady"),
                                           (climbing, "growth")])
def test_start_up_is_left_out(rss_at, state):
    script = Script()
    script.exec()
    assert state_of(with_rss(rss_at, script=script)) == state


def test_the_pages_that_a_child_brings_along_are_no_growth():
    def work(script, i):
        if i >= 100:
            script.pid = script.tid = 701
            script.rss(50 * MIB)
            script.pid = script.tid = 700

    assert state_of(with_rss(lambda _: 0, work)) == "steady"


def test_growth_in_traced_blocks_is_not_called_outside():
    def work(script, i):
        if i == 0:
            script.malloc(32 * MIB, ["table", "main"])

    report = analyze(save(with_rss(climbing, work)))
    assert report["rss"]["cause"] == "traced"
    assert cause(report)[1:] == (None, "table") and cause(report)[0] != "leak"


def test_blocks_that_a_filter_hides_may_explain_it():
    def work(script, _):
        script.malloc(100 * KIB, ["big", "main"])

    assert cause(analyze(save(with_rss(climbing, work)), "--size", 16))[1] == "unexplained"


def test_growth_by_blocks_that_replace_older_ones_is_fragmentation():
    def work(script, i):
        script.free(0x10000 + 0x100 * i)
        script.malloc(100 * KIB, ["replace", "main"])

    report = analyze(save(with_rss(climbing, work)))
    assert report["rss"]["cause"] == "fragmentation"
    assert cause(report)[:2] == ("growth", "free")


def test_a_small_leak_does_not_lead_beside_a_far_larger_late_rise():
    script = with_rss(lambda i: climbing(max(i - 150, 0)), leak)
    assert cause(analyze(save(script)))[:2] == ("undecided", "mapped")
    assert "It also leaks" in opening(script)[1]
    perf_leak("analyze", save(script), "--fail-on", "leak", status=3)


def test_a_small_leak_beside_growth_outside_is_listed_and_fails():
    script = with_rss(climbing, leak)
    report = analyze(save(script))
    assert cause(report)[:2] == ("growth", "mapped") and report["findings"][0]["verdict"] == "leak"
    assert "It also leaks 1.2 KiB/s." in opening(script)[1]  # chunks of 64 B, 20 times a second
    perf_leak("analyze", save(script), "--fail-on", "leak", status=3)


def test_a_late_leaks_share_of_rss_is_of_its_own_span():
    def work(script, i):
        if i >= 100:
            script.malloc(100 * KIB, ["late", "main"])

    assert analyze(save(with_rss(climbing, work)))["growth"]["rss_share"] == approx(1, abs=0.01)


@pytest.mark.parametrize("program, name, step", [
    ("python3.11", "CPython", "tracemalloc"), ("libruby-3.1.so.3.1.2", "Ruby", "ObjectSpace"),
    ("php-fpm8.2", "PHP", "memory_get_usage"), ("node", "V8", "node inspect"),
    ("libjvm.so", "JVM", "GC.class_histogram"), ("phpstorm", None, "--probes mmap")])
def test_each_runtime_has_its_next_step(program, name, step):
    report = analyze(save(with_rss(climbing, script=Script(program))))
    assert cause(report) == ("growth", "collector" if name else "mapped", name)
    assert step in report["conclusion"]["next"]


@pytest.mark.parametrize("function", ["f" * 300, "é" * 200, "a::b::" * 40 + "c(int)", "\1" * 90])
def test_no_name_makes_a_line_too_long(function):
    lines = opening(run_cycles(lambda script, _: script.malloc(52, [function, "main"])))
    assert len(lines) == 3 and all(len(line.encode()) <= 100 for line in lines)
    assert lines[0].startswith("app (700) leaks") and lines[0].endswith(".")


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
    assert opening(script)[::2] == [
        "app (700) shows no growth in `heap`, but another resource leaks.",
        "Next: analyze the trace with --resource fopen."]
    assert notes_of(script) == [
        "The resource `fopen` is leaking 100 handles/s: see --resource fopen."]
    assert analyze(save(script))["other_resources"] == [
        {"resource": "fopen", "unit": "handles", "leaks": 1, "bytes_per_second": approx(100)}]
    both = run_cycles(lambda script, i: (leak(script, i), open_file(script, i)))
    assert notes_of(both)[0].startswith("The resource `fopen` is leaking")
    assert notes_of(both, "--resource", "fopen")[0].startswith("The resource `heap` is leaking 5.1")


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
    assert "leaks 100 handles/s" in text and "open_log" in text
    if mappings_leak:
        assert "leaks 400.0 KiB/s" in text and "map_file" in text
    else:
        assert "Resource mmap: app (700) showed no growth" in text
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
    notes = [note for note in notes_of(script) if "way out" in note]
    assert notes == ends * ["The program released 201.0 KiB on its way out; --to peak shows what "
                            "it held."]


def test_the_header_names_the_target_though_only_its_child_allocates():
    script = Script("launcher")
    script.rss(MIB)
    script.fork(701, 701)
    script.comm, script.pid, script.tid = "worker", 701, 701
    script.exec()
    assert opening(run_cycles(leak, script=script))[0].startswith("launcher (700, 2 processes) ")


@pytest.mark.parametrize("seconds, program, caveat", [
    (2, "app", ["In only 2.0 s, a filling cache would look the same; to be sure, watch it for "
                "1 min."]),
    (2, "node", ["In only 2.0 s, a filling cache or garbage that awaits collection would look the "
                 "same; to be sure, watch it for 5 min."]),
    (100, "app", [])])
def test_a_short_trace_says_how_long_to_record(seconds, program, caveat):
    script = Script(program)
    for i in range(CYCLES + 1):
        script.time = seconds * i / CYCLES
        leak(script, i)
    assert [note for note in notes_of(script) if "to be sure" in note] == caveat


def test_slowing_growth_needs_a_longer_trace():
    script = Script()
    for i in range(1000):
        script.time = -40 * math.log(1 - i / 999 * (1 - math.exp(-2.5)))
        leak(script, i)
    lines = opening(script)
    assert lines[0].startswith("app (700) may leak: it keeps what copy_name() allocates")
    assert "--duration 10m" in lines[2]


def test_several_sites_are_one_cause():
    def work(script, i):
        script.malloc(52, ["copy_name", "parse", "serve", f"route{i % 4}", "main"])

    report = analyze(save(run_cycles(work)))
    assert [len(finding["sites"]) for finding in report["findings"]] == [4]
    assert cause(report) == ("leak", None, "copy_name")
    assert report["conclusion"]["finding"] == report["findings"][0]["id"]
