"""diff, columns, pprof and suppressions work on the same findings as the summary."""
import json
from pathlib import Path

import pytest
from pytest import approx

from support.command import analyze, perf_leak
from support.shapes import CYCLES, run_cycles, save
from support.viewers import pprof_top


def routed(routes, per_cycle=1, also=None):
    """One leak of 52 B that is reached by each route in turn."""
    def work(script, i):
        for _ in range(per_cycle):
            script.malloc(52, ["copy_name", "parse", routes[i % len(routes)], "serve", "main"])
        if also:
            script.malloc(300, [also, "tick", "main"])

    return run_cycles(work)


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def report_of(script, path):
    perf_leak("analyze", "--format", "json", "-o", path, stdin=str(script))
    return path


def old_report_of(script, path):
    report = analyze(stdin=str(script))
    report.pop("findings", None)
    Path(path).write_text(json.dumps(report))
    return path


def sorted_report_of(script, path):
    Path(path).write_text(json.dumps(analyze(stdin=str(script)), sort_keys=True))
    return path


def diff(before, after):
    return json.loads(perf_leak("diff", before, after, "--format", "json").stdout)


def changes(result):
    return [(row["name"], row["change"]) for row in result["findings"]]


@pytest.mark.parametrize("store", [save, report_of, old_report_of, sorted_report_of])
@pytest.mark.parametrize("per_cycle, change", [(1, "same"), (3, "faster")])
def test_a_leak_whose_stacks_all_differ_is_one_line(store, per_cycle, change):
    before = store(routed(names("get", 8), also="fixed"), "before")
    after = save(routed(names("put", 5), per_cycle, also="fresh"), "after")
    result = diff(before, after)
    assert changes(result) == [("fresh", "new"), ("copy_name", change), ("fixed", "gone")]
    row = result["findings"][1]
    assert (row["before"]["bytes"], row["after"]["bytes"]) == (52 * CYCLES, 52 * CYCLES * per_cycle)
    assert row["before"]["bytes_per_second"] == approx(5200, rel=0.05)
    assert (result["before"]["leaks"], result["after"]["leaks"]) == (9, 6)
    assert f"Leaks: 1 new, 1 {change}, 1 gone." in perf_leak("diff", before, after).stdout


def test_a_leak_that_one_run_has_at_one_site_and_the_other_at_many():
    one, many = save(routed(["get"]), "one"), save(routed(names("put", 5)), "many")
    assert changes(diff(one, many)) == changes(diff(many, one)) == [("copy_name", "same")]


def test_a_leak_at_other_stacks_that_loss_hides_is_not_gone():
    lossy = routed(names("put", 5))
    lossy.lost(1000)
    result = diff(save(routed(names("get", 8)), "before"), save(lossy, "after"))
    assert changes(result) == [("copy_name", "undecided")]


def test_jit_frames_match_though_their_map_is_named_after_the_process():
    def run(pid):
        script = run_cycles(lambda script, _: script.malloc(52, ["allocate", f"JIT{pid}", "main"]))
        return str(script).replace(f"JIT{pid}+0x10 (/usr/bin/app)",
                                   f"[unknown] (/tmp/perf-{pid}.map)")

    assert changes(diff(save(run(11), "before"), save(run(22), "after"))) == [("allocate", "same")]


def columns(trace, table, fields):
    text = perf_leak("analyze", trace, "--format", "columns", "--by", table, "--fields", fields)
    return [line.split() for line in text.stdout.splitlines()[1:]]


@pytest.mark.stock
def test_columns_text_and_pprof_have_the_same_findings():
    trace = save(routed(names("get", 8), also="log_line"))
    rows = columns(trace, "finding", "finding,verdict,sites,bytes")
    assert [row[1:] for row in rows] == [["leak", "1", str(300 * CYCLES)],
                                         ["leak", "8", str(52 * CYCLES)]]
    large, small = (row[0] for row in rows)
    assert sorted(columns(trace, "backtrace", "finding")) == sorted([[large]] + 8 * [[small]])
    assert set(map(tuple, columns(trace, "block", "size,finding"))) == {("300", large),
                                                                        ("52", small)}
    text = perf_leak("analyze", trace, "--by", "finding").stdout
    assert text.index("log_line") < text.index("copy_name") and "#3" not in text
    perf_leak("analyze", trace, "--format", "pprof", "-o", "profile")
    assert pprof_top(f"-tagfocus=finding=^{small}$", "profile") == {"copy_name": 52 * CYCLES}


def test_a_suppression_of_a_findings_function_hides_all_of_it():
    trace = save(routed(names("get", 8), also="log_line"))
    Path("known.supp").write_text("leak:^copy_name$\n")
    report = analyze(trace, "--suppressions", "known.supp")
    assert report["totals"]["suppressed_bytes"] == 52 * CYCLES
    assert report["answer"] == "app (700) leaks 29.3 KiB/s: it keeps what log_line() allocates."
