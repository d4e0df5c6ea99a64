"""Runs `perf-leak scan` on a process or on its core, and reads what it prints."""
import json
import os
import re
from pathlib import Path

import pytest

from support.command import balanced, perf_leak
from support.tracing import output_of

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
needs_ptrace = pytest.mark.skipif(os.geteuid() != 0 and YAMA.exists() and int(YAMA.read_text()) > 0,
                                  reason="only root may pause another process here")


def knows_sleeping_threads():
    """Whether the kernel will give the registers of a thread without stopping it."""
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return os.geteuid() == 0 and release >= (6, 1) and Path("/sys/kernel/btf/vmlinux").exists()


def live(process):
    """The options that scan it, however slow the machine."""
    return "--pid", process.pid, "--max-pause", "60s"


def core(process):
    path = f"core.{process.pid}"
    output_of("gdb", "-nx", "-batch", "-readnever", "-iex", "set auto-solib-add off",
              "-p", process.pid, "-ex", f"gcore {path}")
    return "--core", path


def total(rows, key):
    return sum(row[key] for row in rows)


class Scan:
    """The JSON report, after checking that its tables add up to its totals."""

    def __init__(self, *arguments):
        self.report = balanced(json.loads(perf_leak("scan", *arguments, "--format=json").stdout))
        # pytest shows this after a failure, when the process cannot be scanned again.
        print({key: self.report[key] for key in ("snapshot", "warnings", "totals", "resident")})
        self.totals, self.groups, self.holders, self.losses = (
            self.report[key] for key in ("totals", "groups", "holders", "losses"))
        for unit in "blocks", "bytes":
            lost = self.totals[f"unreachable_{unit}"]
            assert total(self.groups, unit) == self.totals[f"in_use_{unit}"]
            if lost is None:
                assert self.report["partial"] and self.losses == []
                assert all(group[f"unreachable_{unit}"] is None for group in self.groups)
            else:
                assert total(self.groups, f"unreachable_{unit}") == total(self.losses, unit) == lost
            assert total(self.holders, unit) == self.totals[f"in_use_{unit}"] - (lost or 0)
        assert sum(self.report["resident"].values()) == self.totals["rss_bytes"]
        assert len({(row["name"], row["module"]) for row in self.holders}) == len(self.holders)

    def holder(self, name):
        [found] = [holder for holder in self.holders if holder["name"] == name]
        return found

    def blocks_of(self, type_name, source):
        return total([group for group in self.groups
                      if (group["type"], group["type_source"]) == (type_name, source)], "blocks")


def steps(path):
    return [(step["member"], step["type"], step["blocks"]) for step in path]


def first_screen(*arguments):
    lines = perf_leak("scan", *arguments).stdout.splitlines()
    assert len(lines) <= 40
    return lines


def offset_of(program, symbol):
    """Its address in the file, by binutils."""
    [address] = [line.split()[0] for line in output_of("nm", "-C", program).splitlines()
                 if line.split(maxsplit=2)[-1].removesuffix("[abi:cxx11]") == symbol]
    return int(address, 16)
