"""Comparing two runs."""
import json
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from support import shapes
from support.command import DATA, IS_SANITIZED, PERF_LEAK, analyze, peak_memory, perf_leak
from support.script import Script
from support.shapes import run_cycles, save, server

SAMPLE = DATA / "reports/schema-1.json"  # of server(), as the first release wrote it


def leaking(**blocks_per_cycle):
    def work(script, _):
        for function, count in blocks_per_cycle.items():
            for _ in range(count):
                script.malloc(10 * len(function), [function, "serve", "main"])

    return run_cycles(work)


def rebuilt(script):
    """The same functions at other offsets."""
    return re.sub(r"^\t +([0-9a-f]+) ", lambda match: f"\t{int(match[1], 16) + 0x230:16x} ",
                  str(script), flags=re.MULTILINE)


def diff(before, after, **options):
    return json.loads(perf_leak("diff", before, after, "--format", "json", **options).stdout)


def changes(result):
    return {row["name"]: row["change"] for row in result["leaks"]}


def report_of(script, path, *arguments):
    perf_leak("analyze", "--format", "json", "-o", path, *arguments, stdin=str(script))
    return path


@pytest.mark.parametrize("build", [str, rebuilt])
@pytest.mark.parametrize("store", [save, report_of])
def test_each_kind_of_change(build, store):
    before = store(leaking(fixed=1, worse=1, better=3, steady=1), "before")
    after = save(build(leaking(worse=2, better=1, steady=1, fresh=1)), "after")
    result = diff(before, after)
    assert list(changes(result).items()) == [("fresh", "new"), ("worse", "faster"),
                                             ("steady", "same"), ("better", "slower"),
                                             ("fixed", "gone")]
    steady = result["leaks"][2]
    assert (steady["before"]["id"] == steady["after"]["id"]) == (build is str)
    text = perf_leak("diff", before, after).stdout
    assert "Leaks: 1 new, 1 faster, 1 same, 1 slower, 1 gone." in text
    assert "gone  4.9 KiB/s -> nothing" in text


def test_a_new_caller_far_from_the_allocator_is_the_same_leak():
    def program(*callers):
        return run_cycles(lambda script, _: script.malloc(40, ["a", "b", "c", *callers, "main"]))

    assert changes(diff(save(program(), "1"), save(program("wrapper"), "2"))) == {"a": "same"}


def test_two_leaks_in_one_function_are_told_apart_by_size():
    def program(*sizes):
        def work(script, _):
            for size in sizes:
                script.malloc(size, [f"both.{size}", "main"])

        return re.sub(r"both\.\d+", "both", str(run_cycles(work)))

    result = diff(save(program(10, 500), "1"), save(rebuilt(program(10)), "2"))
    assert [(row["change"], row["before"]["bytes"]) for row in result["leaks"]] == [
        ("same", 2000), ("gone", 100000)]


def test_a_leak_hidden_by_loss_is_not_gone():
    lossy = leaking(kept=1)
    lossy.lost(1000)
    result = diff(save(leaking(kept=1), "1"), save(lossy, "2"))
    assert changes(result) == {"kept": "undecided"}
    assert any(warning.startswith("after: 1000 events were lost") for warning in result["warnings"])


def test_cycles_are_compared_where_both_runs_know_them():
    before = report_of(leaking(kept=1), "1", "--cycles", 200)
    after = report_of(leaking(kept=3), "2", "--cycles", 600)
    result = diff(before, after)
    assert (result["compared_by"], changes(result)) == ("cycle", {"kept": "same"})


def test_a_saved_report_of_schema_1_still_opens():
    result = diff(SAMPLE, save(server(leak=0)))
    assert changes(result) == {"make_error": "same", "copy_name": "gone"}
    assert result["others"] == []


def test_no_key_of_schema_1_has_gone():
    def keys(value, path=""):
        if isinstance(value, list):
            return keys(value[0], path) if value else set()
        items = value.items() if isinstance(value, dict) else ()
        return {path}.union(*(keys(inner, f"{path}.{key}") for key, inner in items))

    assert keys(json.loads(SAMPLE.read_text())) <= keys(analyze(save(server())))


