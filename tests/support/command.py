"""Runs the command under test."""
import json
import math
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "test-data"
PERF_LEAK = os.environ.get("PERF_LEAK", str(ROOT / "build/cmd/perf-leak"))
IS_SANITIZED = b"__asan_init" in Path(PERF_LEAK).read_bytes()


def perf_leak(*arguments, status=0, stdin=None, text=True, timeout=120, **options):
    """Returns the finished process. `stdin` is its input; `status` may be None for any."""
    source = {"stdin": subprocess.DEVNULL} if stdin is None else {"input": stdin}
    if isinstance(stdin, bytes):
        text = False
    done = subprocess.run([PERF_LEAK, *map(str, arguments)], capture_output=True, text=text,
                          timeout=timeout, **source, **options)
    assert status is None or done.returncode == status, done.stderr
    return done


def peak_memory(*arguments):
    """Runs it, and returns the most that it had resident. GNU time is a smaller parent than we are,
    and a child's figure begins with its parent's."""
    done = subprocess.run(["/usr/bin/time", "-f", "%M", PERF_LEAK, *map(str, arguments)],
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return int(done.stderr.split()[-1]) * 1024


def analyze(*arguments, **options):
    """The JSON report, after checking that its tables add up to its totals."""
    report = json.loads(perf_leak("analyze", *arguments, "--format", "json", **options).stdout)
    if "--top" not in arguments:
        for table in "leaks_by_size", "leaks_by_backtrace":
            for key in "blocks", "bytes":
                total = sum(row[key] for row in report[table])
                assert total == report["totals"][f"unfreed_{key}"]
    return balanced(report)


def balanced(report):
    """Any JSON report, after checking that its account adds up and that its opening fits."""
    account, conclusion = report["account"], report["conclusion"]
    assert len(report["answer"]) <= 100 and len("Next: " + conclusion["next"]) <= 100
    if account:
        rows = account["rows"]
        assert sum(row["bytes"] for row in rows) == account["bytes"]
        if account["bytes_per_second"] is not None:
            assert math.isclose(sum(row["bytes_per_second"] for row in rows),
                                account["bytes_per_second"], rel_tol=1e-6, abs_tol=1e-3)
    return report


def cause(report):
    """The conclusion's state, kind and name."""
    return tuple(report["conclusion"][key] for key in ("state", "kind", "name"))


def unfreed_by_size(report):
    return {row["size"]: row["blocks"] for row in report["leaks_by_size"]}


def functions(site):
    return [frame["function"] for frame in site["frames"]]


def site_in(report, function):
    """The one site with that function in its backtrace."""
    [site] = [site for site in report["leaks_by_backtrace"] if function in functions(site)]
    return site
