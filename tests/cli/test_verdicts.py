"""Verdicts, rates and the first screen, from trace to report. The families of shapes are in
tests/unit/analysis."""
import os
import pty
import re
import subprocess

import pytest
from pytest import approx

from support import shapes
from support.command import PERF_LEAK, analyze, perf_leak, site_in
from support.script import Script
from support.shapes import CYCLES, CYCLE_TIME, run_cycles, save, server, verdicts


def summary(script, *arguments, **environment):
    return perf_leak("analyze", save(script), *arguments,
                     env={**os.environ, "LC_ALL": "C.UTF-8", **environment}).stdout


def leak_52(script, _):
    script.malloc(52, ["copy_name", "serve", "main"])


def test_leaks_rank_above_larger_blocks_that_do_not_grow():
    report = analyze(save(server()))
    assert list(verdicts(report).items()) == [
        ("copy_name", "leak"), ("make_error", "leak"), ("build_table", "one-off"),
        ("remember", "bounded")]
    rates = [site["bytes_per_second"] for site in report["leaks_by_backtrace"]]
    assert rates == approx([5200, 2400, 0, 0])
    assert site_in(report, "copy_name")["period"] == approx(CYCLE_TIME, rel=0.001)
    assert report["growth"]["bytes_per_second"] == approx(7600)
    assert report["growth"]["bytes_per_cycle"] is None


def test_the_first_screen():
    lines = summary(server(), "--cycles", CYCLES).splitlines()
    assert lines[:3] == ["app (700) leaks 5.1 KiB/s: it keeps what copy_name() allocates.",
                         "That is 52 B a cycle, and 10.2 KiB so far. It leaks 2.3 KiB/s more.",
                         "Next: follow the callers in #1 to the code that should free the blocks."]
    assert any(line.startswith("Traced for 2.0 s: 1,982 events, ") for line in lines)
    assert re.fullmatch("#1  leak  5.1 KiB/s  200 x 52 B  0 of 200 freed  every 10 ms  "
                        "▁▂▃▄▅▆▇█  site [0-9a-f]{8}", lines[4])
    assert lines[5].startswith("    in copy_name: kept growing for 2.0 s and freed nothing")


def test_a_clean_program_is_called_clean():
    script = Script()
    script.malloc(2048, ["configure", "main"])
    text = summary(run_cycles(lambda *_: None, script=script))
    assert "showed no growth" in text and "Unfreed: 2.0 KiB" in text
    assert "leak" not in re.sub("a leak could hide|perf-leak", "", text.lower())


def test_marks_count_the_cycles():
    growth = analyze(save(server(marks=True)))["growth"]
    assert (growth["cycles"], growth["bytes_per_cycle"]) == (CYCLES, 76)


def test_a_late_leak_is_measured_over_its_own_cycles():
    def work(script, i):
        script.mark()
        if i >= CYCLES // 2:
            leak_52(script, i)

    assert analyze(save(run_cycles(work)))["growth"]["bytes_per_cycle"] == approx(52)


def test_what_a_buffer_held_at_the_start_is_not_growth():
    def work(script, i):
        script.realloc(0x1000, 1_000_000 + 100 * i, ["append", "main"], address=0x1000)

    site = site_in(analyze(save(run_cycles(work)), "--cycles", CYCLES), "append")
    assert (site["verdict"], site["reason"]) == ("leak", "block-grows")
    assert site["bytes_per_cycle"] == approx(100, rel=0.03)


@pytest.mark.parametrize("rss_per_cycle, share, has_hint",
                         [(125, 0.8, False), (20000, 0.005, True)])
def test_the_share_of_rss_growth(rss_per_cycle, share, has_hint):
    def work(script, i):
        script.malloc(100, ["copy_name", "main"])
        script.rss(5_000_000 + rss_per_cycle * i)

    report = analyze(save(run_cycles(work)))
    assert report["growth"]["rss_share"] == approx(share, rel=0.01)
    assert (report["conclusion"]["state"] == "growth") == has_hint


def test_readings_of_rss_in_idle_time_change_no_verdict():
    script = Script()
    for _ in range(100):
        script.rss(1 << 20)
        script.time += 0.1
    run_cycles(leak_52, script=script)
    for _ in range(500):
        script.time += 0.1
        script.rss(1 << 20)
    site = site_in(analyze(save(script)), "copy_name")
    assert (site["verdict"], site["bytes_per_second"]) == ("leak", approx(5200))


def test_a_heartbeat_does_not_make_idle_time_work():
    script = run_cycles(leak_52, cycles=1000)
    for _ in range(20):
        script.time += 5
        script.free(script.malloc(16, ["beat", "main"]))
    assert verdicts(analyze(save(script))) == {"copy_name": "leak"}


@pytest.mark.parametrize("lost, verdict", [(3, "leak"), (CYCLES, "undecided")])
def test_growth_that_loss_could_explain_is_undecided(lost, verdict):
    script = run_cycles(leak_52)
    script.lost(lost)
    assert verdicts(analyze(save(script))) == {"copy_name": verdict}
    assert ("may leak" in summary(script)) == (verdict == "undecided")