def test_pipes_of_either_kind():
    trace = save(server(leak=0))
    expected = diff(SAMPLE, trace)
    assert diff("-", trace, stdin=SAMPLE.read_text()) == expected
    assert diff(SAMPLE, "-", stdin=Path(trace).read_text()) == expected
    command = '"$0" diff <(cat "$1") <(cat "$2") --format json'
    piped = subprocess.run(["bash", "-c", command, PERF_LEAK, SAMPLE, trace], check=True,
                           capture_output=True)
    assert json.loads(piped.stdout) == expected


@pytest.mark.parametrize("save_as", [
    lambda report: json.dumps(report, separators=(",", ":")),
    lambda report: json.dumps(report, indent="\t", sort_keys=True).replace("\n", "\r\n"),
    lambda report: "\ufeff" + json.dumps({"a]\\": [{"b\"}": [[], "\\"]}, 1.5], **report}),
])
def test_a_report_that_another_program_has_rewritten(save_as):
    Path("again.json").write_text(save_as(json.loads(SAMPLE.read_text())))
    assert diff(SAMPLE, "again.json") == diff(SAMPLE, SAMPLE)


def test_a_mistake_in_a_report_has_its_line():
    lines = json.dumps(json.loads(SAMPLE.read_text()), indent=1).splitlines()
    for index in range(2, len(lines), 7):
        damaged = lines[:index] + ["?" + lines[index]] + lines[index + 1:]
        Path("bad.json").write_text("\n".join(damaged))
        assert f"line {index + 1}: " in perf_leak("diff", "bad.json", SAMPLE, status=1).stderr


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer keeps freed memory")
def test_a_large_report_takes_less_memory_than_its_size():
    report = json.loads(SAMPLE.read_text())
    row = report["leaks_by_backtrace"][0]
    report["leaks_by_backtrace"] = [
        {**row, "id": f"{number:08x}", "frames": (row["frames"] * 40)[:40]}
        for number in range(8000)]
    size = Path("large.json").write_text(json.dumps(report))
    assert peak_memory("diff", "large.json", SAMPLE) < size

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (16 << 20, 16 << 20))

    said = perf_leak("diff", "large.json", "large.json", status=1, preexec_fn=cap_memory).stderr
    assert said == "perf-leak: out of memory\n"


def test_a_report_cut_by_top_is_warned_of():
    done = perf_leak("diff", report_of(server(), "1", "--top", 1), save(server()))
    assert "--top" in done.stderr


@pytest.mark.parametrize("damage, complaint", [
    (lambda text: text[:len(text) // 2], "not valid JSON"),
    (lambda text: text.replace('"schema": 1', '"schema": 2'), "later schema"),
    (lambda text: text.replace('"leak"', '"drip"'), "leaks_by_backtrace[0]: it has no valid `verd"),
    (lambda text: text.replace('"frames"', '"stack"'), "no `frames`"),
    (lambda text: '{"a": 1}', "not a report"),
    (lambda text: text + text, "end of file expected"),
])
def test_a_damaged_report_is_refused(damage, complaint):
    Path("bad.json").write_text(damage(SAMPLE.read_text()))
    done = perf_leak("diff", SAMPLE, "bad.json", status=1)
    assert "bad.json: " in done.stderr and complaint in done.stderr


def test_different_resources_are_refused():
    script = Script()
    shapes.acquire_handle(script, 3)
    assert "`fopen`" in perf_leak("diff", SAMPLE, save(script), status=1).stderr


@pytest.mark.parametrize("arguments", [[], ["a"], ["a", "b", "c"], ["-", "-"],
                                       ["a", "b", "--format", "html"]])
def test_wrong_usage(arguments):
    perf_leak("diff", *arguments, status=2)
    assert os.listdir() == []
