"""LeakSanitizer's and Valgrind's suppression files."""
from pathlib import Path

import pytest

from support.command import DATA, analyze, perf_leak, unfreed_by_size
from support.script import Script
from support.shapes import CYCLES, save, server

STACKS = {
    1: ["parse_header", "read_file", "main"],
    2: ["parse_body", "descend", "descend", "read_file", "main"],
    4: ["operator new", "Cache::add", "main"],
    8: ["draw", "main"],
}


def hidden_by(rules):
    """The sizes of the blocks that the rules hide."""
    script = Script()
    for size, stack in STACKS.items():
        script.malloc(size, stack)
    script.free(0)
    Path("rules").write_bytes(rules if isinstance(rules, bytes) else rules.encode())
    report = analyze(save(script), "--suppressions", "rules")
    hidden = set(STACKS) - set(unfreed_by_size(report))
    assert report["totals"]["suppressed_bytes"] == sum(hidden)
    assert sum(rule["bytes"] for rule in report["suppressions"]) == sum(hidden)
    return hidden


def valgrind(*frames, kind="Memcheck:Leak"):
    return "{\n   name\n   " + "\n   ".join([kind, *frames]) + "\n}\n"


@pytest.mark.parametrize("rules, hidden", [
    ("leak:parse_", {1, 2}),
    ("leak:read_file\nleak:draw\n", {1, 2, 8}),
    ("leak:^parse_body$", {2}),
    ("leak:^body", set()),
    ("leak:parse$", set()),
    ("leak:p*der", {1}),
    ("leak:dra?", set()),
    ("leak:/usr/bin/app", {1, 2, 4, 8}),
    ("leak:Cache::add", {4}),
    ("leak:Cache::add(int)", {4}),
    ("race:draw\n# leak:draw\n\n", set()),
    (b"\xef\xbb\xbf  leak:draw  \r\n", {8}),
    ("", set()),
])
def test_sanitizer_rules(rules, hidden):
    assert hidden_by(rules) == hidden


@pytest.mark.parametrize("frames, hidden", [
    (["fun:malloc", "fun:parse_header"], {1}),
    (["match-leak-kinds: definite,possible", "fun:*alloc", "fun:parse_*", "fun:read_file"], {1}),
    (["match-leak-kinds:reachable", "fun:malloc", "fun:draw"], {8}),
    (["match-leak-kinds: none", "fun:malloc", "fun:draw"], set()),
    (["fun:malloc", "fun:read_file"], set()),
    (["fun:malloc", "fun:parse"], set()),
    (["fun:malloc", "...", "fun:read_file", "fun:main"], {1, 2}),
    (["...", "fun:descend", "fun:read_file"], {2}),
    (["...", "fun:malloc", "fun:dra?"], {8}),
    (["fun:malloc", "fun:draw", "fun:main", "fun:beyond"], set()),
    (["fun:_Znwm", "fun:_ZN5Cache3addEi"], {4}),
    (["fun:_Znwm", "fun:draw"], set()),
    (["fun:calloc", "obj:*/app", "fun:main"], {8}),
    (["fun:malloc", "fun:draw@@APP_2.34", "fun:main@APP_1"], {8}),
    (["fun:memalign", "fun:posix_memalign", "fun:draw"], {8}),
    (["fun:malloc", "fun:realloc"], set()),
    (["fun:malloc", "fun:realloc", "..."], set()),
    (["fun:malloc", "fun:realloc", "obj:*"], set()),
    (["fun:malloc", "fun:setenv", "..."], set()),
    (["fun:malloc", "fun:putenv", "fun:draw"], set()),
    (["fun:malloc", "fun:draw", "fun:setenv", "fun:main"], set()),
    (["fun:malloc", "fun:*@@APP_1"], set()),
    (["...", "fun:setenv", "fun:draw"], set()),
    (["fun:malloc", "fun:draw", "fun:draw", "fun:main"], set()),
    (["fun:malloc", "fun:draw", "fun:main", "obj:*"], set()),
    (["obj:/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so", "fun:draw"], {8}),
])
def test_valgrind_rules(frames, hidden):
    assert hidden_by(valgrind(*frames)) == hidden


def test_rules_for_other_errors_hide_nothing():
    rules = valgrind("write(buf)", "...", kind="Memcheck:Param") + valgrind("...", kind="drd:Race")
    assert hidden_by(rules) == set()


@pytest.mark.parametrize("kind", [
    "vptr", "alignment", "signed-integer-overflow", "alloc_dealloc_mismatch", "null", "bool",
    "interceptor_via_fun", "implicit-integer-sign-change", "call-stack-contains", "vptr_check",
])
def test_other_sanitizers_rules_are_passed_over(kind):
    assert hidden_by(f"{kind}:parse_header\nleak:draw\n") == {8}


@pytest.mark.parametrize("rules, line, complaint", [
    ("some-words and: more\n", 1, "leak:PATTERN"),
    ("leak:a\n\nleek:b\n", 3, "`leek:b`"),
    ("leak:\n", 1, "leak:PATTERN"),
    ("just words\n", 1, "leak:PATTERN"),
    (valgrind("fun:malloc", "func:draw"), 5, "`func:draw`"),
    (valgrind("match-leak-kinds: definite,lost", "fun:malloc"), 4, "`lost`"),
    (valgrind(), 4, "at least one frame"),
    ("{\nname\nfun:malloc\n}\n", 3, "Memcheck:Leak"),
    ("# one\n{\nname\nMemcheck:Leak\nfun:malloc\n", 5, "begins at line 2"),
])
def test_a_bad_line_is_an_error_with_its_number(rules, line, complaint):
    Path("rules").write_text(rules)
    done = perf_leak("analyze", save(server()), "--suppressions", "rules", status=1)
    assert f"rules: line {line}: " in done.stderr and complaint in done.stderr


def test_a_missing_file_is_an_error():
    done = perf_leak("analyze", save(server()), "--suppressions", "absent", status=1)
    assert "absent" in done.stderr


def test_suppressed_leaks_are_counted_and_fail_nothing():
    options = [f"--suppressions={DATA}/suppressions/{kind}.supp" for kind in ("lsan", "valgrind")]
    trace = save(server())
    text = perf_leak("analyze", trace, *options, "--fail-on", "leak").stdout
    assert "showed no growth" in text and "Suppressed: 14.8 KiB at 2 sites." in text
    used = [(rule["name"], rule["line"], rule["blocks"])
            for rule in analyze(trace, *options)["suppressions"]]
    assert used == [("leak:copy_name", 2, CYCLES), ("errors are kept for the log", 2, CYCLES)]
    assert " 52 " not in perf_leak("analyze", trace, *options, "--by", "block").stdout
