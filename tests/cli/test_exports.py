"""The folded and pprof formats, read by the programs that they are for."""
import gzip
import re
from pathlib import Path

import pytest

from support.command import analyze, perf_leak, site_in
from support.histories import (EDITOR_ALLOCATED_BYTES, EDITOR_ALLOCATIONS, EDITOR_BOOKS, editor,
                               handles)
from support.script import Script
from support.viewers import flamegraph_widths, pprof, pprof_top

HELD_BYTES = {name: held for name, (_, held) in EDITOR_BOOKS.items()}


def folded(script, *options):
    return perf_leak("analyze", "-", "--format", "folded", *options, stdin=str(script)).stdout


def profile(name, script, *options):
    perf_leak("analyze", "-", "--format", "pprof", "-o", name, *options, stdin=str(script))
    return name


def test_folded_is_outermost_first_and_sorted():
    assert folded(editor()) == (
        "main;run_loop;dispatch_event;create_frame;open_font 81920\n"
        "main;run_loop;dispatch_event;insert_text;remember_undo 19200\n"
        "main;run_loop;redisplay;draw_line;cache_glyph 38400\n"
        "main;start_up;load_dictionary 30000\n")
    assert folded(editor(), "--top", "1").endswith(";open_font 81920\n")


@pytest.mark.stock
def test_flamegraph_pl_reads_it():
    widths = flamegraph_widths(folded(editor()))
    assert HELD_BYTES.items() <= widths.items()
    assert widths["all"] == widths["main"] == sum(HELD_BYTES.values())


@pytest.mark.stock
def test_sites_with_the_same_names_share_a_line():
    script = Script()
    for size, offset in (100, 0x1000), (20, 0x2000):
        script.malloc(size, [])
        script.lines[-1:] = [f"\t{offset:x} main+0x10 (/usr/bin/app)", ""]
    script.event("malloc", "bytes=3")
    script.line("probe_libc:malloc_ret: (7f0000001000) arg1=0x1000")
    assert len(analyze("-", stdin=str(script))["leaks_by_backtrace"]) == 3
    assert folded(script) == "[no stack] 3\nmain 120\n"
    assert pprof_top(profile("p", script)) == {"[no stack]": 3, "main": 120}


@pytest.mark.stock
def test_names_cannot_break_the_folded_syntax():
    script = Script()
    script.malloc(7, ["step 12", "f([u8; 32])", "# main"])
    assert flamegraph_widths(folded(script)) == dict.fromkeys(
        ["all", "_ main", "f([u8: 32])", "step_12"], 7)


@pytest.mark.stock
def test_pprof_has_inuse_and_alloc_values():
    name = profile("editor.pb.gz", editor())
    assert b"open_font" in gzip.decompress(Path(name).read_bytes())
    assert pprof_top(name) == pprof_top("-inuse_space", name) == HELD_BYTES
    assert pprof_top("-inuse_objects", name) == {n: held for n, (held, _) in EDITOR_BOOKS.items()}
    allocated = pprof_top("-alloc_space", name)
    assert (allocated["cache_glyph"], allocated["format_status"]) == (400 * 600, 400 * 1000)
    assert pprof_top("-alloc_space", name, column=3)["main"] == EDITOR_ALLOCATED_BYTES
    assert pprof_top("-alloc_objects", name, column=3)["main"] == EDITOR_ALLOCATIONS
    assert re.match(r"File: editor\neditor \(700\) leaks .*\nType: inuse_space\nDuration: 39.95s",
                    pprof("-top", name))


@pytest.mark.stock
def test_pprof_can_choose_by_verdict_and_site():
    name = profile("editor.pb.gz", editor())
    assert set(pprof_top("-tagfocus=verdict=leak", name)) == {"open_font", "remember_undo"}
    site = site_in(analyze("-", stdin=str(editor())), "cache_glyph")["id"]
    assert pprof_top(f"-tagfocus=site=^{site}$", name) == {"cache_glyph": 64 * 600}


@pytest.mark.stock
def test_pprof_subtracts_and_merges_runs():
    short, long = profile("short", editor(200)), profile("long", editor(400))
    grown = {"open_font": 10 * 4096, "remember_undo": 200 * 48}
    assert pprof_top(f"-diff_base={short}", long) == grown
    assert pprof_top(f"-diff_base={long}", short) == {name: -held for name, held in grown.items()}
    assert pprof_top(long, long, long) == {name: 3 * held for name, held in HELD_BYTES.items()}
    assert pprof("-raw", long, long).split("Locations")[1] == pprof("-raw", long).split(
        "Locations")[1], "the same calls in two profiles are one location"


@pytest.mark.stock
def test_pprof_shows_that_events_were_lost():
    script = editor()
    script.lost(77)
    assert "77 events" in pprof("-top", profile("lossy", script)).split("Type:")[0]


@pytest.mark.stock
def test_handles_are_objects_without_space():
    name = profile("handles", handles())
    assert pprof_top(name) == {"read_config": 30, "open_log": 1}
    assert "space" not in pprof("-raw", name)
    assert folded(handles()) == "main;open_log 1\nmain;reload;read_config 30\n"


@pytest.mark.stock
def test_a_trace_with_nothing_unfreed_exports_nothing_held():
    script = Script()
    script.free(script.malloc(5))
    assert folded(script) == ""
    assert pprof_top("-alloc_space", profile("p", script)) == {"main": 5}


@pytest.mark.parametrize("name", ["folded", "pprof", "html"])
def test_an_export_is_the_same_on_every_run(name):
    trace = str(editor()).encode()
    first, second = (perf_leak("analyze", "--format", name, stdin=trace).stdout for _ in range(2))
    assert first and first == second


@pytest.mark.parametrize("name", ["folded", "pprof", "html"])
def test_an_export_has_no_tables(name):
    assert "--by" in perf_leak("analyze", "--format", name, "--by", "size", status=2).stderr
