"""The text, JSON and columns formats of `analyze`, its filters, and how it fails."""
import os
import re
from pathlib import Path

import pytest
from pytest import approx

from support.command import analyze, perf_leak, site_in, unfreed_by_size
from support.script import Script
from support.shapes import save, server


def small():
    """Left at the end: 2 x 100 B from `first` in process 700, and 4,096 B from `second` in 800."""
    script = Script()
    script.malloc(100, ["first", "main"], address=0xA0)
    script.time = 1
    script.malloc(100, ["first", "main"], address=0xB0)
    script.rss(7000)
    script.time = 2
    script.pid, script.tid = 800, 801
    script.malloc(4096, ["second", "main"], address=0xA0)
    script.time = 3
    script.pid = script.tid = 700
    script.malloc(100, ["first", "main"], address=0xC0)
    script.time = 4
    script.free(0xB0)
    return script


def output(*arguments, script=None):
    return perf_leak("analyze", save(script or small()), *arguments).stdout


def columns(*arguments, **options):
    return output("--format", "columns", *arguments, **options).splitlines()


def lines_of_returns():
    return [number for number, line in enumerate(str(small()).splitlines(), 1) if "_ret" in line]


def test_json():
    report = analyze(save(small()))
    assert (report["schema"], report["resource"], report["warnings"]) == (1, "heap", [])
    assert report["trace"].items() >= {"events": 10, "duration": 4, "lost_events": None,
                                       "truncated": False}.items()
    assert report["totals"].items() >= {"allocations": 4, "frees": 1, "unfreed_blocks": 3,
                                        "unfreed_bytes": 4296, "peak_bytes": 4396, "peak_time": 3,
                                        "suppressed_bytes": 0}.items()
    assert report["leaks_by_size"] == [
        {"size": 4096, "blocks": 1, "bytes": 4096, "allocations": 1},
        {"size": 100, "blocks": 2, "bytes": 200, "allocations": 3}]
    first = site_in(report, "first")
    assert first.items() >= {"blocks": 2, "bytes": 200, "allocations": 3, "frees": 1,
                             "complete": True}.items()
    assert first["frames"][0].items() >= {"function": "first", "module": "/usr/bin/app",
                                          "inlined": False}.items()


def test_leaked_lines():
    first, _, second, third = lines_of_returns()
    assert output("--by", "block").splitlines() == [
        f"Leaked   100 bytes at line {first} (0xa0)",
        f"Leaked  4096 bytes at line {second} (0xa0)",
        f"Leaked   100 bytes at line {third} (0xc0)"]


def test_text_tables():
    def rows(table):
        return [line.split() for line in output("--by", table).splitlines()[1:]]

    assert rows("size") == [["4,096", "1", "4,096", "1"], ["100", "2", "200", "3"]]
    assert [row[1] for row in rows("time")] == ["100", "200", "4,296", "4,396", "4,296"]
    assert re.findall(r"^ +in (\w+)", output("--by", "backtrace"), re.MULTILINE) == [
        "second", "first"]


@pytest.mark.parametrize("arguments, expected", [
    ([], ["# time size", "0.000000 100", "2.000000 4096", "3.000000 100"]),
    (["--by", "size"], ["# size bytes", "4096 4096", "100 200"]),
    (["--by", "backtrace"], ["# rank bytes", "1 4096", "2 200"]),
    (["--by", "time"], ["# time bytes", "0.000000 100", "1.000000 200", "2.000000 4296",
                        "3.000000 4396", "4.000000 4296"]),
    (["--fields", "pid,tid,address"],
     ["# pid tid address", "700 700 0xa0", "800 801 0xa0", "700 700 0xc0"]),
    (["--by", "size", "--fields", "blocks,allocations"], ["# blocks allocations", "1 1", "2 3"]),
    (["--by", "time", "--fields", "blocks,rss"],
     ["# blocks rss", "1 nan", "2 7000", "3 7000", "4 7000", "3 7000"]),
    (["--top", 1], ["# time size", "0.000000 100"]),
])
def test_columns(arguments, expected):
    assert columns(*arguments) == expected


def test_columns_name_sites_as_json_does():
    report = analyze(save(server()))
    rows = [line.split() for line in columns("--by", "backtrace", "--fields", "site,rate",
                                             script=server())[1:]]
    assert [row[0] for row in rows] == [site["id"] for site in report["leaks_by_backtrace"]]
    assert [float(row[1]) for row in rows] == approx([5200, 2400, 0, 0])


def test_top_cuts_the_tables_but_not_the_totals():
    report = analyze(save(small()), "--top", 1)
    assert len(report["leaks_by_size"]) == len(report["leaks_by_backtrace"]) == 1
    assert report["totals"]["unfreed_blocks"] == 3
    text = output("--top", 1, script=server())
    assert "#2" not in text and "3 more sites, with 9.5 MiB and 1 leak" in text


