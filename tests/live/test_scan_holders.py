"""Who is named as the holder where several could be, and how two scans compare.
programs/named/rivals.c has the truth."""
import json
from pathlib import Path

import pytest

from support.command import perf_leak
from support.recording import begin, ready
from support.scan_reports import Scan, core, live, needs_ptrace

pytestmark = needs_ptrace

COUNT, OWN = 1000, 100


@pytest.fixture
def rivals(build, start):
    return lambda *flags: ready(start(build("named/rivals.c", "-fno-toplevel-reorder", *flags)))


@pytest.mark.parametrize("flags", [(), ("-g0",)], ids=["DWARF", "symbols"])
def test_a_list_is_its_heads_whatever_points_into_it(rivals, flags):
    scan = Scan(*live(rivals(*flags)))
    queue, orders = scan.holder("queue_head"), scan.holder("orders")
    assert (queue["blocks"], queue["toss_up"]) == (COUNT, False)
    assert (queue["shared_with"], queue["retained_bytes"]) == ("cursor", COUNT // 2 * 104)
    assert (orders["blocks"], orders["toss_up"]) == (COUNT, False)
    assert scan.holder("buffers")["blocks"] == COUNT // 4


def test_what_two_keep_alike_names_both(rivals):
    process = rivals()
    scan = Scan(*live(process))
    left, right = scan.holder("left"), scan.holder("right")
    own = 24 + OWN * 136
    assert left["retained_bytes"] == right["retained_bytes"] == right["bytes"] == own
    assert left["bytes"] == own + COUNT * (8 + 200) + 8
    assert (left["shared_with"], left["toss_up"], right["shared_with"]) == ("right", True, None)
    said = perf_leak("scan", *live(process)).stdout
    assert "held by `left` or `right`" in said and "right keeps 203.1 KiB of it alive too" in said


def test_a_struct_with_parts_has_a_holder_for_each(rivals):
    scan = Scan(*live(rivals()))
    assert scan.holder("server.db[2].dict")["blocks"] == COUNT + 2 * 16
    assert scan.holder("server.db[].expires")["blocks"] == OWN + 2 * 16
    assert scan.holder("app->sessions")["blocks"] == COUNT
    assert scan.holder("app->first_job")["blocks"] == OWN
    assert scan.holder("app")["blocks"] == scan.holder("server")["blocks"] == 1


@pytest.mark.parametrize("read", [live, core])
def test_diff_says_which_holder_grew(rivals, read):
    process = rivals()
    perf_leak("scan", *read(process), "--format=json", "-o", "before.json")
    begin(process)
    after = perf_leak("scan", *read(ready(process)), "--format=json").stdout
    Path("after.json").write_text(after)
    report = json.loads(perf_leak("diff", "before.json", "-", "--format=json", stdin=after).stdout)
    first = report["holders"][0]
    assert (first["name"], first["gained_blocks"]) == ("app->sessions", COUNT)
    assert first["bytes_per_second"] * report["interval"] == pytest.approx(COUNT * 168, rel=1e-3)
    assert report["groups"][0]["type"] == "struct session" and report["losses"] == []
    said = perf_leak("diff", "before.json", "after.json").stdout
    assert said.startswith(report["answer"]) and "`app->sessions` keeps 164.1 KiB more" in said
    assert "no holder or loss has grown" in perf_leak("diff", "after.json", "before.json").stdout
