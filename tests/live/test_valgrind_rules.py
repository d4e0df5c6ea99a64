"""The suppressions that Valgrind writes for a program hide all that perf-leak finds in it."""
import re
import subprocess
from pathlib import Path

import pytest

from support.command import analyze, perf_leak

pytestmark = pytest.mark.usefixtures("uprobes")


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


def test_a_rule_for_threads_leaves_the_main_thread_alone(build):
    perf_leak("record", "--", build("unfreed.cc", "-O0"))

    def of_main(sites):
        return [site["id"] for site in sites
                if any(frame["function"] == "main" for frame in site["frames"])]

    left = left_by(["{\nthreads\nMemcheck:Leak\n...\nfun:*\nfun:start_thread\nfun:clone\n}"])
    assert of_main(left) == of_main(left_by([])) != [] and len(left) < len(left_by([]))