@pytest.mark.parametrize("count, verdict", [(10, "undecided"), (40, "leak")])
def test_a_handful_of_blocks_in_two_seconds_may_be_a_warm_up(count, verdict):
    script = run_cycles(lambda script, i: i % (CYCLES // count) or leak_52(script, i))
    assert verdicts(analyze(save(script))) == {"copy_name": verdict}


def test_a_block_in_each_of_many_processes_is_no_leak():
    def work(script, i):
        script.pid = script.tid = 1000 + i
        script.malloc(4096, ["start_worker", "main"])
        script.pid = script.tid = 700

    assert verdicts(analyze(save(run_cycles(work)))) == {"start_worker": "one-off"}


def test_without_times_nothing_is_decided():
    text = re.sub(r" \d+\.\d{6}:", "", str(run_cycles(leak_52)))
    assert verdicts(analyze(stdin=text)) == {"copy_name": "undecided"}


def test_stacks_that_differ_far_from_the_allocator_are_one_entry():
    def work(script, i):
        path = i % 5
        script.malloc(10 + path, ["xmalloc", "new_node", "insert", "parse", f"path{path}", "main"])
        script.malloc(20, ["xmalloc", "new_name", "rename", "main"])
        script.malloc(5, ["xmalloc", "new_tag", "tag", "main"])

    script = run_cycles(work)
    entries = re.findall(r"^#\d.*\n +in (\w+)", summary(script), re.MULTILINE)
    assert entries == ["new_name", "new_node", "new_tag"]
    assert re.search(r"#2  leak  1.2 KiB/s  200 x 10 B to 14 B .* and 4 more\n", summary(script))
    assert len(analyze(save(script))["leaks_by_backtrace"]) == 7


def test_the_runtimes_own_blocks_are_labelled_unless_they_pile_up():
    def open_file(script, caller):
        script.malloc(4096, ["_IO_file_doallocate", "fgets", caller, "main"])

    script = Script()
    open_file(script, "greet")
    run_cycles(lambda script, _: open_file(script, "forget_to_close"), script=script)
    text = re.sub(r"((?:_IO_\w+|fgets)\S*) \(.*\)", r"\1 (/nowhere/libc.so.6)", str(script))
    report = analyze(stdin=text)
    assert site_in(report, "greet")["runtime"] == "stdio buffer"
    assert site_in(report, "forget_to_close")["runtime"] is None
    assert site_in(report, "forget_to_close")["verdict"] == "leak"
    assert "(runtime: stdio buffer)" in perf_leak("analyze", stdin=text).stdout


def test_handles_are_counted_and_not_weighed():
    script = Script()
    for i in range(CYCLES):
        script.time = i * CYCLE_TIME
        shapes.acquire_handle(script, 0x1000 + i)
        if i % 2:
            shapes.release_handle(script, 0x1000 + i)
    text = summary(script)
    assert "leaks 50 handles/s: it keeps what open_log() acquires." in text
    assert "100 held  100 of 200 released" in text
    assert not re.search(r"\bB\b|KiB|bytes", text)


@pytest.mark.parametrize("none", [0, 2**32 - 1, 2**64 - 1])
def test_zero_and_minus_one_are_no_handles(none):
    script = Script()
    shapes.acquire_handle(script, none)
    shapes.release_handle(script, none)
    shapes.acquire_handle(script, 3)
    totals = analyze(save(script))["totals"]
    assert totals.items() >= {"allocations": 1, "failed_allocations": 1, "frees": 0,
                              "unknown_frees": 0}.items()


def test_mappings_that_are_partly_unmapped_leak_the_rest():
    script = Script()
    for i in range(CYCLES):
        script.time = i * CYCLE_TIME
        shapes.mmap(script, 0x7F0000000000 + (i << 20), 3 * 4096)
        shapes.munmap(script, 0x7F0000000000 + (i << 20), 2 * 4096)
    text = summary(script)
    assert "leaks 400.0 KiB/s: it keeps what map_file() maps." in text
    assert "Still mapped: 800.0 KiB in 200 ranges" in text


def test_plain_ascii_outside_utf8_locales():
    text = summary(server(), LC_ALL="C")
    assert text.isascii() and "  _.:-=+*#  " in text


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    inherited = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    process = subprocess.Popen([PERF_LEAK, *arguments], stdin=subprocess.DEVNULL, stdout=theirs,
                               env={**inherited, "TERM": "xterm", **environment})
    os.close(theirs)
    output = b""
    try:
        while chunk := os.read(ours, 65536):
            output += chunk
    except OSError:  # how a terminal tells that its other end has closed
        pass
    os.close(ours)
    assert process.wait() == 0
    return output.decode()


def test_colour_only_on_a_terminal_that_wants_it():
    trace = save(server())
    coloured = on_terminal("analyze", trace)
    plain = on_terminal("analyze", trace, NO_COLOR="1")
    assert "\033[1;31mleak\033[0m" in coloured
    assert re.sub("\033\\[[0-9;]*m", "", coloured) == plain
    assert on_terminal("analyze", trace, TERM="dumb") == plain
    assert "\033" not in summary(server())


@pytest.mark.parametrize("leaks, lost, conditions, status", [
    (True, 0, "leak", 3), (True, 0, "loss", 0), (False, 0, "leak,loss", 0),
    (False, 5, "leak", 0), (False, 5, "leak,loss", 3), (True, 0, "loss,leak", 3),
])
def test_fail_on(leaks, lost, conditions, status):
    script = run_cycles(leak_52 if leaks else lambda *_: None)
    if lost:
        script.lost(lost)
    done = perf_leak("analyze", save(script), "--fail-on", conditions, status=status)
    assert "events" in done.stdout
