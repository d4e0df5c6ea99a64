"""What a finding is made of, and what the summary and JSON say of it."""
import collections

import pytest
from pytest import approx

from support.command import analyze, functions, perf_leak
from support.script import Script
from support.shapes import CYCLE_TIME, CYCLES, run_cycles, save


def open_session(script, _):
    for size, function in (512, "make_buffer"), (56, "make_peer"), (41, "copy_name"):
        script.time += 1e-5
        script.malloc(size, [function, "open_session", "serve", "main"])


def test_the_json_of_one_operation():
    report = analyze(save(run_cycles(open_session)), "--cycles", CYCLES)
    [finding], sites = report["findings"], report["leaks_by_backtrace"]
    assert finding.items() >= {
        "name": "open_session", "verdict": "leak", "reason": "survivors-pile-up", "pids": [700],
        "blocks": 3 * CYCLES, "bytes": 609 * CYCLES, "ended_bytes": 0, "smallest": 41,
        "largest": 512, "bytes_per_cycle": approx(609),
        "bytes_per_second": approx(609 / CYCLE_TIME, rel=0.02)}.items()
    assert functions(finding) == ["open_session", "serve", "main"]
    assert [site["name"] for site in sites] == ["make_buffer", "make_peer", "copy_name"]
    assert finding["sites"] == [site["id"] for site in sites]
    assert {(site["finding"], site["verdict"]) for site in sites} == {(finding["id"], "leak")}


def test_the_sites_of_an_operation_stand_under_its_name():
    text = perf_leak("analyze", save(run_cycles(open_session))).stdout
    places = [text.index(word, text.index("\n#1")) for word in
              ("under open_session:", "make_buffer", "make_peer", "copy_name", "called from serve")]
    assert places == sorted(places) and "#2" not in text


@pytest.mark.parametrize("leaks", [0, 1, 3, 40])
def test_the_summary_fits_a_screen_and_has_no_stack_for_what_is_level(leaks):
    def deep(name, route):
        return [name, *(f"{route}_{name}_{depth}" for depth in range(30)), "main"]

    def work(script, i):
        if 10 <= i < 40:
            script.malloc(100_000 + i, deep(f"table{i}", "level"))
        for leak in range(leaks):
            script.malloc(20 + leak, deep(f"lose{leak}", "growing"))

    trace = save(run_cycles(work))
    text = perf_leak("analyze", trace).stdout
    assert len(text.splitlines()) <= 40
    assert ("growing_" in text) == (leaks > 0) and "level_" not in text
    assert "level_table10_29" in perf_leak("analyze", trace, "--by", "backtrace").stdout


def test_what_children_held_is_unfreed_but_leaves_the_peak_and_the_curve():
    script = Script()
    for child in range(800, 900):
        script.time += CYCLE_TIME
        script.pid = script.tid = 700
        script.malloc(100, ["remember", "main"])
        script.fork(child, child)
        script.pid = script.tid = child
        script.malloc(30_000, ["serve", "main"])
        script.exit()
    trace = save(script)
    report = analyze(trace)
    assert report["totals"]["unfreed_bytes"] == 100 * (100 + 30_000)
    assert report["totals"]["peak_bytes"] == 100 * 100 + 30_000
    assert [(row["name"], row["verdict"] == "leak", row["ended_bytes"])
            for row in report["findings"]] == [("remember", True, 0), ("serve", False, 3_000_000)]
    assert "MiB" not in report["answer"]
    curve = perf_leak("analyze", trace, "--format", "columns", "--by", "time").stdout
    assert max(int(row.split()[1]) for row in curve.splitlines()[1:]) <= 100 * 100 + 30_000


@pytest.mark.parametrize("older_size, verdict", [(200, "undecided"), (9000, "leak")])
def test_older_frees_explain_only_blocks_of_their_size(older_size, verdict):
    chunk = older_size + 8 + 1  # with glibc's header, and its flag for the chunk before
    script = Script()
    for i in range(CYCLES):
        script.time += CYCLE_TIME
        script.event("free", f"mem={0x10000 * (i + 1):#x} chunk={chunk:#x}")
        script.malloc(200, ["remember", "serve", "main"])
    [finding] = analyze(save(script))["findings"]
    assert finding["verdict"] == verdict


@pytest.mark.parametrize("options", [[], ["--to", "peak"]])
def test_a_site_is_split_where_garbage_hides_a_leak(options):
    garbage = collections.deque()

    def work(script, i):
        while i % 20 == 10 and garbage:
            script.free(garbage.popleft())
        script.malloc(1005, ["new_string", "interpret", "main"])
        garbage.extend(script.malloc(2005, ["new_string", "interpret", "main"]) for _ in range(20))

    report = analyze(save(run_cycles(work)), *options)
    leak, rest = (row for row in report["findings"] if row["name"] == "new_string")
    assert (leak["verdict"], leak["smallest"], leak["largest"]) == ("leak", 1005, 1005)
    assert leak["bytes_per_second"] == approx(1005 / CYCLE_TIME, rel=0.05)
    assert rest["verdict"] != "leak" and rest["smallest"] == 2005
    site = report["leaks_by_backtrace"][0]
    assert leak["sites"] == rest["sites"] == [site["id"]] and site["finding"] == leak["id"]
