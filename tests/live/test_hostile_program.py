"""A real program whose symbol, source file, path and name hold what text traces cannot."""
import os
import subprocess

import pytest

from support import hostile, tracing
from support.browser import chromium
from support.command import PERF_LEAK, analyze, perf_leak

SYMBOL = os.fsdecode(b"".join(hostile.SHOWN).replace(b"=", b":") + b"\nFORGED")
SHOWN = "".join(hostile.SHOWN.values()).replace("=", ":") + r"\x0aFORGED"
FOLDER = os.fsdecode(b"<img>; $(touch owned) `touch owned` '\"#\x1b[2J\xff\nFORGED")
FILE = os.fsdecode(b"<img>\x1b[2J\xff\nFORGED")


@pytest.fixture
def program(build, tmp_path):
    """Static, so that the allocator too lies at the hostile path."""
    plain = build("accumulate.c", "-static", f"-fdebug-prefix-map=/=/{FILE}/")
    (tmp_path / FOLDER).mkdir()
    tracing.output_of("objcopy", f"--redefine-sym=serve={SYMBOL}", plain, tmp_path / FOLDER / FILE)
    return tmp_path / FOLDER / FILE


@pytest.fixture
def trace(uprobes, program):
    done = perf_leak("record", "--", program, "heap", stdin=b"\n")
    hostile.harmless(done.stderr)
    return "perf.data"


def test_they_stay_text_in_every_format(trace):
    for check in hostile.CHECKS:
        check(trace, SHOWN)
    assert analyze(trace)["trace"]["processes"][0]["name"].startswith(r"<img>\x1b[2J\xff\x0a")


@pytest.mark.browser
def test_they_stay_text_in_a_browser(trace):
    hostile.check_html(chromium(), trace, SHOWN)


def test_the_line_that_probe_prints_is_safe_to_evaluate(perf, program, tmp_path):
    try:
        done = perf_leak("probe", "--exe", program, text=False)
        hostile.harmless(done.stderr)
        [line] = hostile.harmless(done.stdout).splitlines()
        subprocess.run(["bash", "-c", f'{line} -o perf.data -- "$0" heap', program],
                       input=b"\n", capture_output=True, check=True)
    finally:
        subprocess.run([PERF_LEAK, "probe", "--remove"], capture_output=True)
    assert not (tmp_path / "owned").exists()
    assert analyze("perf.data")["totals"]["unfreed_blocks"] >= 256