@pytest.mark.parametrize("arguments, sizes", [
    (["--pid", 700], {100: 2}), (["--pid", 800], {4096: 1}), (["--size", "0x64"], {100: 2}),
    (["--size", 5], {}),
])
def test_filters(arguments, sizes):
    report = analyze(save(small()), *arguments)
    assert unfreed_by_size(report) == sizes
    assert report["totals"]["unknown_frees"] == 0


@pytest.mark.parametrize("format", ["text", "columns"])
def test_top_cuts_the_timeline_too(format):
    arguments = ("analyze", save(server()), "--format", format, "--by", "time")
    whole = perf_leak(*arguments).stdout.splitlines()
    assert len(whole) > 10 and perf_leak(*arguments, "--top", 3).stdout.splitlines() == whole[:4]


def test_what_is_left_of_a_mapping_counts_as_allocated():
    script = Script()
    for start in 0x100000, 0x200000, 0x300000:
        script.event("mmap__map__mmap", "size=0x5000")
        script.event("mmap__map_ret__mmap", f"result={start:#x}", ["main"], is_return=True)
    for start in 0x100000, 0x201000:
        script.event("mmap__unmap__munmap", f"handle={start:#x} size=0x1000")
        script.event("mmap__unmap_ret__munmap", "result=0x0", is_return=True)
    rows = analyze(save(script))["leaks_by_size"]
    assert [(row["size"] // 4096, row["blocks"], row["allocations"]) for row in rows] == [
        (5, 1, 1), (4, 1, 1), (3, 1, 1), (1, 1, 1)]


def test_a_process_that_is_not_there_is_an_error():
    assert "process 900" in perf_leak("analyze", save(small()), "--pid", 900, status=1).stderr


def test_output_goes_to_a_file():
    assert output("-o", "report") == ""
    assert Path("report").read_text() == output()


@pytest.mark.parametrize("trace, arguments", [
    ("", []),
    (re.sub(r" \d+\.\d{6}:", "", str(small())), ["--format", "columns"]),  # fails while writing
], ids=["empty", "no times"])
def test_a_failed_run_leaves_the_earlier_file(trace, arguments):
    Path("report").write_text("earlier")
    perf_leak("analyze", "-o", "report", *arguments, stdin=trace, status=1)
    assert os.listdir() == ["report"] and Path("report").read_text() == "earlier"


def test_the_trace_is_never_overwritten():
    trace = save(small())
    assert "trace itself" in perf_leak("analyze", trace, "-o", trace, status=1).stderr
    assert Path(trace).read_text() == str(small())


def test_missing_returns_name_the_probe():
    script = Script()
    script.event("malloc", "bytes=0x10")
    script.free(0xA0)
    assert "malloc%return" in perf_leak("analyze", save(script), status=1).stderr


def test_missing_frees_name_the_probe():
    script = Script()
    for _ in range(5):
        script.malloc(16, address=0xA0)
    assert "free mem=" in perf_leak("analyze", save(script), status=1).stderr


def test_a_trace_of_other_events_is_a_failure():
    script = Script()
    for _ in range(1200):
        script.event("strlen", "s=0x1")
    done = perf_leak("analyze", save(script), status=1)
    assert done.stdout == "" and "1200 samples" in done.stderr and "strlen" in done.stderr


def test_loss_is_reported_in_every_format():
    script = small()
    script.lost(1234)
    done = perf_leak("analyze", save(script))
    assert "1,234 events were lost" in done.stdout.splitlines()[1] and "1,234 LOST" in done.stdout
    assert "1234 events were lost" in done.stderr
    assert analyze(save(script))["trace"]["lost_events"] == 1234
    assert columns(script=script)[1] == "## 1234 events were lost"


def test_names_cannot_drive_the_terminal():
    script = Script(comm="a\033[2Jb")
    script.malloc(8, ["f\033[31m", "main"])
    script.free(0)
    text = output(script=script)
    assert "\033" not in text and "f\\x1b[31m" in text


@pytest.mark.parametrize("arguments", [
    ["--format", "xml"], ["--by", "colour"], ["--top", "0"], ["--top", "many"], ["--pid", "-1"],
    ["--size", "1.5"], ["--fields", "size"], ["--format", "columns", "--fields", "rank"],
    ["--from", "peak"], ["--to", "soon"], ["--from", "5", "--to", "4"], ["--cycles", "0"],
    ["--fail-on", "leaks"], ["--fail-on", ""], ["--nonsense"],
], ids=" ".join)
def test_wrong_usage(arguments):
    done = perf_leak("analyze", save(small()), *arguments, status=2)
    assert done.stdout == "" and "perf-leak analyze" in done.stderr
