"""Markup, escapes and bad UTF-8 in the symbols, paths and names of a text trace."""
import os

import pytest

from support import hostile
from support.browser import chromium
from support.command import perf_leak
from support.script import Script

NAME = os.fsdecode(b"".join(hostile.SHOWN))
SHOWN = "".join(hostile.SHOWN.values())


@pytest.fixture
def trace(tmp_path):
    script = Script(comm=os.fsdecode(b"<img>\x1b[2J\xff;"))
    for second in range(20):
        script.time = second
        script.malloc(64, [NAME, "main"])
    (tmp_path / "trace").write_bytes(os.fsencode(str(script)))
    return "trace"


@pytest.mark.parametrize("check", hostile.CHECKS)
def test_they_stay_text(trace, check):
    check(trace, SHOWN)


@pytest.mark.browser
def test_they_stay_text_in_a_browser(trace):
    hostile.check_html(chromium(), trace, SHOWN)
    assert chromium().one("#answer").text.startswith(r"<img>\x1b[2J")  # the rest is clipped


@pytest.mark.parametrize("arguments", [[NAME], ["analyze", NAME + "\nFORGED"],
                                       ["analyze", "-o", f"/{NAME}/x"]],
                         ids=["command", "trace", "output"])
def test_they_stay_text_in_errors(arguments):
    assert SHOWN in hostile.harmless(perf_leak(*arguments, status=None, text=False).stderr)
