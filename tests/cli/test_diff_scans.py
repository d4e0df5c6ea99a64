"""Comparing two scans. The samples are of programs/named/rivals.c, as the first release wrote them:
it adds 1,000 sessions of 168 bytes between the two."""
import json
from pathlib import Path

import pytest

from support.command import DATA, perf_leak

BEFORE, AFTER = (DATA / f"reports/scan-1-{when}.json" for when in ("before", "after"))


def compare(before=BEFORE, after=AFTER):
    done = perf_leak("diff", before, after, "--format=json")
    return json.loads(done.stdout), done.stderr


def edited(path, edit):
    report = json.loads(path.read_text())
    edit(report)
    Path(path.name).write_text(json.dumps(report))
    return path.name


def gains(rows, key):
    return [(row[key], row["gained_blocks"], row["gained_bytes"]) for row in rows]


def test_the_first_releases_scans_compare_either_way():
    report, said = compare()
    assert gains(report["holders"], "name") == [("app", 1000, 168000)] and said == ""
    assert gains(report["groups"], "type") == [("struct session", 1000, 168000)]
    assert report["interval"] is None and report["holders"][0]["bytes_per_second"] is None
    assert gains(compare(AFTER, BEFORE)[0]["holders"], "name") == [("app", -1000, -168000)]


def test_a_holder_that_has_gone_is_listed():
    after = edited(AFTER, lambda report: report["holders"][0].update(name="renamed"))
    rows = compare(after=after)[0]["holders"]
    assert {row["name"]: row["bytes"] > 0 for row in rows} == {"renamed": True, "app": False}


def test_what_was_lost_is_no_growth_where_it_cannot_be_proved():
    step = {"min_size": 40, "max_size": 40, "blocks": 50, "bytes": 2000}

    def lose(report):
        report["losses"] = [{"blocks": 50, "bytes": 2000, "path": [step]}]
        report["totals"].update(unreachable_blocks=50, unreachable_bytes=2000)

    def doubt(report):
        report["holders"].append({"name": "unknown", "kind": "unknown", "blocks": 50,
                                  "bytes": 2000})
        report["totals"].update(unreachable_blocks=None, unreachable_bytes=None)

    report = compare(edited(BEFORE, lose), edited(AFTER, doubt))[0]
    assert [row["name"] for row in report["holders"]] == ["app"] and report["losses"] == []
    assert compare(edited(BEFORE, doubt), edited(AFTER, lose))[0]["losses"] == []


def test_a_report_that_was_cut_by_top_says_so():
    assert "--top" in compare(after=edited(AFTER, lambda report: report["holders"].pop()))[1]


def test_names_stay_text():
    after = edited(AFTER, lambda report: report["holders"][0].update(name="a\x1b[2Jb"))
    assert "\x1b" not in perf_leak("diff", BEFORE, after).stdout


@pytest.mark.parametrize("edit, cause", [
    (lambda report: report["holders"][1].pop("name"), "holder 1 has no name"),
    (lambda report: report["losses"].append({}), "loss 0 has no path"),
    (lambda report: report.update(traced_only=True), "did not walk the heap"),
    (lambda report: report.update(schema=2), "later schema")])
def test_a_scan_that_cannot_be_compared_names_the_cause(edit, cause):
    said = perf_leak("diff", BEFORE, edited(AFTER, edit), status=1).stderr
    assert cause in said and AFTER.name in said


def test_a_scan_is_not_compared_with_a_trace():
    said = perf_leak("diff", BEFORE, DATA / "reports/schema-1.json", status=1).stderr
    assert "two of one kind" in said
