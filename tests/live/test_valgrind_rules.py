"""The suppressions that Valgrind writes for a program hide all that perf-leak finds in it."""
import re
import subprocess
from pathlib import Path

import pytest

from support.command import analyze, perf_leak
from support.tracing import IS_ARM64, output_of

pytestmark = [pytest.mark.stock, pytest.mark.usefixtures("uprobes")]


def rules_by_valgrind(command, *options):
    said = subprocess.run(["valgrind", "-q", "--leak-check=full", "--show-leak-kinds=all",
                           "--run-libc-freeres=no", "--run-cxx-freeres=no",
                           "--gen-suppressions=all", *options, *command],
                          capture_output=True, text=True, check=True).stderr
    return re.findall(r"^{$.*?^}$", said, re.MULTILINE | re.DOTALL)


def left_by(rules):
    Path("rules").write_text("\n".join(rules))
    return analyze("perf.data", "--suppressions", "rules")["leaks_by_backtrace"]


@pytest.mark.parametrize("flags, options", [
    ((), ()), (("-O0",), ("--num-callers=40",)), (("-s",), ("--show-below-main=yes",))])
def test_all_that_it_generates_match(build, flags, options):
    command = [build("unfreed.cc", *flags)]
    rules = rules_by_valgrind(command, *options)
    perf_leak("record", "--", *command)
    assert len(left_by([])) > 30 and left_by(rules) == []


def test_each_rule_hides_only_its_own(build):
    command = [build("unfreed.cc", "-O0")]
    rules = rules_by_valgrind(command)
    perf_leak("record", "--", *command)
    for function in "setenv", "in_thread", "realpath":
        left = left_by(rule for rule in rules if function not in rule)
        assert 0 < len(left) == sum(function in rule for rule in rules)


KEEPS_AND_LOSES = """#include <stdlib.h>
    void *volatile kept[64];
    int main(void) {
        for (int i = 0; i < 100; i++)
            kept[i < 70 ? 0 : i - 70] = malloc(10001);
    }"""


@pytest.mark.parametrize("options", [(), ("--sample", "1K")][:2 - IS_ARM64])
@pytest.mark.parametrize("kind, left, lost", [("reachable", 70, 70), ("definite", 30, 0)])
def test_a_rule_for_one_kind_leaves_the_other(kind, left, lost, options):
    Path("app.c").write_text(KEEPS_AND_LOSES)
    output_of("gcc", "-g", "app.c", "-o", "app")
    [rule] = [rule for rule in rules_by_valgrind(["./app"]) if f"kinds: {kind}" in rule]
    perf_leak("record", "--scan", *options, "--", "./app")
    Path("rules").write_text(rule)
    [finding] = analyze("perf.data", "--suppressions", "rules")["findings"]
    assert (finding["blocks"], finding["unreachable_blocks"]) == (left, lost)


def test_a_rule_for_threads_leaves_the_main_thread_alone(build):
    perf_leak("record", "--", build("unfreed.cc", "-O0"))

    def of_main(sites):
        return [site["id"] for site in sites
                if any(frame["function"] == "main" for frame in site["frames"])]

    left = left_by(["{\nthreads\nMemcheck:Leak\n...\nfun:*\nfun:start_thread\nfun:clone\n}"])
    assert of_main(left) == of_main(left_by([])) != [] and len(left) < len(left_by([]))
