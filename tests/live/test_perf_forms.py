"""Every form that stock perf writes gives the answer that the program's source dictates."""
import subprocess
from pathlib import Path

import pytest

from support.command import analyze, functions
from support.tracing import classic_probes, output_of, record_classic

PAIRS, LIVE, STACKS, THREADS = 900, 60, 5, 3
EVERYTHING = "comm,pid,tid,cpu,time,period,event,trace,ip,sym,symoff,dso"


@pytest.fixture
def churn(perf, build):
    return [build("bench_churn.c", "-fno-omit-frame-pointer"), PAIRS, LIVE, STACKS, THREADS]


def check_sizes(report):
    """Each thread leaves the blocks of its last turns; libc leaves a few of its own."""
    sizes = {row["size"]: row["blocks"] for row in report["leaks_by_size"]}
    for turn in range((PAIRS - LIVE) // THREADS, PAIRS // THREADS):
        assert sizes[16 + turn % 61 * 8] >= THREADS
    assert LIVE <= report["totals"]["unfreed_blocks"] <= LIVE + THREADS + 2
    assert not report["trace"]["lost_events"] and not report["trace"]["truncated"]


def sites(report):
    return sorted((site["allocations"], site["blocks"], site["bytes"])
                  for site in report["leaks_by_backtrace"] if "replace" in functions(site))


def check(report):
    check_sizes(report)
    assert sum(allocations for allocations, _, _ in sites(report)) == PAIRS
    assert sum(blocks for _, blocks, _ in sites(report)) == LIVE


def perf_supports(option):
    return option in subprocess.run(["perf", "record", "-h"], capture_output=True, text=True).stderr


@pytest.mark.parametrize("options", ["-g", "-g -z", "-g --threads", "-g --threads -z",
                                     "-g --sample-identifier -d", "-g --buildid-mmap",
                                     "--call-graph dwarf,4096"])
def test_recording(churn, options):
    if "--threads" in options and not perf_supports("--threads"):
        pytest.skip("this perf has no --threads")
    record_classic("trace", churn, *options.split())
    report = analyze("trace")
    check(report)
    if "dwarf" in options:
        main = [site for site in report["leaks_by_backtrace"] if "main" in functions(site)]
        assert len(main) >= STACKS and all(site["complete"] for site in main)
    text = analyze(stdin=output_of("perf", "script", "-i", "trace", "--no-inline", "--ns"))
    assert (text["totals"], text["leaks_by_size"]) == (report["totals"], report["leaks_by_size"])
    assert sites(text) == sites(report)


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_pipe_form(churn, options):
    with classic_probes() as events:
        command = ["perf", "record", "-q", "-m", "32M", "-o", "-", "-g", *options, "-e",
                   ",".join(events), "--", *map(str, churn)]
        recording = subprocess.run(command, capture_output=True, check=True).stdout
    check(analyze(stdin=recording))


def test_switch_output(churn):
    """The shell is perf's child, and asks it for a new piece while the program runs."""
    program = " ".join(map(str, churn))
    script = f"{program} & for i in 1 2 3; do sleep 0.01; kill -USR2 $PPID; done; wait; echo $!"
    pid = record_classic("trace", ["sh", "-c", script], "-g", "--switch-output").split()[-1]
    pieces = sorted(Path().glob("trace.*"))
    assert len(pieces) > 1
    check(analyze(*pieces, "--pid", pid))


@pytest.mark.long
def test_script_layouts(churn):
    record_classic("trace", churn, "-g", "-k", "monotonic")
    expected = analyze("trace")
    layouts = [f"-F {EVERYTHING.replace(column + ',', '', 1)}"
               for column in ("comm", "pid", "cpu", "time", "period", "symoff")]
    layouts += ["-F tid,event,trace,ip,sym", "-F comm,tid,period,event,trace,ip,sym,dso",
                f"-F {EVERYTHING},misc,tod", "--ns --header", "--reltime", "--max-stack 64",
                "--show-task-events --show-mmap-events --show-lost-events"]
    without_names = ["-F +pid", "-G", "-F tid,event,trace", "-F tid,time,event,trace,ip"]
    for layout in layouts + without_names:
        text = output_of("perf", "script", "-i", "trace", "--no-inline", *layout.split())
        report = analyze(stdin=text)
        assert report["leaks_by_size"] == expected["leaks_by_size"], layout
        assert report["trace"]["events"] == expected["trace"]["events"], layout
        assert not any("skipped" in warning for warning in report["warnings"]), layout
        assert layout in without_names or sites(report) == sites(expected), layout


def test_source_lines_in_text(perf, build):
    record_classic("trace", [build("bench_churn.c", "-fno-omit-frame-pointer"), 2, 2, 1, 1], "-g")
    report = analyze(stdin=output_of("perf", "script", "-i", "trace", "-F",
                                     "+ip,+sym,+srcline"))
    [site] = [site for site in report["leaks_by_backtrace"] if "replace" in functions(site)]
    assert (site["blocks"], Path(site["frames"][0]["file"]).name) == (2, "bench_churn.c")
    assert not any("skipped" in warning for warning in report["warnings"])
