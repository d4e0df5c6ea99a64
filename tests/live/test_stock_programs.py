"""Verdicts on programs that were not written for these tests, driven in a loop."""
import json
import re
import shutil
import subprocess
import time

import pytest
from pytest import approx

from support.command import PERF_LEAK, analyze, perf_leak
from support.skips import need_leaking_jq
from support.tracing import output_of

LINES = 400

pytestmark = pytest.mark.stock


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def drive(start, trace, command, line, first="1", last=""):
    """Records the command while it answers `line` LINES times, each before the next is sent.
    Returns what it printed after that."""
    recorder = start(PERF_LEAK, "record", "-o", trace, "--", *command, stderr=subprocess.PIPE)

    def ask(text):
        print(text, file=recorder.stdin, flush=True)
        assert recorder.stdout.readline()

    ask(first)
    for _ in range(LINES):
        time.sleep(0.003)
        ask(line)
    output, messages = recorder.communicate(last, timeout=120)
    assert recorder.returncode == 0, messages
    return output


def leaks(report):
    return [site for site in report["leaks_by_backtrace"] if site["verdict"] == "leak"]


def test_jq_leaks_76_bytes_a_line_with_one_filter_and_nothing_with_another(uprobes, start):
    need_leaking_jq()
    drive(start, "leaky.data", ["jq", "--unbuffered", 'ltrimstr("x")'], "1")
    drive(start, "clean.data", ["jq", "--unbuffered", "tostring"], "1")

    report = analyze("leaky.data", "--cycles", LINES + 1)
    assert [site["bytes_per_cycle"] for site in leaks(report)] == [52, 24]
    assert "76 B a cycle" in perf_leak("analyze", "leaky.data", "--cycles", LINES + 1).stdout
    assert " is steady" in perf_leak("analyze", "clean.data", "--fail-on", "leak,loss").stdout

    changes = json.loads(perf_leak("diff", "leaky.data", "clean.data", "--format", "json").stdout)
    assert [row["change"] for row in changes["leaks"]] == ["gone", "gone"]
    lives = perf_leak("follow", "leaky.data", "--site", leaks(report)[0]["id"]).stdout
    assert f"0 released; still held: {LINES + 1} " in lives


def test_sqlite_grows_as_its_own_statistics_say(uprobes, start):
    need("sqlite3")
    create = "create table t(a); select 1;"
    insert = "insert into t values(randomblob(900)); select 1;"
    full = drive(start, "perf.data", ["sqlite3"], insert, first=create, last=".stats\n")
    empty = output_of("sqlite3", input=f"{create}\n.stats\n")
    used = [int(re.search(r"Memory Used: +(\d+)", text)[1]) for text in (empty, full)]

    assert any("--to peak" in note for note in analyze("perf.data")["notes"])
    growth = analyze("perf.data", "--to", "peak", "--cycles", LINES)["growth"]
    assert growth["bytes_per_cycle"] == approx((used[1] - used[0]) / LINES, rel=0.05)


@pytest.mark.parametrize("is_weak", [False, True])
def test_perl_leaks_a_cycle_of_references_unless_one_is_weak(uprobes, start, is_weak):
    need("perl")
    program = ('use Scalar::Util "weaken"; $| = 1; while (<>) { my $node = {text => "x" x 1000};'
               f'$node->{{self}} = $node; {"weaken $node->{self};" if is_weak else ""} print }}')
    drive(start, "perf.data", ["perl", "-e", program], "1")
    found = leaks(analyze("perf.data"))
    if is_weak:
        assert found == []
    else:
        assert found[0]["blocks"] == approx(LINES, abs=1)
        assert 1000 < found[0]["smallest"] == found[0]["largest"] < 1032
